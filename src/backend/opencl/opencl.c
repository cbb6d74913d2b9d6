/* The opencl backend: describes the devices, fits the walk to their limits, and uploads rows. */
#include "backend/opencl/library.h"
#include "backend/opencl/queue.h"
#include "base/host.h"
#include "base/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { STAGING_BYTES = 1 << 22 }; /* of rows that are padded on the host at a time */

static int count_units(bool peers) {
  if (mn_opencl_start())
    return 0;
  const Unit *first = mn_opencl_unit(0), *unit;
  int count = 1;
  while ((unit = mn_opencl_unit(count)) &&
         (!peers || (unit->platform == first->platform && unit->type == first->type)))
    count++;
  return count;
}

static Status choose_group(const Unit *unit, size_t *group) {
  const size_t bytes_each = CONV_SUMS_EACH * sizeof(float);
  const char *asked = mn_environment("MINNOW_OPENCL_GROUP");
  /* A processor takes a group's threads in turn, and those of a small one stay in its cache. */
  uint64_t most = unit->type & CL_DEVICE_TYPE_CPU ? SMALLEST_GROUP : LARGEST_GROUP;
  uint64_t local = mn_opencl_number(unit, CL_DEVICE_LOCAL_MEM_SIZE);
  size_t threads = min_size(mn_opencl_number(unit, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                            mn_opencl_number(unit, CL_DEVICE_MAX_WORK_ITEM_SIZES));
  if (asked && (!mn_parse_count(asked, &most) || (most != 64 && most != 128 && most != 256)))
    return FAIL(MINNOW_BAD_USAGE, "MINNOW_OPENCL_GROUP is \"%s\", but must be 64, 128 or 256",
                mn_excerpt(asked).text);
  for (*group = LARGEST_GROUP; *group >= SMALLEST_GROUP; *group /= 2)
    if (*group <= min_size(threads, most) && *group * bytes_each <= local)
      return MINNOW_OK;
  return FAIL(MINNOW_NO_DEVICE,
              "it allows %zu threads in a group and %" PRIu64 " bytes of local memory, and the "
              "kernels need %d and %zu; choose another device",
              threads, local, SMALLEST_GROUP, SMALLEST_GROUP * bytes_each);
}

static Status check_language(const Unit *unit) {
  Phrase version = mn_opencl_text(unit, CL_DEVICE_OPENCL_C_VERSION);
  if (!mn_opencl_number(unit, CL_DEVICE_AVAILABLE))
    return FAIL(MINNOW_NO_DEVICE, "its driver says that it is not available");
  if (!mn_opencl_number(unit, CL_DEVICE_COMPILER_AVAILABLE))
    return FAIL(MINNOW_NO_DEVICE, "its driver has no compiler; install one that has");
  if (strcmp(version.text, "OpenCL C 1.2") < 0)
    return FAIL(MINNOW_NO_DEVICE, "it has %s; install a driver for OpenCL 1.2 or later",
                version.text);
  return MINNOW_OK;
}

static Status probe(int index, Device *device) {
  TRY(mn_opencl_start());
  const Unit *unit = mn_opencl_unit(index);
  if (!unit)
    return FAIL(MINNOW_NO_DEVICE, "there is no device %d: OpenCL sees %d, numbered from 0", index,
                count_units(false));
  if (!unit->id)
    return FAIL(MINNOW_NO_DEVICE,
                "the OpenCL platform \"%s\" finds no device; check that its driver suits your GPU, "
                "and that you may open the GPU's files in /dev",
                mn_opencl_text(unit, CL_PLATFORM_NAME).text);
  *device = (Device){.backend = &mn_opencl_backend,
                     .index = index,
                     .name = mn_opencl_text(unit, CL_DEVICE_NAME),
                     .memory = mn_opencl_number(unit, CL_DEVICE_GLOBAL_MEM_SIZE),
                     .largest_buffer = mn_opencl_number(unit, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
  Status status = check_language(unit);
  if (status || (status = choose_group(unit, &device->group.threads)))
    return mn_blame(status, "%s", device->name.text);
  bool gpu = unit->type & CL_DEVICE_TYPE_GPU, host = !gpu && unit->type & CL_DEVICE_TYPE_CPU;
  if (host)
    mn_mark_on_host(device);
  /* The estimates decide how long a call may run without a word. An H100 is within twice them
   * through OpenCL, but most GPUs are smaller. */
  double slower = gpu ? 4 : 200;
  device->slowdown = (Slowdown){
      .launch = slower, .cycle = slower, .matmul = 1, .multiprocessors = 1, .memory = slower};
  size_t units = mn_opencl_number(unit, CL_DEVICE_MAX_COMPUTE_UNITS);
  snprintf(device->detail, sizeof device->detail,
           "%s through %s, %zu compute unit%s, groups of %zu, buffers of up to %.20s",
           gpu    ? "a GPU"
           : host ? "the processor"
                  : "an accelerator",
           mn_opencl_text(unit, CL_PLATFORM_NAME).text, units, plural(units), device->group.threads,
           mn_bytes_text((double)device->largest_buffer).text);
  return MINNOW_OK;
}

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  if (!mn_plan_allowed(job, "walk"))
    return mn_no_such_plan(job, device->backend, "walk");
  return mn_gpu_plan(device, job, plan);
}

static Status write_bytes(const Unit *unit, void *buffer, size_t offset, const void *from,
                          size_t size) {
  return CL(clEnqueueWriteBuffer, unit->upload_queue, buffer, true, offset, size, from, 0, NULL,
            NULL);
}

static Status write_padded(const Unit *unit, void *buffer, const Dataset *data,
                           const RowLayout *layout) {
  size_t pitch = layout->rows.pitch, most = min_size(divide_up(STAGING_BYTES, pitch), data->rows);
  char *staging;
  TRY(ALLOCATE(staging, most * pitch));
  Status status = MINNOW_OK;
  for (size_t first = 0; !status && first < data->rows; first += most) {
    size_t rows = min_size(most, data->rows - first);
    for (size_t row = 0; row < rows; row++)
      memcpy(staging + row * pitch, (const char *)data->inputs + (first + row) * layout->row_bytes,
             layout->row_bytes);
    status = write_bytes(unit, buffer, first * pitch, staging, rows * pitch);
  }
  free(staging);
  return status;
}

static Status upload(const Device *device, const Graph *graph, Dataset *data) {
  RowLayout layout = mn_gpu_row_layout(data, graph->outputs);
  const Unit *unit;
  TRY(TIMED(NULL, PHASE_SETUP, mn_opencl_open(device->index, &unit)));
  GpuData *uploaded = data->uploaded;
  if (!uploaded)
    TRY(ALLOCATE(uploaded, 1));
  data->uploaded = uploaded;
  uploaded->rows = layout.rows;
  if (!uploaded->buffer)
    TRY(mn_opencl_allocate(unit, (double)layout.bytes, "the data",
                           "use fewer rows, or another device", &uploaded->buffer));
  TRY(layout.rows.pitch == layout.row_bytes
          ? write_bytes(unit, uploaded->buffer, 0, data->inputs, layout.input_bytes)
          : write_padded(unit, uploaded->buffer, data, &layout));
  for (const Column *column = layout.columns; column < layout.columns + COUNT(layout.columns);
       column++)
    if (column->from)
      TRY(write_bytes(unit, uploaded->buffer, column->offset, column->from, column->size));
  return CL(clFinish, unit->upload_queue); /* before any other queue reads it */
}

static void discard(Dataset *data) {
  GpuData *uploaded = data->uploaded;
  if (uploaded->buffer)
    mn_opencl.clReleaseMemObject(uploaded->buffer);
  free(uploaded);
  data->uploaded = NULL;
}

const Backend mn_opencl_backend = {
    .name = "opencl",
    .count = count_units,
    .probe = probe,
    .plan = make_plan,
    .upload = upload,
    .discard = discard,
    .create = mn_queue_create,
    .destroy = mn_queue_destroy,
    .set_state = mn_gpu_set_state,
    .get_state = mn_gpu_get_state,
    .set_active = mn_gpu_set_active,
    .keep = mn_gpu_keep,
    .average = mn_gpu_average,
    .run = mn_gpu_run,
    .evaluate = mn_gpu_evaluate,
    .predict = mn_gpu_predict,
    .check_guards = mn_gpu_check_guards,
};
