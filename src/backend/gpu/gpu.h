/* The host's side of the walk: the GPU plan that launches the graph's operations one by one, over
 * any runtime that can fill in a GpuRuntime. A backend puts these calls in its table, and may
 * replace `run` with a plan of its own. */
#ifndef MN_GPU_H
#define MN_GPU_H

#include "backend/arena.h"
#include "backend/backend.h"
#include "backend/gpu/launch.h"
#include "backend/gpu/members.h"
#include "backend/gpu/rows.h"

enum { GPU_PASS_ROWS = 65536 }; /* the most that are evaluated at a time */

typedef enum {
#define X(name) KERNEL_##name,
  GRAPH_KERNELS(X)
#undef X
      KERNEL_COUNT
} Kernel;

enum { ALL_KERNELS = KERNEL_COUNT + MATMULS * MAX_VALUES }; /* with the convolutions' */

const char *mn_gpu_kernel_name(Kernel kernel);

typedef struct {
  Arena arena;
  GpuGroup group;
  size_t pass_rows, trunk; /* as in GpuNeeds */
  Buffer state, kept, averages, averaging, members, active, chosen;
  Buffer reports; /* a MetricSums or an EarlyStopState each, under a population plan */
  Buffer sources, batch_info, row_metrics, outputs;
  Buffer values[MAX_VALUES], deltas[MAX_VALUES], choices[MAX_VALUES], partials[MAX_VALUES];
  Buffer muon_scratch;
  Offset muon_table, cursor;
  Offset extra; /* for the backend's own plan */
} GpuLayout;

typedef struct Gpu Gpu;

/* Calls are carried out in order. Offsets are into the population's block of memory. */
typedef struct {
  Status (*fill)(Gpu *gpu, Offset offset, unsigned char byte, size_t size);
  Status (*write)(Gpu *gpu, Offset offset, const void *from, size_t size);
  Status (*read)(Gpu *gpu, Offset offset, void *to, size_t size); /* waits */
  /* `kernel` is a Kernel, or KERNEL_COUNT more than a convolution's number. Unless `seconds` is
   * NULL, it waits, and adds the time that the kernel took. */
  Status (*launch)(Gpu *gpu, size_t kernel, size_t members, const GpuData *data, Launch *launch,
                   double *seconds);
  /* Does what mn_gpu_launch_step does, `count` times over, which may be none, and waits. */
  Status (*repeat_step)(Gpu *gpu, size_t count);
  /* Launches what stands for operation number `op`, which is in the trunk; NULL if none can be. */
  Status (*launch_trunk)(Gpu *gpu, const OpList *list, size_t op, const Dataset *data,
                         Launch *launch, double *seconds);
} GpuRuntime;

/* A runtime's population begins with this. */
struct Gpu {
  Population base;
  const GpuRuntime *runtime;
  GpuLayout layout;
  GpuMembers members;
  RowMetrics *row_metrics; /* the host's copy of one pass's */
  bool *active;            /* and of these */
};

/* What a backend's own plan asks of the layout. */
typedef struct {
  size_t extra_bytes;
  bool no_graph;    /* it scores members itself too, with no RowMetrics */
  bool own_steps;   /* the walk takes no steps */
  bool own_passes;  /* and neither scores nor predicts */
  size_t pass_rows; /* that are evaluated at a time; 0 leaves that to the walk */
  /* The runtime's own kernels make the values from 1 to this, and train their layers. The walk sees
   * only the last of them. */
  size_t trunk;
} GpuNeeds;

static inline bool in_trunk(size_t trunk, const Op *op) {
  return op->out && op->out <= trunk && op->in != op->out; /* the loss is never there */
}

