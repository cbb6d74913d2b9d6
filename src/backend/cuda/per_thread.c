/* Says whether a net fits in the registers of one thread of per_thread.cu. */
#include "backend/cuda/resident.h"

enum { THREADS = 64, SPARE_REGISTERS = 48, MOST_REGISTERS = 255, REGISTER_FILE = 65536 };

const char *mn_fit_per_thread(const Device *device, const Job *job, Resident *resident) {
  ResidentNet net;
  const char *misfit = mn_resident_begin(device, job, DENSE_SUPPORT, &net, resident);
  if (misfit)
    return misfit;
  size_t parameters = job->graph->parameter_count, units = 0;
  for (size_t value = 1; value <= net.layers; value++)
    units += net.width[value];
  size_t registers = parameters * (1 + state_arrays(job)) + net.width[0] + 2 * units;
  if (registers + SPARE_REGISTERS > MOST_REGISTERS + MOST_REGISTERS / 8) /* a few may spill */
    return "the net does not fit in a thread's registers";
  resident->threads = resident->members_each = THREADS;
  resident->blocks =
      REGISTER_FILE / THREADS / min_size(round_up(registers + SPARE_REGISTERS, 64), 256);

  /* Measured on an H100. A thread by itself waits for each instruction, and for shuffled rows. */
  const double instruction = 0.6e-9, alone = 2.5, fetch = 400e-9;
  bool shuffled = job->shuffle && job->batch < job->members->training;
  double rows = (double)job->batch;
  double instructions = rows * (double)(3 * parameters + 18 * units + (shuffled ? 150 : 30)) +
                        (double)(parameters * (job->optimizer == OPTIMIZER_ADAM ? 12 : 2) + 50);
  resident->step_seconds = alone * instructions * instruction + shuffled * rows * fetch;
  resident->member_seconds = instructions * instruction / (128.0 * device->multiprocessors);
  mn_resident_end(resident, "net_per_thread", "per_thread.cu");
  return NULL;
}
