/* How the cpu backend lays a net out in memory, and what its kernels are handed.
 *
 * A layer's weights are transposed and cut into panels a few vectors wide: a panel is
 * [inputs + 1][its width], with the biases as its last row. A thread gets the same panels going
 * forward and in the update, so they stay in its core's cache. Values and deltas are
 * [rows][stride].
 *
 * A layer too narrow for that is shared out by its inputs instead: its sums are cut into pieces,
 * whose number follows from the shape alone. No other sum is split, so neither the panels nor the
 * threads change a bit of the result. */
#ifndef MN_PASS_H
#define MN_PASS_H

#include "backend/batch.h"
#include "backend/cpu/team.h"

enum { LINE = 16 }; /* floats in a cache line */

typedef struct {
  size_t vectors, count;
} Panels;

/* The first vector of a panel. Their widths differ by one at most. */
static inline size_t panel_start(Panels panels, size_t panel) {
  return panel * panels.vectors / panels.count;
}

/* A value, with its delta and the weights that make it. */
typedef struct {
  float *values, *deltas;
  size_t stride;  /* floats from row to row */
  Panels panels;  /* of the weights */
  size_t weights; /* offset among a member's packed parameters */
  size_t pieces;  /* that its sums are cut into; 0 if they are whole */
} Stage;

/* The inputs in some of a layer's pieces. They begin on cache lines. */
static inline Range inputs_in(Range pieces, size_t piece_count, size_t inputs) {
  size_t lines = divide_up(inputs, LINE);
  return (Range){pieces.first * lines / piece_count * LINE,
                 min_size(pieces.end * lines / piece_count * LINE, inputs)};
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

typedef struct {
  Stage *stages;     /* [value] */
  float *partials;   /* [piece][rows][the width of one panel] */
  int32_t *labels;   /* [rows] */
  Verdict *verdicts; /* [rows] */
  float *scratch;    /* [thread][scratch_stride] */
  size_t scratch_stride;
  bool sparse; /* value 0 is held only as these lists: */
  Lists by_row, by_feature;
} Workspace;

/* One thread's view of one batch. */
typedef struct {
  const Workspace *space;
  Worker worker;
  Batch batch;
  float *parameters; /* the member's, packed */
  float *outputs;    /* [rows][outputs], for OP_OUTPUT */
} Pass;

/* The kernels as compiled for one instruction set. */
typedef struct {
  size_t lanes, tile_width, sparse_width;
  /* Every thread of a team calls it. All have finished when any returns. */
  void (*run)(const OpList *list, const Pass *pass);
} Kernels;

#endif
