/* Decides where a cpu population's buffers and packed weights lie. pass.h describes them. */
#ifndef MN_CPU_LAYOUT_H
#define MN_CPU_LAYOUT_H

#include "backend/arena.h"
#include "backend/cpu/pass.h"

enum { MOST_SPLITS = 8 }; /* split-K: of a dense layer's inputs, or of a batch */

typedef struct {
  const Kernels *kernels;
  size_t step_threads, pass_threads; /* as many as pay */
  size_t pass_rows;                  /* evaluated or predicted at a time */
  bool thread_slices;                /* each thread predicts its own slice of those rows */
  float *states;                     /* [member][1 + moments][packed_count] */
  float *kept;                       /* [member][packed_count], if the job keeps any */
  float *averages;                   /* likewise */
  float *banks;                      /* [member][bank_count] */
  bool *active;                      /* [member] */
  Stage *slice_stages;               /* [pass_threads][value], under thread_slices */
  Workspace space;
  Stage stages[MAX_VALUES];
  Arena arena;
} CpuLayout;

/* The most of float32's time that a layer, and then the whole job, may take in bfloat16. */
#define WORTH_ROUNDING 0.9

/* The plan "bfloat16" rounds in every dense layer, whether or not that pays. */
static inline bool forces_bfloat16(const Job *job) {
  return job->plan && mn_plan_allowed(job, "bfloat16");
}
/* The time of a dense layer's matmuls in bfloat16 over that in float32, as an estimate. */
double mn_cpu_bfloat16_cost(const Job *job, const Op *op);
/* Whether the job's layout has that operation in bfloat16, unless it is the sparse layer. */
bool mn_cpu_rounds(const Job *job, const Kernels *kernels, const Op *op);

/* Fills a zeroed layout, for a job whose precision is that of its plan. With a NULL block it only
 * measures: its pointers are NULL, and arena.bytes is the size of the block to call it again with.
 */
void mn_cpu_lay_out(CpuLayout *layout, const Job *job, const Kernels *kernels, bool sparse,
                    unsigned char *block);

/* Makes *space the part of the workspace in which one thread can predict by itself. Returns how
 * many rows that has room for. */
size_t mn_cpu_thread_slice(const CpuLayout *layout, const Graph *graph, size_t thread,
                           Workspace *space);

/* Copy one member's parameters, or one moment of each, from the graph's order to panels, and
 * back. */
void mn_cpu_pack(const CpuLayout *layout, const Graph *graph, const float *flat, float *packed);
void mn_cpu_unpack(const CpuLayout *layout, const Graph *graph, const float *packed, float *flat);
/* A backend's `average`, for one member's packed parameters. */
void mn_cpu_average(const CpuLayout *layout, const Graph *graph, AveragingStep step, float *weights,
                    float *averages);

#endif
