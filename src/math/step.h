/* From a net's settings and its place in training, the few numbers that hold for one whole step. */
#ifndef MN_PACE_H
#define MN_PACE_H

#include "math/random.h"

#if !defined(__CUDACC__) && !defined(__OPENCL_C_VERSION__)
#include <math.h>
#endif

/* Adam's constants are PyTorch's: the moments keep 0.9 and 0.999 of themselves at each step. */
#define ADAM_FIRST_TAKES 0.1f
#define ADAM_SECOND_TAKES 0.001f
#define ADAM_EPSILON 1e-8f

/* A net's own shares for its first few dropout layers, in place of their Epilogue's; 0 leaves that
 * as it is. So nets that differ only in their dropout can be one population. */
enum { OWN_DROPOUTS = 4 };
typedef struct {
  float rates[OWN_DROPOUTS];
} Dropouts;

typedef struct {
  float rate, momentum;
  float decay;            /* this much of a weight is added to its gradient */
  float decoupled_decay;  /* or, for AdamW, is taken off it times the rate */
  unsigned cosine_epochs; /* over which the rate falls to zero; 0 for a constant one */
  Key first_epoch;        /* of the schedule, and of counting steps */
  Key steps_before;       /* that the moments had seen when that epoch began */
  Dropouts dropouts;
} Hyperparameters;

typedef struct {
  Key dropout_key;
  float rate; /* for Adam, with both moments' corrections in it */
  float momentum, decay;
  float keep;    /* of a weight, after decoupled decay */
  float epsilon; /* with the second moment's correction in it */
  Dropouts dropouts;
} StepParams;

/* How much of the rate the schedule leaves in an epoch. */
FORMULA float schedule_factor(Hyperparameters hyperparameters, Key epoch) {
  if (!hyperparameters.cosine_epochs)
    return 1;
  const float left = (float)(hyperparameters.cosine_epochs - (epoch - hyperparameters.first_epoch));
  const float root = sinf(1.57079633f * left / (float)hyperparameters.cosine_epochs);
  return root * root; /* (1 + cos a) / 2, in a form that stays exact near the end */
}

FORMULA float decay_factor(Hyperparameters hyperparameters, float rate) {
  return 1 - rate * hyperparameters.decoupled_decay;
}

/* How many steps the moments have seen when an epoch begins. `steps` is the number in one. */
FORMULA Key steps_seen(Hyperparameters hyperparameters, Key epoch, Key steps) {
  return hyperparameters.steps_before + (epoch - hyperparameters.first_epoch) * steps;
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

FORMULA StepParams make_step_params(int optimizer, Hyperparameters hyperparameters, Key seed,
                                    Key epoch, Key steps, Key step) {
  StepParams params;
  params.dropout_key = random_key(seed, RANDOM_DROPOUT, epoch, step);
  params.dropouts = hyperparameters.dropouts;
  params.rate = hyperparameters.rate * schedule_factor(hyperparameters, epoch);
  params.momentum = hyperparameters.momentum;
  params.decay = hyperparameters.decay;
  params.keep = decay_factor(hyperparameters, params.rate);
  params.epsilon = 0;
  if (optimizer == OPTIMIZER_ADAM) {
    const Correction correction = adam_correction(steps_seen(hyperparameters, epoch, steps) + step);
    params.rate *= correction.boost;
    params.epsilon = correction.epsilon;
  }
  return params;
}

/* A value is dropped if 24 random bits are below `threshold`, and else multiplied by `factor`,
 * which keeps the mean as it was. */
typedef struct {
  unsigned threshold;
  float factor;
} DropoutThreshold;

FORMULA DropoutThreshold dropout_threshold(float dropout) {
  const DropoutThreshold is = {(unsigned)(dropout * 16777216), 1 / (1 - dropout)};
  return is;
}

FORMULA Epilogue with_own_dropout(Epilogue epilogue, Dropouts own) {
  float share = 0;
  for (unsigned mask = 0; mask < OWN_DROPOUTS; mask++) /* a variable index would leave registers */
    share += epilogue.mask == mask ? own.rates[mask] : 0;
  if (epilogue.dropout > 0 && share > 0)
    epilogue.dropout = share;
  return epilogue;
}

/* Whether a gradient of zero leaves a parameter as it is, so that a kernel may skip it. */
FORMULA int zero_is_no_step(int optimizer, StepParams params) {
  return optimizer == OPTIMIZER_SGD && params.decay == 0;
}

#endif
