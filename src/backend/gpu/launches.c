/* The walk plan: turns the graph's operations into kernel launches. */
#include "backend/gpu/convs.h"
#include "backend/gpu/dense.h"
#include "backend/gpu/gpu.h"
#include "backend/gpu/muon.h"
#include "base/profile.h"

enum { MOST_GROUP_ROWS = 65535 };
enum { COLUMN_SUM_THREADS = 1 << 17 }; /* that add up a norm's channels, which fill a large card */
enum { LONGEST_LAST_LAYER = 16384 /* inputs */ };

typedef struct {
  size_t kernel;
  size_t groups; /* for each member */
} Grid;

const char *mn_gpu_kernel_name(Kernel kernel) {
#define X(name) #name,
  static const char *const names[] = {GRAPH_KERNELS(X)};
#undef X
  return names[kernel];
}

/* The split-K splits of a sum over each channel. They depend on the usual rows alone. */
static size_t channel_splits(const Job *job, const Op *op, bool stepping) {
  if (op->embedded ||
      !(op->kind == OP_AFFINE_GRADIENT || op->kind == OP_APPLY_GRADIENT || is_batchnorm(op)))
    return 1;
  return min_size(divide_up(usual_rows(job, stepping) * op->inputs / op->units, SPLITS_EACH),
                  max_size(COLUMN_SUM_THREADS / op->units, 1));
}

/* How many partial sums each split has. */
static size_t sums_per_split(const Op *op, size_t rows) {
  return op->kind == OP_DENSE ? rows * op->outputs : (op->fan_in + 1) * op->units;
}

/* Whether an operation ends with a kernel that does the split-K sum. */
static bool leaves_partials(const Op *op, size_t splits) {
  return op->kind == OP_CONV_UPDATE || op->kind == OP_APPLY_GRADIENT ||
         (op->kind == OP_DENSE && splits > 1);
}

static Grid grid_of(GpuGroup group, const Op *op, size_t rows, size_t splits) {
  size_t inputs = divide_up(rows * op->inputs, group.threads);
  size_t loss_groups = divide_up(rows, group.threads / LOSS_LANES);
  switch (op->kind) {
  case OP_GATHER:
    return (Grid){
        KERNEL_gather,
        divide_up(rows * divide_up(op->inputs, GATHER_SPAN), group.threads / GATHER_LANES) + 1};
  case OP_EMBED:
    return (Grid){KERNEL_embed, divide_up(rows * op->outputs, group.threads)};
  case OP_EMBED_GRADIENT:
    return (Grid){KERNEL_embedding_gradient,
                  divide_up(rows * op->embedded * op->units, group.threads)};
  case OP_POOL:
    return (Grid){KERNEL_pool, divide_up(rows * op->outputs, group.threads)};
  case OP_POOL_BACKWARD:
    return (Grid){KERNEL_pool_backward, inputs};
  case OP_ACTIVATE:
  case OP_TRANSPOSE:
    return (Grid){KERNEL_transpose, inputs};
  case OP_ACTIVATE_BACKWARD:
  case OP_TRANSPOSE_BACKWARD:
    return (Grid){KERNEL_transpose_backward, inputs};
  case OP_LOSS_BACKWARD:
    return (Grid){KERNEL_loss_backward, loss_groups};
  case OP_SCORE:
    return (Grid){KERNEL_score, loss_groups};
  case OP_OUTPUT:
    return (Grid){KERNEL_output, loss_groups};
  case OP_ROWWISE:
  case OP_ROWWISE_BACKWARD: {
    bool backward = op->kind == OP_ROWWISE_BACKWARD;
    size_t segments = divide_up(rows * op->inputs / op->segment, group.threads / LOSS_LANES);
    return (Grid){backward ? KERNEL_rowwise_input_gradient : KERNEL_rowwise,
                  statistic_count(op->formula, backward) ? segments : inputs};
  }
  case OP_AUGMENT:
    return (Grid){KERNEL_augment, inputs};
  case OP_BATCHNORM:
    return (Grid){KERNEL_batchnorm, inputs};
  case OP_BATCHNORM_BACKWARD:
    return (Grid){KERNEL_batchnorm_backward, inputs};
  case OP_AFFINE_GRADIENT:
  case OP_BATCHNORM_GRADIENT:
    return (Grid){is_batchnorm(op) ? KERNEL_batchnorm_gradient : KERNEL_affine_gradient,
                  divide_up(splits * op->units, group.threads)};
  case OP_DENSE: /* a matmul's grid follows from its tiling */
  case OP_DENSE_BACKWARD:
  case OP_DENSE_UPDATE:
  case OP_CONV:
  case OP_CONV_BACKWARD:
  case OP_CONV_UPDATE:
  case OP_APPLY_GRADIENT:  /* which is only the sum of its partials */
  case OP_OUTPUT_GRADIENT: /* a GPU is never asked for derivatives */
  case OP_EMBED_BACKWARD:
  case OP_INPUT_GRADIENT:
  case OP_MUON: /* which is in no list */
    break;
  }
  return (Grid){0};
}

