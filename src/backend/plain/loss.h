/* The loss: from the last value, a row's metrics, its outputs, or the deltas that begin the
 * backward pass. Part of loops.h. */
#ifndef MN_PLAIN_LOSS_H
#define MN_PLAIN_LOSS_H

#include "backend/plain/pass.h"

/* One row of the last value. */
typedef struct {
  const real *values;
  bool softmax;
  int answer; /* the argmax */
  real total; /* of the softmax's terms */
} OutputRow;

FORMULA OutputRow last_row(const Op *op, const Pass *pass, size_t row) {
  OutputRow last = {pass->values[op->in] + row * op->inputs, has_softmax(pass->graph->loss), 0, 0};
  for (size_t o = 1; o < op->inputs; o++)
    if (last.values[o] > last.values[last.answer])
      last.answer = (int)o;
  for (size_t o = 0; last.softmax && o < op->inputs; o++)
    last.total += softmax_term(last.values[o], last.values[last.answer]);
  return last;
}

FORMULA real output_of(OutputRow last, size_t o) {
  return last.softmax ? softmax_term(last.values[o], last.values[last.answer]) / last.total
                      : last.values[o];
}

FORMULA real raw_target(const Pass *pass, size_t source, size_t o) {
  return pass->batch.data->targets[source * pass->graph->outputs + o];
}

FORMULA TargetColumn target_column(const Pass *pass, size_t o) {
  const Member *member = pass->batch.member;
  return (TargetColumn){member->target_shifts[o], member->target_scales[o],
                        argument_for(member, o)};
}

/* A row's loss and errors, summed over its outputs. */
FORMULA OutputError row_error(const Op *op, const Pass *pass, OutputRow last, size_t source) {
  const Member *member = pass->batch.member;
  OutputError sum = {0, 0, 0};
  for (size_t o = 0; o < op->inputs; o++) {
    OutputError error = output_error(pass->graph->loss, pass->graph->log_targets,
                                     output_of(last, o), raw_target(pass, source, o),
                                     target_column(pass, o), member->middle, member->error_scale);
    sum = (OutputError){sum.loss + error.loss, sum.square + error.square, sum.wrong + error.wrong};
  }
  return sum;
}

FORMULA RowMetrics score_row(const Op *op, const Pass *pass, size_t row) {
  const int32_t *labels = pass->batch.data->labels;
  OutputRow last = last_row(op, pass, row);
  size_t source = batch_row(&pass->batch, row);
  if (takes_labels(pass->graph->loss)) {
    real right = last.values[labels[source] < 0 ? 0 : labels[source]];
    return (RowMetrics){(float)cross_entropy(right, last.values[last.answer], last.total), 0,
                        last.answer, labels[source]};
  }
  OutputError error = row_error(op, pass, last, source);
  float loss = (float)(error.loss / (real)op->inputs);
  if (!labels)
    return (RowMetrics){loss, (float)error.square, error.wrong > 0, 0};
  return (RowMetrics){loss, 0, op->inputs == 1 ? last.values[0] > 0 : last.answer, labels[source]};
}

static void score(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++)
    pass->row_metrics[row] = score_row(op, pass, row);
}

static void output(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++) {
    OutputRow last = last_row(op, pass, row);
    for (size_t o = 0; o < op->inputs; o++)
      pass->outputs[row * op->inputs + o] = output_of(last, o);
  }
}

/* delta[last] *= d loss / d value, which includes the softmax gradient if the loss has one. */
static void loss_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const Dataset *data = pass->batch.data;
    int loss = pass->graph->loss;
    OutputRow last = last_row(op, pass, row);
    size_t source = batch_row(&pass->batch, row);
    real *deltas = pass->deltas[op->in] + row * op->inputs, mean = 0;
    real loss_weight =
        normalized_weight(data->weights ? data->weights[source] : 1, (real)pass->weight);
    if (takes_labels(loss)) {
      for (size_t o = 0; o < op->inputs; o++)
        deltas[o] *= cross_entropy_backward(output_of(last, o),
                                            smoothed((int)o == data->labels[source],
                                                     pass->batch.member->label_smoothing,
                                                     1 / (float)op->inputs),
                                            loss_weight);
      continue;
    }
    loss_weight /= (real)op->inputs;
    for (size_t o = 0; last.softmax && o < op->inputs; o++)
      mean +=
          output_of(last, o) * target_delta(loss, output_of(last, o), raw_target(pass, source, o),
                                            target_column(pass, o), loss_weight);
    for (size_t o = 0; o < op->inputs; o++) {
      real delta = target_delta(loss, output_of(last, o), raw_target(pass, source, o),
                                target_column(pass, o), loss_weight);
      deltas[o] *= last.softmax ? softmax_backward(output_of(last, o), delta, mean) : delta;
    }
  }
}

static void output_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] *= at % op->inputs == pass->derived;
}

static void input_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->outputs[at] = pass->deltas[0][at];
}

#endif
