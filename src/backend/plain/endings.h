/* What becomes of the last value: a verdict, outputs, or the first deltas. Part of loops.h. */
#ifndef MN_PLAIN_ENDINGS_H
#define MN_PLAIN_ENDINGS_H

#include "backend/plain/pass.h"

/* One row of the last value. */
typedef struct {
  const real *values;
  bool softmax;
  int answer; /* the largest */
  real total; /* of the softmax's terms */
} Last;

FORMULA Last last_row(const Op *op, const Pass *pass, size_t row) {
  Last last = {pass->values[op->in] + row * op->inputs, has_softmax(pass->walk->loss), 0, 0};
  for (size_t o = 1; o < op->inputs; o++)
    if (last.values[o] > last.values[last.answer])
      last.answer = (int)o;
  for (size_t o = 0; last.softmax && o < op->inputs; o++)
    last.total += softmax_term(last.values[o], last.values[last.answer]);
  return last;
}

FORMULA real output_of(Last last, size_t o) {
  return last.softmax ? softmax_term(last.values[o], last.values[last.answer]) / last.total
                      : last.values[o];
}

FORMULA real target_of(const Pass *pass, size_t source, size_t o) {
  const Member *member = pass->batch.member;
  return scale_input(pass->batch.data->targets[source * pass->walk->outputs + o],
                     member->target_shifts[o], member->target_gains[o]);
}

/* The sums over a row's outputs. */
FORMULA Miss row_miss(const Op *op, const Pass *pass, Last last, size_t source) {
  const Member *member = pass->batch.member;
  Miss sum = {0, 0, 0};
  for (size_t o = 0; o < op->inputs; o++) {
    Miss miss = output_miss(
        pass->walk->loss, output_of(last, o), pass->batch.data->targets[source * op->inputs + o],
        member->target_shifts[o], member->target_gains[o], member->middle, member->miss_gain);
    sum = (Miss){sum.loss + miss.loss, sum.square + miss.square, sum.wrong + miss.wrong};
  }
  return sum;
}

FORMULA Verdict verdict_of(const Op *op, const Pass *pass, size_t row) {
  const int32_t *labels = pass->batch.data->labels;
  Last last = last_row(op, pass, row);
  size_t source = batch_row(&pass->batch, row);
  if (pass->walk->loss == LOSS_CROSS_ENTROPY) {
    real right = last.values[labels[source] < 0 ? 0 : labels[source]];
    return (Verdict){(float)cross_entropy(right, last.values[last.answer], last.total), 0,
                     last.answer, labels[source]};
  }
  Miss miss = row_miss(op, pass, last, source);
  float loss = (float)(miss.loss / (real)op->inputs);
  if (!labels)
    return (Verdict){loss, (float)miss.square, miss.wrong > 0, 0};
  return (Verdict){loss, 0, op->inputs == 1 ? last.values[0] > 0 : last.answer, labels[source]};
}

static void score(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++)
    pass->verdicts[row] = verdict_of(op, pass, row);
}

static void output(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++) {
    Last last = last_row(op, pass, row);
    for (size_t o = 0; o < op->inputs; o++)
      pass->outputs[row * op->inputs + o] = output_of(last, o);
  }
}

static void loss_back(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const Dataset *data = pass->batch.data;
    int loss = pass->walk->loss;
    Last last = last_row(op, pass, row);
    size_t source = batch_row(&pass->batch, row);
    real *deltas = pass->deltas[op->in] + row * op->inputs, mean = 0;
    real share = row_share(data->weights ? data->weights[source] : 1, (real)pass->weight);
    if (loss == LOSS_CROSS_ENTROPY) {
      for (size_t o = 0; o < op->inputs; o++)
        deltas[o] *= cross_entropy_back(output_of(last, o), (int)o == data->labels[source], share);
      continue;
    }
    share /= (real)op->inputs;
    for (size_t o = 0; last.softmax && o < op->inputs; o++)
      mean += output_of(last, o) *
              output_loss_back(loss, output_of(last, o), target_of(pass, source, o), share);
    for (size_t o = 0; o < op->inputs; o++) {
      real delta = output_loss_back(loss, output_of(last, o), target_of(pass, source, o), share);
      deltas[o] *= last.softmax ? softmax_back(output_of(last, o), delta, mean) : delta;
    }
  }
}

static void seed(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] *= at % op->inputs == pass->derived;
}

static void derivatives(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->outputs[at] = pass->deltas[0][at];
}

#endif
