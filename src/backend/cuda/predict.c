/* Fits predict.cu to a net, and launches it. */
#include "backend/cuda/predict.h"

#include "backend/cuda/block_net.h"
#include "backend/cuda/modules.h"
#include "backend/cuda/resident_launch.h"

enum { THREADS = 512, MOST_TILE = 256, FEWEST_TILE = 32 };

const char *mn_fit_predictor(const Device *device, const Job *job, Resident *resident) {
  BlockNet shape;
  const char *misfit = mn_block_net_begin(device, job, &shape, resident);
  if (misfit)
    return misfit;
  for (size_t value = 2; value <= shape.net.layers; value++)
    if (shape.net.rowwise[value] && !shape.net.other[value])
      return "a skip connection needs the inputs while the next tile's are coming in";
  for (shape.tile = MOST_TILE; shape.tile >= FEWEST_TILE; shape.tile -= 32) {
    resident->shared_bytes = shape.array_floats * sizeof(float);
    for (size_t value = 0; value <= shape.net.layers; value++)
      shape.values_at[value] = shape.deltas_at[value] =
          take_bytes(&resident->shared_bytes, tile_bytes(&shape, value));
    if (resident->shared_bytes > device->block_memory)
      continue;
    shape.arrays_on_chip = 1;
    resident->threads = THREADS;
    resident->blocks = (size_t)device->multiprocessors;
    mn_block_net_define(&shape, resident);
    mn_resident_end(resident, "predict_rows", "predict.cu");
    return NULL;
  }
  return "the net does not fit in one block's shared memory";
}

static Program *program_for(Card *card, const Dataset *data) {
  return &card->predictors[data->element == MINNOW_UINT8];
}

static Status start(Card *card, const Dataset *data, size_t first, size_t rows) {
  const GpuLayout *layout = &card->gpu.layout;
  const GpuData *uploaded = data->uploaded;
  const Program *program = program_for(card, data);
  const Resident *resident = &program->resident;
  for (size_t i = 0; i < card->gpu.base.job->member_count; i++) {
    ResidentRun run = {.member = card->gpu.members.table[i],
                       .data = uploaded->rows,
                       .state = layout->state.start + i * layout->state.stride,
                       .exchange = layout->outputs.start + i * layout->outputs.stride,
                       .first = (unsigned)first,
                       .count = (unsigned)rows};
    DevicePointer memory = uploaded->memory;
    TRY(CUDA(cuLaunchKernel, program->kernel.function, (unsigned)resident->blocks, 1, 1,
             (unsigned)resident->threads, 1, 1, (unsigned)resident->shared_bytes, card->stream,
             (void *[]){&card->memory, &memory, &run}, NULL));
  }
  return MINNOW_OK;
}

static Status launch(Gpu *gpu, const Dataset *data, size_t first, size_t rows) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index, start(card, data, first, rows));
}

/* The choice follows from the net alone, so that a row's bits do not depend on the rows beside
 * it. */
Status mn_cuda_predict(Population *population, const Dataset *data, size_t first, size_t count,
                       float *outputs) {
  Card *card = (Card *)population;
  Program *program = program_for(card, data);
  if (!program->misfit && !program->resident.blocks) {
    Job job = {population->job->graph, population->job->members, 1, .batch = 1,
               .training = &(Dataset){.element = data->element}};
    program->misfit = population->job->plan && mn_plan_allowed(population->job, "walk")
                          ? "the walk is asked for"
                          : mn_fit_predictor(&card->device, &job, &program->resident);
  }
  Wanted wanted = program->misfit ? (Wanted){.lists = {&population->job->graph->predict}}
                                  : (Wanted){.program = program};
  TRY(ON_CARD(card->device.index, mn_card_load(card, wanted)));
  return program->misfit ? mn_gpu_predict(population, data, first, count, outputs)
                         : mn_gpu_predict_by(launch, &card->gpu, data, first, count, outputs);
}