/* The bytes of device memory, but for the members' lists and scalings, which most share. */
Status mn_gpu_bytes(const Device *device, const Job *job, GpuNeeds needs, double *bytes);
/* How many rows the walk evaluates at a time. */
size_t mn_gpu_pass_rows(const Job *job);
/* How many floats of split-K partial sums a step leaves for the operation that makes a value. */
size_t mn_gpu_partials(const Job *job, GpuGroup group, const Op *maker);
/* What one of a step's operations launches. */
typedef struct {
  size_t kernels;
  double seconds; /* of its matmul, for the whole cohort on an H100; 0 if that has no estimate */
} GpuStepCost;
GpuStepCost mn_gpu_step_cost(const Job *job, GpuGroup group, const Op *op);
/* Marks the kernels that a list launches, by the numbers that a runtime is given. */
void mn_gpu_mark_kernels(const Job *job, GpuGroup group, size_t trunk, const OpList *list,
                         bool used[ALL_KERNELS]);
/* The walk as a plan. */
Status mn_gpu_plan(const Device *device, const Job *job, Plan *plan);
/* The walk's time and memory, without the time of any trunk's kernels. */
Status mn_gpu_estimate(const Device *device, const Job *job, GpuNeeds needs, Plan *plan);

/* Lays the population out, in a zeroed Gpu that has its job and runtime. */
Status mn_gpu_lay_out(Gpu *gpu, const Device *device, GpuNeeds needs);
/* Once the runtime has a block of layout.arena.bytes: fills it in. */
Status mn_gpu_prepare(Gpu *gpu);
void mn_gpu_release(Gpu *gpu);

/* Launches `groups` groups of a kernel for each member. `seconds` is as for a GpuRuntime. */
Status mn_gpu_start(Gpu *gpu, size_t kernel, size_t groups, const Dataset *data, Launch *launch,
                    double *seconds);
/* Launches apply_gradient on partials that are in the order of the parameters. */
Status mn_gpu_apply_by_unit(Gpu *gpu, const Dataset *data, Launch *launch, double *seconds);
/* Launches one step of the walk. `operations` is NULL, or as in a Span. */
Status mn_gpu_launch_step(Gpu *gpu, double *operations);
/* Launches the graph's `score` or `predict` on up to `most` rows of a part. The results are left in
 * layout.row_metrics or layout.outputs. */
typedef Status PassLauncher(Gpu *gpu, const OpList *list, const Dataset *data, RowPart part,
                            size_t first, size_t most);
PassLauncher mn_gpu_launch_pass;
/* Copies the parameters of the chosen members from one of the layout's buffers to another. */
Status mn_gpu_launch_keep(Gpu *gpu, Buffer from, Buffer to);
Status mn_gpu_launch_average(Gpu *gpu);
/* Puts which[member_count] in layout.chosen. */
Status mn_gpu_choose(Gpu *gpu, const bool *which);

static inline int take_of(RowPart part) {
  return part == ROWS_ALL ? TAKE_ALL : part == ROWS_TRAINING ? TAKE_TRAINING : TAKE_HELD_OUT;
}

Status mn_gpu_set_state(Population *population, size_t first, size_t count, const float *state);
Status mn_gpu_get_state(Population *population, size_t first, size_t count, float *state);
Status mn_gpu_set_active(Population *population, const bool *active);
Status mn_gpu_keep(Population *population, const bool *which, bool back);
Status mn_gpu_average(Population *population, const AveragingStep *steps);
Status mn_gpu_run(Population *population, uint64_t epoch, size_t first, size_t count);
Status mn_gpu_evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, MetricSums *metric_sums, int32_t *answers);
Status mn_gpu_predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs);
/* mn_gpu_evaluate and mn_gpu_predict, with another plan's pass in place of the walk's. */
Status mn_gpu_evaluate_by(PassLauncher *launch, Gpu *gpu, const Dataset *data, RowPart part,
                          size_t first, size_t count, MetricSums *metric_sums, int32_t *answers);
Status mn_gpu_predict_by(PassLauncher *launch, Gpu *gpu, const Dataset *data, size_t first,
                         size_t count, float *outputs);
Status mn_gpu_check_guards(Population *population);

#endif
