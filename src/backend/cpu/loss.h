/* The loss: from the last value, row metrics, outputs, or the deltas that begin the backward pass.
 * Each thread takes its own rows. */
#ifndef MN_CPU_LOSS_H
#define MN_CPU_LOSS_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

static float total_of_terms(const float *logits, size_t classes, real top) {
  real totals = real_of(0);
  for (size_t c = 0; c < classes; c += LANES)
    totals +=
        real_select(lanes_before(classes, c), softmax_term(load(logits + c), top), real_of(0));
  return add_lanes(totals);
}

/* If the loss has a softmax, puts probabilities in the place of this thread's logits. Each stage
 * goes through all the rows, so that one row's latency hides behind the next. */
static void apply_softmax(const Op *op, const Pass *pass) {
  if (!has_softmax(pass->job->graph->loss))
    return;
  const size_t classes = op->inputs;
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    float *logits = values_at(pass, op->in, row), top = logits[0];
    for (size_t c = 1; c < classes; c++)
      top = logits[c] > top ? logits[c] : top;
    for (size_t c = 0; c < classes; c += LANES)
      store(logits + c, real_select(lanes_before(classes, c),
                                    softmax_term(load(logits + c), real_of(top)), real_of(0)));
  }
  for (size_t row = rows.first; row < rows.end; row++) {
    float *terms = values_at(pass, op->in, row);
    real totals = real_of(0);
    for (size_t c = 0; c < classes; c += LANES)
      totals += load(terms + c);
    real total = real_of(add_lanes(totals));
    for (size_t c = 0; c < classes; c += LANES)
      store(terms + c, load(terms + c) / total);
  }
}

static int first_largest(const float *outputs, size_t count) {
  int answer = 0;
  float top = outputs[0];
  for (size_t o = 1; o < count; o++) {
    answer = outputs[o] > top ? (int)o : answer;
    top = outputs[o] > top ? outputs[o] : top;
  }
  return answer;
}

/* score_labels and score_targets take `count` rows from `first` on, a row to a lane. */
static void score_labels(const Op *op, const Pass *pass, size_t first, size_t count) {
  RowMetrics *row_metrics = pass->space->row_metrics + first;
  real rights = real_of(0), tops = real_of(0), totals = real_of(1);
  for (size_t lane = 0; lane < count; lane++) {
    const float *logits = values_at(pass, op->in, first + lane);
    int label = pass->space->labels[first + lane], answer = first_largest(logits, op->inputs);
    row_metrics[lane] = (RowMetrics){.answer = answer, .label = label};
    rights[lane] = logits[label < 0 ? 0 : label];
    tops[lane] = logits[answer];
    totals[lane] = total_of_terms(logits, op->inputs, real_of(logits[answer]));
  }
  real losses = cross_entropy(rights, tops, totals);
  for (size_t lane = 0; lane < count; lane++)
    row_metrics[lane].loss = losses[lane];
}

static void score_targets(const Op *op, const Pass *pass, size_t first, size_t count) {
  const Workspace *space = pass->space;
  const Dataset *data = pass->batch.data;
  const Member *member = pass->batch.member;
  OutputError sum = {real_of(0), real_of(0), real_of(0)};
  for (size_t o = 0; o < op->inputs; o++) {
    real outputs = real_of(0), targets = real_of(0);
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++) {
      size_t row = first + min_size(lane, count - 1);
      outputs[lane] = values_at(pass, op->in, row)[o];
      targets[lane] = data->targets[space->sources[row] * op->inputs + o];
    }
    const TargetColumn column = {real_of(member->target_shifts[o]),
                                 real_of(member->target_scales[o]),
                                 real_of(argument_for(member, o))};
    OutputError error =
        output_error(pass->job->graph->loss, pass->job->graph->log_targets, outputs, targets,
                     column, real_of(member->middle), real_of(member->error_scale));
    sum = (OutputError){sum.loss + error.loss, sum.square + error.square, sum.wrong + error.wrong};
  }
  real losses = sum.loss / real_of((float)op->inputs);
  for (size_t lane = 0, row = first; lane < count; lane++, row++) {
    const float *logits = values_at(pass, op->in, row);
    space->row_metrics[row] =
        data->labels
            ? (RowMetrics){losses[lane], 0,
                           op->inputs == 1 ? *logits > 0 : first_largest(logits, op->inputs),
                           space->labels[row]}
            : (RowMetrics){losses[lane], sum.square[lane], sum.wrong[lane] > 0, 0};
  }
}

