/* The end of a Muon step for one layer: see math/muon.h. Part of loops.h. */
#ifndef MN_PLAIN_MUON_H
#define MN_PLAIN_MUON_H

#include "backend/muon.h"
#include "backend/plain/pass.h"

/* The scratch holds the normaliser, A, P, and then X and the next X, as [shorter][longer]. */
FORMULA real *gram_of(const Pass *pass) {
  return pass->muon + 1;
}
FORMULA real *polynomial_of(const Op *op, const Pass *pass) {
  return gram_of(pass) + shorter_side(op) * shorter_side(op);
}
FORMULA real *iterate_of(const Op *op, const Pass *pass, int step) {
  return polynomial_of(op, pass) + shorter_side(op) * shorter_side(op) +
         (size_t)(step % 2) * op->units * op->fan_in;
}

/* Where a layer's weight number `at` lies in X. */
FORMULA size_t wide_index(const Op *op, size_t at) {
  return op->units <= op->fan_in ? at : at % op->fan_in * op->units + at / op->fan_in;
}

FORMULA const real *directions_of(const Op *op, const Pass *pass) {
  return pass->state + 2 * pass->graph->parameter_count + op->weights;
}

static void normalize_directions(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_VECTOR
  for (int once = 0; once < 1; once++) {
    double squares = 0;
#pragma acc loop vector reduction(+ : squares)
    for (size_t at = 0; at < op->units * op->fan_in; at++)
      squares += (double)directions_of(op, pass)[at] * directions_of(op, pass)[at];
    *pass->muon = muon_normalizer((float)squares);
  }
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < op->units * op->fan_in; at++)
    iterate_of(op, pass, 0)[wide_index(op, at)] = directions_of(op, pass)[at] * *pass->muon;
}

static void newton_schulz_step(const Op *op, const Pass *pass, int step) {
#pragma acc parallel loop BY_VECTOR
  for (size_t at = 0; at < shorter_side(op) * shorter_side(op); at++) {
    const size_t i = at / shorter_side(op), j = at % shorter_side(op), depth = longer_side(op);
    const real *x = iterate_of(op, pass, step);
    real sum = 0;
#pragma acc loop vector reduction(+ : sum)
    for (size_t k = 0; k < depth; k++)
      sum += x[i * depth + k] * x[j * depth + k];
    gram_of(pass)[at] = sum;
  }
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < shorter_side(op) * shorter_side(op); at++) {
    const size_t side = shorter_side(op), i = at / side, j = at % side;
    const real *gram = gram_of(pass);
    real sum = 0;
    for (size_t k = 0; k < side; k++)
      sum += gram[i * side + k] * gram[k * side + j];
    polynomial_of(op, pass)[at] = newton_schulz_polynomial(i == j, (float)gram[at], (float)sum);
  }
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < op->units * op->fan_in; at++) {
    const size_t side = shorter_side(op), width = longer_side(op), i = at / width, j = at % width;
    const real *polynomial = polynomial_of(op, pass), *x = iterate_of(op, pass, step);
    real sum = 0;
    for (size_t k = 0; k < side; k++)
      sum += polynomial[i * side + k] * x[k * width + j];
    iterate_of(op, pass, step + 1)[at] = sum;
  }
}

static void muon(const Op *op, const Pass *pass) {
  normalize_directions(op, pass);
  for (int step = 0; step < NEWTON_SCHULZ_STEPS; step++)
    newton_schulz_step(op, pass, step);
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < op->units * op->fan_in; at++) {
    const MuonStep step =
        muon_step(pass->batch.params.muon_rate, pass->batch.member->hyperparameters.decoupled_decay,
                  (float)longer_side(op));
    const real orthogonal = iterate_of(op, pass, NEWTON_SCHULZ_STEPS)[wide_index(op, at)];
    real *weight = pass->state + op->weights + at;
    *weight = muon_update(step, (float)*weight, (float)orthogonal);
  }
}

#endif
