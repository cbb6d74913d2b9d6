/* How the cpu backend lays a net out in memory, and the arguments of its kernels.
 *
 * A layer's weights are packed into panels a few vectors wide: a panel is [fan_in + 1][its width],
 * with the biases as its last row; a batchnorm's has its running statistics after those. A dense
 * layer that would leave many lanes idle is stored transposed instead: [outputs][pitch], and then
 * the biases. Each moment is a copy of that layout. Values and deltas are [rows][stride]. The lanes
 * past a row's or a panel's last number may hold anything, and never reach a lane that counts.
 *
 * A thread takes its own rows through most operations, and waits for nobody between those. A dense
 * layer with more outputs than the batch has rows is partitioned by panels instead: a thread gets
 * the same ones in the forward pass and in the update, so they stay in its core's cache. A narrow
 * layer with many inputs is partitioned by those, as split-K partial sums, which a convolution's
 * gradients and a small net's use too. The number of splits follows from the shape alone, and
 * threads share no other sum, so neither they nor the panels change a bit of the result. */
#ifndef MN_PASS_H
#define MN_PASS_H

#include "backend/batch.h"
#include "backend/cpu/team.h"
#include "backend/cpu/winograd/shape.h"
#include "base/host.h"

enum { LINE = 16 };         /* floats in a cache line */
enum { SCATTER_WIDTH = 4 }; /* the most vectors in a layer that scatter.h takes */

/* Pads to an odd number of cache lines, so that a column is spread over all the sets of a cache. */
static inline size_t odd_stride(size_t count, size_t per_line) {
  return (divide_up(count, per_line) | 1) * per_line;
}

/* How many rows of a matmul's left operand stay in the L2 cache while every panel passes over them:
 * a whole number of tiles. */
static inline size_t block_height(size_t depth) {
  return max_size(2048 / depth, 1) * 24;
}

/* The depth of a matmul in bfloat16, and its block: whole tiles, and whole vectors too. */
static inline size_t pairs_in(size_t depth) {
  return divide_up(depth, 2);
}
static inline size_t paired_block_height(size_t depth) {
  return 2 * block_height(depth);
}

typedef struct {
  size_t vectors, count;
  uint64_t each; /* vectors / count, times 2^32 */
} Panels;

static inline Panels make_panels(size_t vectors, size_t count) {
  return (Panels){vectors, count, divide_up(vectors << 32, count)};
}

/* The first vector of a panel. Their widths differ by one at most. */
static inline size_t panel_start(Panels panels, size_t panel) {
  return panel * panels.each >> 32;
}

static inline size_t panel_width(Panels panels, size_t panel) {
  return panel_start(panels, panel + 1) - panel_start(panels, panel);
}

static inline Panels fewest_panels(size_t vectors, size_t widest) {
  return make_panels(vectors, divide_up(vectors, widest));
}

/* The tables of a convolution's implicit GEMM. It reads a halo tile: the NHWC image with its
 * padding round it, which is the image itself if it has none. What the window covers there is a
 * patch, of size_y contiguous runs. The result's places are listed region by region, where a region
 * is a window of the fused pool, or else one place. */
typedef struct {
  size_t line, halo; /* floats in a row of the halo tile, and in all of it */
  size_t run, patch; /* floats from run to run and from patch to patch, where they are copied */
  size_t regions, region_places;
  size_t chunk;       /* regions that are taken at a time */
  uint32_t *places;   /* [regions][region_places]: each patch's offset in the halo tile */
  uint32_t *taps;     /* [fan_in]: where each number of a patch is, from there */
  bool maximum;       /* a max-pool is fused in; the deltas are then the pool's, at: */
  float *max_indices; /* [rows][regions][units], with the pool's stride: each argmax */
  bool sparse;        /* a direct backward pass or update lists the non-zero deltas */
  Winograd passes[CONV_PASSES];
  size_t bank;       /* offset among a member's banks, for Winograd's forward pass */
  float *transposed; /* the weights for the backward pass: [units][patch], or else a bank */
} Conv;

static inline ConvPass pass_of(const Op *op) {
  return op->kind == OP_CONV            ? CONV_FORWARD
         : op->kind == OP_CONV_BACKWARD ? CONV_BACKWARD
                                        : CONV_GRADIENT;
}

/* Where a backward pass finds a value's activation derivatives. */
typedef enum {
  DERIVATIVES_KEPT, /* in its delta, where the forward pass left them, as graph.h has it */
  DERIVATIVES_ONE,  /* nowhere: it has no epilogue */
  DERIVATIVES_RELU, /* from the value itself */
} Derivatives;

/* A value, with its delta and the weights that make it. */
typedef struct {
  float *values, *deltas; /* which may be another's: see sharing.h */
  Derivatives derivatives;
  size_t stride;  /* floats from row to row */
  Panels panels;  /* of the weights */
  size_t weights; /* offset among a member's packed parameters */
  bool bfloat16;  /* see bfloat16.h; a layer that has it is neither transposed nor split */
  bool weights_transposed;
  size_t pitch;           /* floats from one output's weights to the next, if transposed */
  size_t splits;          /* split-K: of its inputs; 0 if its sums are whole */
  float *partials;        /* [splits][rows][the width of its one panel] */
  bool dots;              /* see dense_backward.h, */
  size_t backward_splits; /* its split-K, of the outputs; 0 if its sums are whole */
  float *partial_deltas;  /* [backward_splits][rows][the stride of the value before] */
  bool transposes_values, copies_deltas; /* see dense_update.h */
  size_t update_block;                   /* inputs that its update takes at a time */
  size_t gradient_splits;                /* of the batch's rows, in a separate update */
  float *gradients;                      /* [gradient_splits][its panels] */
  float *moments, *standards;            /* of a batchnorm: see batchnorm.h */
  bool split_by_row;                     /* each of its splits is one row */
  Conv conv;
} Stage;

