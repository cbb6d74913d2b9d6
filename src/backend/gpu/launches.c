/* Turns the walk's operations into kernel launches, and estimates what they cost. */
#include "backend/gpu/gpu.h"

typedef struct {
  Kernel kernel;
  size_t groups; /* for each member */
} Grid;

/* The largest tile that still gives a large card a group for each multiprocessor. It depends on
 * the usual height, not the one at hand: it decides the order of the sums, and a row's bits must
 * not depend on its company. */
static Grid product_grid(Kernel smallest, size_t height, size_t usual_height, size_t width) {
  for (unsigned size = 2;; size--) {
    size_t tile = (size_t)16 << size, across = divide_up(width, tile);
    if (!size ||
        (divide_up(usual_height, tile) * across >= 128 && 2 * min_size(usual_height, width) > tile))
      return (Grid){smallest + size, divide_up(height, tile) * across};
  }
}

static Grid grid_of(const Op *op, size_t rows, size_t usual_rows) {
  size_t elements = divide_up(rows * op->inputs, GROUP_SIZE);
  size_t softmaxes = divide_up(rows, GROUP_SIZE / SOFTMAX_LANES);
  switch (op->kind) {
  case OP_GATHER:
    return (Grid){KERNEL_gather, divide_up(rows, GROUP_SIZE / GATHER_LANES)};
  case OP_DENSE:
    return product_grid(KERNEL_dense_16, rows, usual_rows, op->outputs);
  case OP_DENSE_BACK:
    return product_grid(KERNEL_dense_back_16, rows, usual_rows, op->inputs);
  case OP_DENSE_UPDATE:
    return product_grid(KERNEL_dense_update_16, op->outputs, op->outputs,
                        op->inputs + (op->bias != NO_TENSOR));
  case OP_ACTIVATE:
    return (Grid){KERNEL_activation, elements};
  case OP_ACTIVATE_BACK:
    return (Grid){KERNEL_activation_back, elements};
  case OP_LOSS_BACK:
    return (Grid){KERNEL_loss_back, softmaxes};
  case OP_SCORE:
    return (Grid){KERNEL_score, softmaxes};
  default:
    return (Grid){KERNEL_output, softmaxes};
  }
}

static void connect_buffers(Launch *launch, const GpuLayout *layout, const Op *op) {
  bool back = op->kind == OP_DENSE_BACK || op->kind == OP_ACTIVATE_BACK;
  launch->in =
      back || op->kind == OP_DENSE_UPDATE ? layout->deltas[op->out] : layout->values[op->in];
  launch->with = layout->values[op->in];
  launch->out = back || op->kind == OP_LOSS_BACK ? layout->deltas[op->in]
                : op->kind == OP_SCORE           ? layout->verdicts
                : op->kind == OP_OUTPUT          ? layout->outputs
                                                 : layout->values[op->out];
}

static Status launch_list(Gpu *gpu, const OpList *list, const Dataset *data, size_t usual_rows,
                          Launch launch) {
  const GpuLayout *layout = &gpu->layout;
  const GpuData *uploaded = data->uploaded;
  launch.parameters = layout->parameters;
  launch.members = layout->members;
  launch.active = layout->active;
  launch.labels = layout->labels;
  launch.taken = layout->taken;
  launch.cursor = layout->cursor;
  launch.data = uploaded->rows;
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    Grid grid = grid_of(op, launch.most, usual_rows);
    connect_buffers(&launch, layout, op);
    launch.weights = op->weights == NO_TENSOR ? -1 : (long)op->weights;
    launch.bias = op->bias == NO_TENSOR ? -1 : (long)op->bias;
    launch.inputs = (int)op->inputs;
    launch.outputs = (int)op->outputs;
    launch.activation = op->activation;
    launch.groups = (unsigned)grid.groups;
    TRY(gpu->runtime->launch(gpu, grid.kernel, grid.groups * gpu->base.job->member_count, uploaded,
                             &launch));
  }
  return MINNOW_OK;
}

Status mn_gpu_launch_step(Gpu *gpu) {
  const Job *job = gpu->base.job;
  return launch_list(gpu, &job->walk->step, job->training, job->batch,
                     (Launch){.take = job->shuffle ? TAKE_SHUFFLED_STEP : TAKE_STEP,
                              .most = (unsigned)job->batch});
}

Status mn_gpu_launch_pass(Gpu *gpu, const OpList *list, const Dataset *data, RowPart part,
                          size_t first, size_t most) {
  static const int takes[] = {
      [ROWS_ALL] = TAKE_ALL, [ROWS_TRAINING] = TAKE_TRAINING, [ROWS_HELD_OUT] = TAKE_HELD_OUT};
  return launch_list(
      gpu, list, data, GPU_PASS_ROWS,
      (Launch){.take = takes[part], .first = (unsigned)first, .most = (unsigned)most});
}

Plan mn_gpu_plan(const Job *job) {
  GpuLayout layout = {0};
  mn_gpu_lay_out(&layout, job, 0);
  /* Measured on an H100. A group works through its sums' depth by itself. */
  const double launch = 2.5e-6, multiply_add = 1 / 8e12, depth = 6e-9;
  double members = (double)job->member_count;
  Plan plan = {.name = "walk",
               .bytes = layout.arena.bytes,
               .row_seconds =
                   members * mn_walk_work(&job->walk->score) * multiply_add +
                   (double)job->walk->score.count * 4 * launch / (double)layout.pass_rows};
  plan.step_seconds = members * (double)job->batch * mn_walk_work(&job->walk->step) * multiply_add;
  const OpList *step = &job->walk->step;
  for (const Op *op = step->ops; op < step->ops + step->count; op++) {
    size_t deep = op->kind == OP_DENSE          ? op->inputs
                  : op->kind == OP_DENSE_BACK   ? op->outputs
                  : op->kind == OP_DENSE_UPDATE ? job->batch
                                                : 0;
    plan.step_seconds += launch + (double)deep * depth;
  }
  return plan;
}