/* The kernel that does most of an operation. */
typedef struct {
  Grid grid;
  size_t splits;
  double seconds; /* as in GpuStepCost */
} MainKernel;

static MainKernel main_kernel(const Job *job, GpuGroup group, const Op *op, size_t rows,
                              bool stepping) {
  if (is_dense(op)) {
    const DenseTiling tiling = mn_dense_tiling(job, group, op, stepping);
    const Grid grid = {tiling.kernel, mn_dense_groups(group, op, tiling, rows)};
    return (MainKernel){grid, tiling.splits, tiling.seconds};
  }
  if (is_conv(op)) {
    const HaloTiling tiling = mn_conv_tiling(job, group, op);
    const Grid grid = {KERNEL_COUNT + mn_conv_number(op), mn_conv_groups(group, op, &tiling, rows)};
    return (MainKernel){grid, tiling.splits, tiling.seconds};
  }
  const size_t splits = channel_splits(job, op, stepping);
  return (MainKernel){grid_of(group, op, rows, splits), splits, 0};
}

size_t mn_gpu_partials(const Job *job, GpuGroup group, const Op *maker) {
  Op op = *maker;
  op.kind = op.kind == OP_CONV          ? OP_CONV_UPDATE
            : op.segment || op.embedded ? OP_APPLY_GRADIENT
                                        : op.kind;
  size_t splits = job->batch ? main_kernel(job, group, &op, job->batch, true).splits : 0;
  return leaves_partials(&op, splits) ? splits * sums_per_split(&op, job->batch) : 0;
}

/* A fused pool is done by its convolution's kernels. */
static bool has_kernel(const Graph *graph, const Op *op) {
  return op->units || !mn_conv_fused(graph, op);
}

/* Whether a step's operation is one of those that last_layer.cl does together. That reads all the
 * layer's weights for each row, which pays while it saves more in launches. */
static bool in_last_layer(const Job *job, const Op *op) {
  const Op *last = producer_of(job->graph, job->graph->values - 1);
  const double most_read = 12e6, each_row = 8192; /* weights, and as many as a group costs */
  double rows = (double)job->batch * (double)cohort_of(job);
  return op->out == last->out && op->kind != OP_DENSE_UPDATE && last->kind == OP_DENSE &&
         last->outputs <= NARROW_OUTPUTS && last->inputs <= LONGEST_LAST_LAYER &&
         rows * ((double)(last->inputs * last->outputs) + each_row) < most_read;
}

/* Measured on an H100, where a multiprocessor takes its rows in turn. */
static double last_layer_seconds(const Job *job) {
  const double start = 1.5e-6, row = 1.4e-6;
  return start + row * (double)divide_up(job->batch * cohort_of(job), USUAL_MULTIPROCESSORS);
}

/* How many groups add up the splits of `count` sums. */
static size_t reducing_groups(GpuGroup group, size_t count, size_t splits) {
  return divide_up(count, group.threads / (size_t)split_lanes((int)splits));
}

/* An operation's kernels, in order. */
typedef struct {
  Grid grids[3];
  size_t count, splits;
  double seconds; /* as in GpuStepCost */
} Kernels;