/* Floats in one thread's part of a batchnorm's standards. */
static inline size_t standards_size(const Stage *stage, size_t lanes) {
  return 4 * stage->panels.vectors * lanes;
}

/* The inputs in some of a layer's splits. They begin on cache lines. */
static inline Range inputs_in(Range splits, size_t split_count, size_t inputs) {
  size_t lines = divide_up(inputs, LINE);
  return (Range){splits.first * lines / split_count * LINE,
                 min_size(splits.end * lines / split_count * LINE, inputs)};
}

/* An input that is not zero, with its feature in a row's list, or its row in a feature's. */
typedef struct {
  uint32_t index;
  float value;
} Entry;

typedef struct {
  Entry *entries; /* [list][stride], in rising order of index */
  uint32_t *lengths;
  size_t stride;
} Lists;

/* A buffer that each thread has one of. */
typedef struct {
  float *start;
  size_t stride;
} Scratch;

typedef struct {
  Stage *stages;       /* [value] */
  size_t packed_count; /* floats in a member's packed parameters, and in each of their moments */
  size_t bank_count;   /* floats in a member's Winograd banks */
  bool convolves;      /* the net has a convolution, so it runs in chains (chain.h) */
  size_t batch_splits; /* in the dense layers' updates; at least 1 */
  float *gradients;    /* [batch_splits][packed_count], if there are several */
  bool *muon_vectors;  /* [packed_count / lanes]: which hold weights that Muon steps */
  float *muon;         /* scratch for muon.h */
  uint32_t *sources;   /* [rows]: their numbers in the dataset */
  int32_t *labels;     /* [rows] */
  RowMetrics *row_metrics; /* [rows] */
  Scratch halos; /* a halo tile, Winograd's blocks, a pool's deltas, or a matmul's left operand */
  Scratch sums;  /* a convolution's chunk or patches, or the copies of a matmul's panels */
  Scratch lists; /* a convolution's deltas that are not zero, or its bank of gradients */
  Scratch scattered; /* see scatter.h; there is none unless the first layer suits that */
  bool sparse;       /* value 0 is held only as these lists: */
  Lists by_row, by_feature;
} Workspace;

#define SCRATCHES_OF(space) &(space)->halos, &(space)->sums, &(space)->lists, &(space)->scattered

/* Times a list's operations, each with the wait for the other threads that follows it. */
typedef struct {
  double *seconds; /* [the list's count + 1]: the last is Muon's */
  double *running; /* one of those, or NULL */
  double since;
} Stopwatch;

typedef struct Lookahead Lookahead;

/* One thread's view of one batch. */
typedef struct {
  const Job *job;
  const Workspace *space;
  Worker worker;
  Batch batch;
  float *state;         /* the member's, packed */
  float *banks;         /* its weights as Winograd's forward pass takes them */
  float *outputs;       /* [rows][outputs], or [rows][features] derivatives */
  size_t derived;       /* the output that OP_OUTPUT_GRADIENT picks */
  bool stepping;        /* the list is the step's */
  bool gathered;        /* the last pass took the same batch, and has left it in the workspace */
  bool scatters;        /* the sparse layer's update needs no lists by feature */
  Stopwatch *stopwatch; /* or NULL */
  const Range *group;   /* in a chain: the rows in hand, */
  Lookahead *ahead;     /* and those to prefetch */
} Pass;

/* The time from now on counts for `op`, or for nothing if that is NULL. */
static inline void time_op(const Pass *pass, const OpList *list, const Op *op) {
  Stopwatch *watch = pass->stopwatch;
  if (!watch)
    return;
  double now = mn_seconds();
  if (watch->running)
    *watch->running += now - watch->since;
  watch->running = op ? &watch->seconds[op - list->ops] : NULL;
  watch->since = now;
}

static inline Range own_rows(const Pass *pass) {
  return pass->group ? *pass->group : worker_range(pass->worker, pass->batch.rows);
}

/* Has no points unless the operation is a pass of a convolution by Winograd's algorithm. */
static inline const Winograd *winograd_of(const Op *op, const Pass *pass) {
  return &pass->space->stages[op->out].conv.passes[pass_of(op)];
}

static inline float *own_scratch(const Pass *pass, Scratch scratch) {
  return scratch.start + pass->worker.thread * scratch.stride;
}

static inline float *values_at(const Pass *pass, size_t value, size_t row) {
  return pass->space->stages[value].values + row * pass->space->stages[value].stride;
}

static inline float *deltas_at(const Pass *pass, size_t value, size_t row) {
  return pass->space->stages[value].deltas + row * pass->space->stages[value].stride;
}

/* The kernels as compiled for one instruction set. */
typedef struct {
  size_t lanes, tile_width, sparse_width;
  /* Every thread of a team calls it. All have finished when any returns. */
  void (*run)(const OpList *list, const Pass *pass);
  /* Likewise. It makes pass->banks from pass->state, which a step does for itself. */
  void (*fill_banks)(const Pass *pass);
} Kernels;

#endif