static void score(const Op *op, const Pass *pass) {
  bool by_labels = takes_labels(pass->job->graph->loss);
  if (!by_labels)
    apply_softmax(op, pass);
  Range rows = own_rows(pass);
  for (size_t first = rows.first; first < rows.end; first += LANES)
    (by_labels ? score_labels : score_targets)(op, pass, first, min_size(LANES, rows.end - first));
}

/* OP_OUTPUT and OP_INPUT_GRADIENT. */
static void output(const Op *op, const Pass *pass) {
  bool values = op->kind == OP_OUTPUT;
  if (values)
    apply_softmax(op, pass);
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++)
    memcpy(pass->outputs + row * op->inputs,
           values ? values_at(pass, op->in, row) : deltas_at(pass, op->in, row),
           op->inputs * sizeof(float));
}

/* d loss / d output, for the vector of a row's outputs that begins at `first`. */
INLINE real output_delta(const Op *op, const Pass *pass, size_t row, size_t first,
                         float loss_weight) {
  const Member *member = pass->batch.member;
  int loss = pass->job->graph->loss;
  size_t count = op->inputs - first;
  real outputs = load(values_at(pass, op->in, row) + first), delta;
  if (takes_labels(loss)) {
    Integers right = lane_numbers() == pass->space->labels[row] - (int32_t)first;
    delta =
        cross_entropy_backward(outputs,
                               smoothed(real_select(right, real_of(1), real_of(0)),
                                        real_of(member->label_smoothing), 1 / (float)op->inputs),
                               real_of(loss_weight));
  } else {
    const float *raw = pass->batch.data->targets + pass->space->sources[row] * op->inputs;
    const TargetColumn column = {load_some(member->target_shifts + first, count),
                                 load_some(member->target_scales + first, count),
                                 member->loss_arguments
                                     ? load_some(member->loss_arguments + first, count)
                                     : real_of(member->label_smoothing)};
    delta = target_delta(loss, outputs, load_some(raw + first, count), column,
                         real_of(loss_weight / (float)op->inputs));
  }
  return real_select(lanes_before(op->inputs, first), delta, real_of(0));
}

/* delta[last] *= d loss / d value, which includes the softmax gradient if the loss has one. */
static void loss_backward(const Op *op, const Pass *pass) {
  const float *weights = pass->batch.data->weights, total = mn_batch_weight(&pass->batch);
  const bool through_softmax = passes_through_softmax(pass->job->graph->loss);
  apply_softmax(op, pass);
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *outputs = values_at(pass, op->in, row);
    float *derivatives = deltas_at(pass, op->in, row);
    float loss_weight = normalized_weight(weights ? weights[pass->space->sources[row]] : 1, total);
    real means = real_of(0);
    for (size_t o = 0; through_softmax && o < op->inputs; o += LANES)
      means += load(outputs + o) * output_delta(op, pass, row, o, loss_weight);
    real mean = real_of(through_softmax ? add_lanes(means) : 0);
    for (size_t o = 0; o < op->inputs; o += LANES) {
      real delta = output_delta(op, pass, row, o, loss_weight);
      store(derivatives + o,
            load(derivatives + o) *
                (through_softmax ? softmax_backward(load(outputs + o), delta, mean) : delta));
    }
  }
}

static void output_gradient(const Op *op, const Pass *pass) {
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++)
    for (size_t o = 0; o < op->inputs; o++)
      deltas_at(pass, op->in, row)[o] *= (float)(o == pass->derived);
}

#endif
