/* Every operation of the walk as sequential loops with no tricks: the definition that the other
 * backends are checked against. The tests include this file again in double precision, and check it
 * by finite differences. */
#ifndef MN_LOOPS_H
#define MN_LOOPS_H

#include "backend/batch.h"
#include "formulas/scalar.h"

/* All that one pass of one net reads and writes. */
typedef struct {
  Batch batch;
  real *parameters;
  real *const *values, *const *deltas; /* [value][rows][width] */
  int *labels;                         /* [rows] */
  Verdict *verdicts;                   /* [rows] */
  real *outputs;                       /* [rows][outputs] */
} Pass;

static void gather(const Op *op, const Pass *pass) {
  const Dataset *data = pass->batch.data;
  const Member *member = pass->batch.member;
  for (size_t row = 0; row < pass->batch.rows; row++) {
    size_t source = batch_row(&pass->batch, row);
    pass->labels[row] = data->labels ? data->labels[source] : -1;
    for (size_t i = 0; i < op->outputs; i++) {
      real raw = element_at(data->inputs, data->element, source * data->features + i);
      pass->values[op->out][row * op->outputs + i] =
          member->shifts ? scale_input(raw, member->shifts[i], member->gains[i])
                         : scale_input(raw, 0, member->gain);
    }
  }
}

static void dense(const Op *op, const Pass *pass) {
  const real *in = pass->values[op->in];                /* [rows][inputs] */
  const real *weights = pass->parameters + op->weights; /* [outputs][inputs] */
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t o = 0; o < op->outputs; o++) {
      real sum = 0;
      for (size_t i = 0; i < op->inputs; i++)
        sum += in[row * op->inputs + i] * weights[o * op->inputs + i];
      if (op->bias != NO_TENSOR)
        sum += pass->parameters[op->bias + o];
      pass->values[op->out][row * op->outputs + o] = activate(op->activation, sum);
    }
}

static void dense_back(const Op *op, const Pass *pass) {
  const real *delta = pass->deltas[op->out]; /* [rows][outputs] */
  const real *weights = pass->parameters + op->weights;
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t i = 0; i < op->inputs; i++) {
      real sum = 0;
      for (size_t o = 0; o < op->outputs; o++)
        sum += delta[row * op->outputs + o] * weights[o * op->inputs + i];
      size_t at = row * op->inputs + i;
      pass->deltas[op->in][at] = activate_back(op->activation, pass->values[op->in][at], sum);
    }
}

static void dense_update(const Op *op, const Pass *pass) {
  const real *in = pass->values[op->in], *delta = pass->deltas[op->out];
  real *parameters = pass->parameters, rate = pass->batch.member->rate;
  for (size_t o = 0; o < op->outputs; o++) {
    for (size_t i = 0; i < op->inputs; i++) {
      real gradient = 0;
      for (size_t row = 0; row < pass->batch.rows; row++)
        gradient += delta[row * op->outputs + o] * in[row * op->inputs + i];
      real *weight = &parameters[op->weights + o * op->inputs + i];
      *weight = sgd(*weight, gradient, rate);
    }
    if (op->bias != NO_TENSOR) {
      real gradient = 0;
      for (size_t row = 0; row < pass->batch.rows; row++)
        gradient += delta[row * op->outputs + o];
      parameters[op->bias + o] = sgd(parameters[op->bias + o], gradient, rate);
    }
  }
}

static void activation(const Op *op, const Pass *pass) {
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->values[op->out][at] = activate(op->activation, pass->values[op->in][at]);
}

static void activation_back(const Op *op, const Pass *pass) {
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] =
        activate_back(op->activation, pass->values[op->in][at], pass->deltas[op->out][at]);
}

/* The three operations that end a forward pass, which all begin with a softmax. */
static void ending(const Op *op, const Pass *pass) {
  size_t classes = op->inputs;
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const real *logits = pass->values[op->in] + row * classes;
    int label = pass->labels[row], answer = 0;
    for (size_t c = 1; c < classes; c++)
      if (logits[c] > logits[answer])
        answer = (int)c;
    real top = logits[answer], total = 0, share = 1 / (real)pass->batch.rows;
    for (size_t c = 0; c < classes; c++)
      total += softmax_term(logits[c], top);

    if (op->kind == OP_SCORE) {
      real loss = label < 0 ? 0 : cross_entropy(logits[label], top, total);
      pass->verdicts[row] = (Verdict){(float)loss, answer, label};
      continue;
    }
    for (size_t c = 0; c < classes; c++) {
      real probability = softmax_term(logits[c], top) / total;
      if (op->kind == OP_OUTPUT)
        pass->outputs[row * classes + c] = probability;
      else
        pass->deltas[op->in][row * classes + c] = activate_back(
            op->activation, logits[c], cross_entropy_back(probability, (int)c == label, share));
    }
  }
}

static void run_ops(const OpList *list, const Pass *pass) {
  static void (*const loops[])(const Op *, const Pass *) = {
      [OP_GATHER] = gather,         [OP_DENSE] = dense,
      [OP_DENSE_BACK] = dense_back, [OP_DENSE_UPDATE] = dense_update,
      [OP_ACTIVATE] = activation,   [OP_ACTIVATE_BACK] = activation_back,
      [OP_LOSS_BACK] = ending,      [OP_SCORE] = ending,
      [OP_OUTPUT] = ending,
  };
  for (size_t i = 0; i < list->count; i++)
    loops[list->ops[i].kind](&list->ops[i], pass);
}

#endif
