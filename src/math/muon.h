/* Muon, as torch.optim.Muon has it with adjust_lr_fn="match_rms_adamw", but in float32.
 *
 * A hidden layer's update leaves its weights alone, and puts their Nesterov direction in the place
 * of the second moment (optimizers.h). A step then ends by orthogonalising each such matrix of
 * directions, [units][fan_in], and moving the weights along it. With X the matrix or its transpose,
 * whichever is wide, divided by its Frobenius norm, each Newton-Schulz step is
 *
 *   A = X X^T      the Gram matrix
 *   P = a I + b A + c A A
 *   X = P X */
#ifndef MN_MUON_H
#define MN_MUON_H

#include "math/step.h"

enum { NEWTON_SCHULZ_STEPS = 5 };

/* What normalises a matrix whose numbers' squares add up to `squares`. */
FORMULA float muon_normalizer(float squares) {
  const float norm = sqrtf(squares), least = 1e-7f;
  return 1 / (norm < least ? least : norm);
}

/* A number of P, from the same one of A and of A A. */
FORMULA float newton_schulz_polynomial(int on_diagonal, float gram, float gram_squared) {
  return (on_diagonal ? 3.4445f : 0) + (2.0315f * gram_squared - 4.7750f * gram);
}

typedef struct {
  float keep; /* of a weight, after decoupled decay */
  float rate; /* scaled, so that the step is about as large as AdamW's */
} MuonStep;

FORMULA MuonStep muon_step(float rate, float decoupled_decay, float longer_side) {
  const MuonStep step = {1 - rate * decoupled_decay, rate * 0.2f * sqrtf(longer_side)};
  return step;
}

FORMULA float muon_update(MuonStep step, float weight, float orthogonal) {
  return step.keep * weight - step.rate * orthogonal;
}

#endif
