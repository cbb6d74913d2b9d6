/* The operations that treat each row by itself: a lone activation, and the softmax that ends a
 * forward pass. Threads share the rows. */
#ifndef MN_ROWS_H
#define MN_ROWS_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

static void activation(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  Range rows = share_of(pass->worker, pass->batch.rows);
  for (size_t row = rows.first; row < rows.end; row++)
    for (size_t at = row * in->stride; at < row * in->stride + op->inputs; at += LANES) {
      real value = load(in->values + at);
      if (op->kind == OP_ACTIVATE)
        store(out->values + at, activate(op->activation, value));
      else
        store(in->deltas + at, activate_back(op->activation, value, load(out->deltas + at)));
    }
}

INLINE Integers lanes_before(size_t end, size_t first) {
  return lane_numbers() < (int32_t)(end - first);
}

static float total_of_terms(const float *logits, size_t classes, real top) {
  real totals = real_of(0);
  for (size_t c = 0; c < classes; c += LANES)
    totals +=
        real_select(lanes_before(classes, c), softmax_term(load(logits + c), top), real_of(0));
  float total = 0;
  UNROLL
  for (int lane = 0; lane < LANES; lane++)
    total += totals[lane];
  return total;
}

static void score(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->in];
  Range rows = share_of(pass->worker, pass->batch.rows);
  for (size_t first = rows.first; first < rows.end; first += LANES) { /* a row to a lane */
    size_t count = min_size(LANES, rows.end - first);
    real rights = real_of(0), tops = real_of(0), totals = real_of(1);
    for (size_t lane = 0; lane < count; lane++) {
      const float *logits = stage->values + (first + lane) * stage->stride;
      int label = pass->space->labels[first + lane], answer = 0;
      for (size_t c = 1; c < op->inputs; c++)
        answer = logits[c] > logits[answer] ? (int)c : answer;
      pass->space->verdicts[first + lane] = (Verdict){0, answer, label};
      rights[lane] = logits[label < 0 ? 0 : label];
      tops[lane] = logits[answer];
      totals[lane] = total_of_terms(logits, op->inputs, real_of(logits[answer]));
    }
    real losses = cross_entropy(rights, tops, totals);
    for (size_t lane = 0; lane < count; lane++)
      pass->space->verdicts[first + lane].loss = losses[lane];
  }
}

/* OP_OUTPUT and OP_LOSS_BACK. */
static void probabilities(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->in];
  size_t classes = op->inputs;
  real share = real_of(1 / (float)pass->batch.rows);
  Range rows = share_of(pass->worker, pass->batch.rows);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *logits = stage->values + row * stage->stride;
    float largest = logits[0];
    for (size_t c = 1; c < classes; c++)
      largest = logits[c] > largest ? logits[c] : largest;
    real top = real_of(largest), total = real_of(total_of_terms(logits, classes, top));
    for (size_t c = 0; c < classes; c += LANES) {
      real logit = load(logits + c), probability = softmax_term(logit, top) / total;
      if (op->kind == OP_OUTPUT) {
        memcpy(pass->outputs + row * classes + c, &probability,
               min_size(LANES, classes - c) * sizeof(float));
        continue;
      }
      Integers right = lane_numbers() == pass->space->labels[row] - (int32_t)c;
      real delta =
          cross_entropy_back(probability, real_select(right, real_of(1), real_of(0)), share);
      store(stage->deltas + row * stage->stride + c,
            real_select(lanes_before(classes, c), activate_back(op->activation, logit, delta),
                        real_of(0)));
    }
  }
}

#endif
