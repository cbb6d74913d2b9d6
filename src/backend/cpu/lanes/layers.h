/* A pack's layers on a tile of rows: the forward pass, the backward pass and the update. */
#ifndef MN_LANES_LAYERS_H
#define MN_LANES_LAYERS_H

#include "backend/cpu/lanes/pack_vectors.h"

typedef struct {
  PackVector *at;
  size_t down, across; /* from a number to those below it and beside it */
} Matrix;

/* A matmul's epilogue: out = sum, out *= sum or out += sum. */
typedef enum { SET, MULTIPLY, ADD } MatmulEpilogue;

enum { BLOCK = 2 }; /* the side of the square of sums that stays in registers */

/* The trip count is constant even before inlining, or clang leaves the sums in memory. */
#define EACH_OF_BLOCK(i, count) UNROLL for (size_t i = 0; (i) < BLOCK; (i)++) if ((i) < (count))
#define EACH_SUM(y, x)                                                                             \
  EACH_OF_BLOCK (y, height)                                                                        \
    EACH_OF_BLOCK (x, width)

/* to[height][width] from left[height][depth] and right[depth][width]. */
INLINE void multiply_block(const MatmulEpilogue epilogue, const size_t height, const size_t width,
                           size_t depth, Matrix left, Matrix right, Matrix to) {
  PackVector sums[BLOCK][BLOCK];
  EACH_VECTOR (v)
    EACH_SUM (y, x)
      sums[y][x][v] = epilogue == ADD ? to.at[y * to.down + x][v] : real_of(0);
  do {
    EACH_VECTOR (v) {
      real lefts[BLOCK] = {0}, rights[BLOCK] = {0};
      EACH_SUM (y, x) {
        lefts[y] = x ? lefts[y] : in_register(left.at[y * left.down][v]);
        rights[x] = y ? rights[x] : in_register(right.at[x * right.across][v]);
        sums[y][x][v] = real_fma(lefts[y], rights[x], sums[y][x][v]);
      }
    }
    left.at += left.across;
    right.at += right.down;
  } while (--depth);
  EACH_SUM (y, x)
    EACH_VECTOR (v) {
      real *out = &to.at[y * to.down + x][v];
      *out = epilogue == MULTIPLY ? *out * sums[y][x][v] : sums[y][x][v];
    }
}

INLINE void multiply_strip(const MatmulEpilogue epilogue, const size_t height, size_t width,
                           size_t depth, Matrix left, Matrix right, Matrix to) {
  for (; width >= BLOCK; width -= BLOCK, right.at += BLOCK * right.across, to.at += BLOCK)
    multiply_block(epilogue, height, BLOCK, depth, left, right, to);
  if (width)
    multiply_block(epilogue, height, 1, depth, left, right, to);
}

INLINE void multiply(const MatmulEpilogue epilogue, size_t height, size_t width, size_t depth,
                     Matrix left, Matrix right, PackVector *result) {
  Matrix to = {result, width, 1};
  for (; height >= BLOCK; height -= BLOCK, left.at += BLOCK * left.down, to.at += BLOCK * to.down)
    multiply_strip(epilogue, BLOCK, width, depth, left, right, to);
  if (height)
    multiply_strip(epilogue, 1, width, depth, left, right, to);
}

/* A dense layer's operands, where a bias is the weight of one more input. */
typedef struct {
  size_t biases, fan_in;
  PackVector *inputs, *weights;
} Dense;

INLINE Dense dense_of(const Op *op, const Pack *pack, size_t rows) {
  size_t biases = op->bias != NO_TENSOR;
  return (Dense){biases, biases + op->inputs, values_of(pack, op->in) - biases * rows,
                 (PackVector *)pack->state + pack->lane_values[op->out].weights};
}

static void drop_out(const Op *op, const Pack *pack, size_t first_row, size_t rows) {
  const LaneValue *lane_value = &pack->lane_values[op->out];
  const unsigned mask = op->epilogue.mask, width = (unsigned)op->outputs;
  PackVector *values = values_of(pack, op->out), *derivatives = deltas_of(pack, op->out);
  for (size_t v = 0; v < PACK_VECTORS; v++) {
    const Words threshold = load_words(lane_value->thresholds + v * LANES),
                low = load_words(pack->dropout.low + v * LANES),
                high = load_words(pack->dropout.high + v * LANES);
    const real kept = load(lane_value->factors + v * LANES);
    for (size_t unit = 0, at = 0; unit < width; unit++) {
      Words index = (Words){0} + (uint32_t)(first_row * width + unit);
      for (size_t row = 0; row < rows; row++, at++, index += width) {
        real factor = dropout_by(mask, threshold, kept, low, high, index);
        values[at][v] *= factor;
        derivatives[at][v] *= factor;
      }
    }
  }
}