static Kernels kernels_of(const Job *job, GpuGroup group, const OpList *list, const Op *op,
                          size_t rows) {
  const bool stepping = list == &job->graph->step;
  Kernels all = {.count = 0};
  bool together = stepping && in_last_layer(job, op);
  if (together ? op->kind != OP_DENSE : !has_kernel(job->graph, op))
    return all;
  if ((together || op->kind == OP_LOSS_BACKWARD) && job->training->weights)
    all.grids[all.count++] = (Grid){KERNEL_weigh, 1};
  if (together) {
    all.grids[all.count++] = (Grid){KERNEL_last_layer, rows};
    all.seconds = last_layer_seconds(job);
    return all;
  }
  const MainKernel kernel = main_kernel(job, group, op, rows, stepping);
  all.splits = kernel.splits;
  all.seconds = kernel.seconds;
  if (op->kind == OP_EMBED_GRADIENT)
    all.grids[all.count++] =
        (Grid){KERNEL_clear_gradient, divide_up(op->fan_in * op->units, group.threads)};
  if (op->kind == OP_BATCHNORM && op->by_batch) {
    all.grids[all.count++] =
        (Grid){KERNEL_batchnorm_moments, divide_up(all.splits * op->units, group.threads)};
    all.grids[all.count++] = (Grid){KERNEL_batchnorm_merge, op->units};
  }
  if (op->kind == OP_BATCHNORM_BACKWARD)
    all.grids[all.count++] =
        (Grid){KERNEL_batchnorm_means, reducing_groups(group, 2 * op->units, all.splits)};
  if (op->kind != OP_APPLY_GRADIENT)
    all.grids[all.count++] = kernel.grid;
  if (leaves_partials(op, all.splits))
    all.grids[all.count++] =
        (Grid){op->kind == OP_DENSE ? KERNEL_dense_reduce_splits : KERNEL_apply_gradient,
               reducing_groups(group, sums_per_split(op, rows), all.splits)};
  return all;
}

GpuStepCost mn_gpu_step_cost(const Job *job, GpuGroup group, const Op *op) {
  const Kernels all = kernels_of(job, group, &job->graph->step, op, job->batch);
  return (GpuStepCost){all.count, all.seconds};
}

void mn_gpu_mark_kernels(const Job *job, GpuGroup group, size_t trunk, const OpList *list,
                         bool used[ALL_KERNELS]) {
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    if (in_trunk(trunk, op)) {
      used[KERNEL_apply_gradient] |= op->kind == OP_CONV_UPDATE;
      continue;
    }
    Kernels all = kernels_of(job, group, list, op, 1);
    for (size_t i = 0; i < all.count; i++)
      used[all.grids[i].kernel] = true;
  }
  if (list == &job->graph->step)
    mn_muon_mark_kernels(job, used);
}

static void describe(Launch *launch, const Gpu *gpu, const OpList *list, const Op *op) {
  const GpuLayout *layout = &gpu->layout;
  const Graph *graph = gpu->base.job->graph;
  /* The operation whose value the kernel stores: a fused pool, or else the layer itself. */
  const Op *last = &list->ops[op->out + (op->units && mn_conv_fused(graph, op))];
  launch->in = layout->values[op->in];
  launch->in_deltas = layout->deltas[op->in];
  launch->out = op->kind == OP_SCORE    ? layout->row_metrics
                : op->kind == OP_OUTPUT ? layout->outputs
                                        : layout->values[last->out];
  launch->out_deltas = layout->deltas[last->out];
  launch->other = (op->kind == OP_ROWWISE_BACKWARD ? layout->deltas : layout->values)[op->other];
  launch->formula = op->formula;
  launch->segment = (int)op->segment;
  launch->choices = layout->choices[last->out];
  launch->partials = layout->partials[op->out];
  /* The last update stays in line, with the gradient that it applies. */
  const Op *final = &list->ops[list->count - 1];
  launch->on_side_stream = is_update(op) && op->out != final->out;
  launch->weights = op->weights == NO_TENSOR ? -1 : (long)op->weights;
  launch->bias = op->bias == NO_TENSOR ? -1 : (long)op->bias;
  launch->inputs = (int)op->inputs;
  launch->outputs = (int)op->outputs;
  launch->units = (int)op->units;
  launch->fan_in = (int)op->fan_in;
  launch->transposed = (int)op->transposed;
  launch->epilogue = op->epilogue;
  launch->pool_epilogue = last->epilogue;
  launch->window = op->window;
  launch->keeps_derivatives = op->keeps_derivatives;
  launch->average = op->average;
  launch->by_batch = op->by_batch;
  launch->momentum = op->momentum;
  launch->augment = op->augment;
  launch->optimizer = optimizer_for(gpu->base.job->optimizer, op->hidden);
}

