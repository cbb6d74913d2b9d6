/* From a net's settings and its place in training, the few numbers that hold for one whole step. */
#ifndef MN_PACE_H
#define MN_PACE_H

#include "formulas/random.h"

#if !defined(__CUDACC__) && !defined(__OPENCL_C_VERSION__)
#include <math.h>
#endif

/* Adam's constants are PyTorch's: the moments keep 0.9 and 0.999 of themselves at each step. */
#define ADAM_FIRST_TAKES 0.1f
#define ADAM_SECOND_TAKES 0.001f
#define ADAM_EPSILON 1e-8f

/* A net's own shares for its first few dropout layers, in place of their Finish's; 0 leaves that as
 * it is. So nets that differ only in their dropout can be one population. */
enum { OWN_DROPOUTS = 4 };
typedef struct {
  float shares[OWN_DROPOUTS];
} Dropouts;

typedef struct {
  float rate, momentum;
  float decay;            /* this much of a weight is added to its gradient */
  float decoupled_decay;  /* or, for AdamW, is taken off it times the rate */
  unsigned cosine_epochs; /* over which the rate falls to zero; 0 for a constant one */
  Key first_epoch;        /* of the schedule, and of counting steps */
  Key steps_before;       /* that the moments had seen when that epoch began */
  Dropouts dropouts;
} Optimizer;

typedef struct {
  Key dropout_key;
  float rate; /* for Adam, with both moments' corrections in it */
  float momentum, decay;
  float keep;    /* of a weight, after decoupled decay */
  float epsilon; /* with the second moment's correction in it */
  Dropouts dropouts;
} Pace;

/* How much of the rate the schedule leaves in an epoch. */
FORMULA float rate_share(Optimizer optimizer, Key epoch) {
  if (!optimizer.cosine_epochs)
    return 1;
  const float left = (float)(optimizer.cosine_epochs - (epoch - optimizer.first_epoch));
  const float root = sinf(1.57079633f * left / (float)optimizer.cosine_epochs);
  return root * root; /* (1 + cos a) / 2, in a form that stays exact near the end */
}

FORMULA float kept_share(Optimizer optimizer, float rate) {
  return 1 - rate * optimizer.decoupled_decay;
}

/* How many steps the moments have seen when an epoch begins. `steps` is the number in one. */
FORMULA Key steps_seen(Optimizer optimizer, Key epoch, Key steps) {
  return optimizer.steps_before + (epoch - optimizer.first_epoch) * steps;
}

/* For Adam's moments having begun at zero. */
typedef struct {
  float boost; /* of the rate */
  float epsilon;
} Correction;

FORMULA Correction adam_correction(Key seen) {
  const float count = (float)(seen + 1);
  const float second = sqrtf(-expm1f(count * log1pf(-ADAM_SECOND_TAKES)));
  const Correction is = {second / -expm1f(count * log1pf(-ADAM_FIRST_TAKES)),
                         ADAM_EPSILON * second};
  return is;
}

FORMULA Pace pace_of(int rule, Optimizer optimizer, Key seed, Key epoch, Key steps, Key step) {
  Pace pace;
  pace.dropout_key = random_key(seed, RANDOM_DROPOUT, epoch, step);
  pace.dropouts = optimizer.dropouts;
  pace.rate = optimizer.rate * rate_share(optimizer, epoch);
  pace.momentum = optimizer.momentum;
  pace.decay = optimizer.decay;
  pace.keep = kept_share(optimizer, pace.rate);
  pace.epsilon = 0;
  if (rule == RULE_ADAM) {
    const Correction correction = adam_correction(steps_seen(optimizer, epoch, steps) + step);
    pace.rate *= correction.boost;
    pace.epsilon = correction.epsilon;
  }
  return pace;
}

/* A value is dropped if 24 random bits are below `threshold`, and else multiplied by `factor`,
 * which keeps the mean as it was. */
typedef struct {
  unsigned threshold;
  float factor;
} Odds;

FORMULA Odds odds_of(float dropout) {
  const Odds is = {(unsigned)(dropout * 16777216), 1 / (1 - dropout)};
  return is;
}

FORMULA Finish with_own_dropout(Finish finish, Dropouts own) {
  float share = 0;
  for (unsigned mask = 0; mask < OWN_DROPOUTS; mask++) /* a variable index would leave registers */
    share += finish.mask == mask ? own.shares[mask] : 0;
  if (finish.dropout > 0 && share > 0)
    finish.dropout = share;
  return finish;
}

/* Whether a gradient of zero leaves a parameter as it is, so that a kernel may skip it. */
FORMULA int zero_is_no_step(int rule, Pace pace) {
  return rule == RULE_SGD && pace.decay == 0;
}

#endif