INLINE void activate_some(const int activation, float slope, const size_t count, const real *sums,
                          real *values, real *derivatives) {
  Activated activated[ABREAST];
  UNROLL
  for (size_t i = 0; i < count; i++)
    activated[i] = activate(activation, slope, sums[i]);
  UNROLL
  for (size_t i = 0; i < count; i++) {
    values[i] = activated[i].value;
    derivatives[i] = activated[i].derivative;
  }
}

INLINE void activate_as(const int activation, float slope, size_t count, PackVector *sums,
                        PackVector *values, PackVector *derivatives) {
  enum { EACH = ABREAST / PACK_VECTORS };
  size_t at = 0;
  for (; at + EACH <= count; at += EACH)
    activate_some(activation, slope, ABREAST, sums[at], values[at], derivatives[at]);
  for (; at < count; at++)
    activate_some(activation, slope, PACK_VECTORS, sums[at], values[at], derivatives[at]);
}

/* OP_DENSE and OP_ACTIVATE. */
static void forward(const Op *op, const Pack *pack, size_t first_row, size_t rows) {
  PackVector *values = values_of(pack, op->out),
             *sums = op->units ? values : values_of(pack, op->in);
  if (op->units) {
    Dense dense = dense_of(op, pack, rows);
    multiply(SET, op->units, rows, dense.fan_in, (Matrix){dense.weights, dense.fan_in, 1},
             (Matrix){dense.inputs, rows, 1}, sums);
  }
  switch (op->epilogue.activation) {
#define X(id, ...)                                                                                 \
  case ACTIVATION_##id:                                                                            \
    activate_as(ACTIVATION_##id, op->epilogue.slope, op->outputs *rows, sums, values,              \
                deltas_of(pack, op->out));                                                         \
    break;
    ACTIVATIONS(X)
#undef X
  default:
    break;
  }
  if (op->epilogue.dropout > 0)
    drop_out(op, pack, first_row, rows);
}

/* OP_DENSE_BACKWARD and OP_ACTIVATE_BACKWARD. */
static void backward(const Op *op, const Pack *pack, size_t rows) {
  PackVector *deltas = deltas_of(pack, op->out), *derivatives = deltas_of(pack, op->in);
  if (op->units) {
    Dense dense = dense_of(op, pack, rows);
    multiply(MULTIPLY, op->inputs, rows, op->units,
             (Matrix){dense.weights + dense.biases, 1, dense.fan_in}, (Matrix){deltas, rows, 1},
             derivatives);
    return;
  }
  for (size_t at = 0; at < op->inputs * rows; at++)
    EACH_VECTOR (v)
      derivatives[at][v] *= deltas[at][v];
}

static void add_gradients(const Op *op, const Pack *pack, size_t rows) {
  Dense dense = dense_of(op, pack, rows);
  multiply(ADD, op->units, dense.fan_in, rows, (Matrix){deltas_of(pack, op->out), rows, 1},
           (Matrix){dense.inputs, 1, rows},
           (PackVector *)pack->gradients + pack->lane_values[op->out].weights);
}

/* The optimiser's update of every parameter. It leaves the gradients zero. */
INLINE void apply_update_as(const int optimizer, const Pack *pack) {
  const size_t count = pack->job->graph->parameter_count;
  PackVector *state = (PackVector *)pack->state, *gradients = (PackVector *)pack->gradients;
  StepParamLanes step_params[PACK_VECTORS];
  EACH_VECTOR (v)
    step_params[v] = (StepParamLanes){
        load(pack->rate + v * LANES),           load(pack->momentum + v * LANES),
        load(pack->decay + v * LANES),          load(pack->keep + v * LANES),
        load(pack->epsilon + v * LANES),        load(pack->one_minus_beta1 + v * LANES),
        load(pack->one_minus_beta2 + v * LANES)};
  for (size_t at = 0; at < count; at++)
    EACH_VECTOR (v) {
      Parameter parameter = {state[at][v],
                             moment_count(optimizer) > 0 ? state[count + at][v] : real_of(0),
                             moment_count(optimizer) > 1 ? state[2 * count + at][v] : real_of(0)};
      parameter = optimizer_update_lanes(optimizer, step_params[v], parameter, gradients[at][v]);
      gradients[at][v] = real_of(0);
      state[at][v] = parameter.value;
      if (moment_count(optimizer) > 0)
        state[count + at][v] = parameter.first;
      if (moment_count(optimizer) > 1)
        state[2 * count + at][v] = parameter.second;
    }
}

static void apply_update(const Pack *pack) {
#define X(id, ...)                                                                                 \
  if (pack->job->optimizer == OPTIMIZER_##id)                                                      \
    apply_update_as(OPTIMIZER_##id, pack);
  OPTIMIZERS(X)
#undef X
}

#endif