Status mn_gpu_start(Gpu *gpu, size_t kernel, size_t groups, const Dataset *data, Launch *launch,
                    double *seconds) {
  launch->groups = (unsigned)groups;
  size_t members = gpu->base.job->member_count;
  if (groups > INT32_MAX)
    return FAIL(MINNOW_NO_MEMORY, "the job is too large for one launch; try a smaller --batch");
  for (size_t first = 0; first < members; first += MOST_GROUP_ROWS) {
    launch->first_member = (unsigned)first;
    TRY(gpu->runtime->launch(gpu, kernel, min_size(members - first, MOST_GROUP_ROWS),
                             data->uploaded, launch, seconds));
  }
  return MINNOW_OK;
}

Status mn_gpu_apply_by_unit(Gpu *gpu, const Dataset *data, Launch *launch, double *seconds) {
  const size_t count = (size_t)launch->units * ((size_t)launch->fan_in + 1);
  Launch apply = *launch;
  apply.by_unit = true;
  return mn_gpu_start(gpu, KERNEL_apply_gradient,
                      reducing_groups(gpu->layout.group, count, (size_t)launch->splits), data,
                      &apply, seconds);
}

static Status launch_list(Gpu *gpu, const OpList *list, const Dataset *data, Launch launch,
                          double *operations) {
  const GpuLayout *layout = &gpu->layout;
  const Job *job = gpu->base.job;
  launch.state = layout->state;
  launch.members = layout->members;
  launch.active = list == &job->graph->predict ? (Buffer){0} : layout->active;
  launch.sources = layout->sources;
  launch.batch_info = layout->batch_info;
  launch.cursor = layout->cursor;
  launch.data = ((const GpuData *)data->uploaded)->rows;
  launch.parameter_count = (long)job->graph->parameter_count;
  launch.log_targets = job->graph->log_targets;
  launch.loss = job->graph->loss;
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    const size_t number = (size_t)(op - list->ops);
    double *seconds = operations ? operations + number : NULL;
    describe(&launch, gpu, list, op);
    if (in_trunk(layout->trunk, op)) {
      TRY(gpu->runtime->launch_trunk(gpu, list, number, data, &launch, seconds));
      continue;
    }
    Kernels all = kernels_of(job, layout->group, list, op, launch.most);
    launch.splits = (int)all.splits;
    for (size_t i = 0; i < all.count; i++)
      TRY(mn_gpu_start(gpu, all.grids[i].kernel, all.grids[i].groups, data, &launch, seconds));
  }
  return MINNOW_OK;
}

Status mn_gpu_launch_step(Gpu *gpu, double *operations) {
  const Job *job = gpu->base.job;
  TRY(launch_list(
      gpu, &job->graph->step, job->training,
      (Launch){.take = job->shuffle ? TAKE_SHUFFLED_STEP : TAKE_STEP, .most = (unsigned)job->batch},
      operations));
  return mn_muon_launch(gpu, operations ? operations + job->graph->step.count : NULL);
}

Status mn_gpu_launch_pass(Gpu *gpu, const OpList *list, const Dataset *data, RowPart part,
                          size_t first, size_t most) {
  return launch_list(
      gpu, list, data,
      (Launch){.take = take_of(part), .first = (unsigned)first, .most = (unsigned)most},
      mn_span_operations());
}

/* A thread has one parameter. */
static Status launch_over_parameters(Gpu *gpu, Kernel kernel, Launch launch) {
  const Job *job = gpu->base.job;
  size_t count = job->graph->parameter_count;
  launch.parameter_count = (long)count;
  return mn_gpu_start(gpu, kernel, divide_up(count, gpu->layout.group.threads), job->training,
                      &launch, NULL);
}

Status mn_gpu_launch_keep(Gpu *gpu, Buffer from, Buffer to) {
  return launch_over_parameters(gpu, KERNEL_keep,
                                (Launch){.in = from, .out = to, .active = gpu->layout.chosen});
}

Status mn_gpu_launch_average(Gpu *gpu) {
  const GpuLayout *layout = &gpu->layout;
  return launch_over_parameters(gpu, KERNEL_average,
                                (Launch){.in = layout->state,
                                         .out = layout->averages,
                                         .other = layout->averaging,
                                         .inputs = (int)penalised_count(gpu->base.job->graph)});
}
