/* From a net's hyperparameters and its place in training, the numbers that hold for one step: the
 * learning-rate schedule, Adam's bias correction and the dropout key. */
#ifndef MN_STEP_H
#define MN_STEP_H

#include "math/random.h"

#if !defined(__CUDACC__) && !defined(__OPENCL_C_VERSION__)
#include <math.h>
#endif

#define ADAM_EPSILON 1e-8f
/* PyTorch's betas of 0.9 and 0.999, for an initialiser of Hyperparameters. */
#define DEFAULT_BETAS .one_minus_beta1 = 0.1f, .one_minus_beta2 = 0.001f

/* A net's own rates for its first few dropout layers, in place of their Epilogue's; 0 leaves that
 * as it is. So nets that differ only in their dropout can be one population. */
enum { OWN_DROPOUTS = 4 };
typedef struct {
  float rates[OWN_DROPOUTS];
} Dropouts;

/* Learning-rate schedules. The cosine moves once an epoch, and the last two at every step. */
enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_LINEAR, SCHEDULE_ONE_CYCLE };

typedef struct {
  float rate, momentum;
  float muon_rate;                        /* in place of `rate`, for the weights that Muon steps */
  float one_minus_beta1, one_minus_beta2; /* Adam's 1 - beta1 and 1 - beta2 */
  float decay;                            /* this much of a weight is added to its gradient */
  float decoupled_decay;                  /* or, for AdamW, is taken off it times the rate */
  float warmup; /* the fraction of the schedule's steps in which the rate rises */
  int schedule;
  unsigned schedule_epochs; /* that the schedule and the warmup span */
  Key first_epoch;          /* of the schedule, and of counting steps */
  Key steps_before;         /* that the moments had seen when that epoch began */
  Dropouts dropouts;
} Hyperparameters;

typedef struct {
  Key dropout_key;
  float rate; /* for Adam, with both moments' bias corrections in it */
  float muon_rate;
  float momentum, decay;
  float keep;    /* of a weight, after decoupled decay */
  float epsilon; /* with the second moment's bias correction in it */
  float one_minus_beta1, one_minus_beta2;
  Dropouts dropouts;
} StepParams;

FORMULA int rate_moves_each_step(Hyperparameters hyper) {
  return hyper.schedule > SCHEDULE_COSINE || hyper.warmup > 0;
}

/* Half a cosine that rises from `low` to 1, at `part` of its `whole`. It is written with a sine,
 * since (1 - cos a) / 2 would cancel near 0. */
FORMULA float half_cosine(float low, float part, float whole) {
  const float sine = sinf(1.57079633f * part / whole);
  return low + (1 - low) * (sine * sine);
}

/* What the schedule multiplies the learning rate by, at one of an epoch's `steps`. */
FORMULA float schedule_factor(Hyperparameters of, Key epoch, Key steps, Key step) {
  if (of.schedule == SCHEDULE_CONSTANT && !(of.warmup > 0))
    return 1;
  const Key epochs_done = epoch - of.first_epoch, done = epochs_done * steps + step;
  const float total = (float)(of.schedule_epochs * steps), warmup_steps = of.warmup * total;
  const float reached = (float)(done + 1), to_go = (float)(of.schedule_epochs * steps - done);
  const int warming = reached <= warmup_steps && warmup_steps > 1;
  const float ramp = warming ? reached / warmup_steps : 1, later_steps = total - warmup_steps;
  switch (of.schedule) {
  case SCHEDULE_CONSTANT:
    return ramp;
  case SCHEDULE_COSINE:
    return ramp *
           half_cosine(0, (float)(of.schedule_epochs - epochs_done), (float)of.schedule_epochs);
  case SCHEDULE_LINEAR:
    return to_go < later_steps ? to_go / later_steps : ramp;
  case SCHEDULE_ONE_CYCLE: /* PyTorch's OneCycleLR, with the warmup as its pct_start */
    return warming ? half_cosine(1 / 25.0f, reached - 1, warmup_steps - 1)
                   : half_cosine(1 / 25e4f, to_go - 1, later_steps);
  default:
    return NO_FORMULA;
  }
}

FORMULA float decay_factor(Hyperparameters hyper, float rate) {
  return 1 - rate * hyper.decoupled_decay;
}

/* How many steps the moments have seen when an epoch begins. `steps` is the number in one. */
FORMULA Key steps_seen(Hyperparameters hyper, Key epoch, Key steps) {
  return hyper.steps_before + (epoch - hyper.first_epoch) * steps;
}

/* Adam's bias correction, for its moments having begun at zero. */
typedef struct {
  float rate_factor; /* of the rate */
  float epsilon;
} Correction;

FORMULA Correction adam_correction(Hyperparameters hyper, Key seen) {
  const float count = (float)(seen + 1);
  const float second = sqrtf(-expm1f(count * log1pf(-hyper.one_minus_beta2)));
  const Correction correction = {second / -expm1f(count * log1pf(-hyper.one_minus_beta1)),
                                 ADAM_EPSILON * second};
  return correction;
}

FORMULA StepParams make_step_params(int optimizer, Hyperparameters hyper, Key seed, Key epoch,
                                    Key steps, Key step) {
  StepParams params;
  params.dropout_key = random_key(seed, RANDOM_DROPOUT, epoch, step);
  params.dropouts = hyper.dropouts;
  const float factor = schedule_factor(hyper, epoch, steps, step);
  params.rate = hyper.rate * factor;
  params.muon_rate = hyper.muon_rate * factor;
  params.momentum = hyper.momentum;
  params.one_minus_beta1 = hyper.one_minus_beta1;
  params.one_minus_beta2 = hyper.one_minus_beta2;
  params.decay = hyper.decay;
  params.keep = decay_factor(hyper, params.rate);
  params.epsilon = 0;
  if (optimizer_for(optimizer, 0) == OPTIMIZER_ADAM) {
    const Correction correction = adam_correction(hyper, steps_seen(hyper, epoch, steps) + step);
    params.rate *= correction.rate_factor;
    params.epsilon = correction.epsilon;
  }
  return params;
}

/* Inverted dropout: a value is dropped if 24 random bits are below `threshold`, and else multiplied
 * by `factor`, which keeps the mean as it was. */
typedef struct {
  unsigned threshold;
  float factor;
} DropoutThreshold;

FORMULA DropoutThreshold dropout_threshold(float dropout) {
  const DropoutThreshold result = {(unsigned)(dropout * 16777216), 1 / (1 - dropout)};
  return result;
}

FORMULA Epilogue with_own_dropout(Epilogue epilogue, Dropouts own) {
  float rate = 0;
  for (unsigned mask = 0; mask < OWN_DROPOUTS; mask++) /* a variable index would leave registers */
    rate += epilogue.mask == mask ? own.rates[mask] : 0;
  if (epilogue.dropout > 0 && rate > 0)
    epilogue.dropout = rate;
  return epilogue;
}

/* Whether a gradient of zero leaves a parameter as it is, so that a kernel may skip it. */
FORMULA int zero_is_no_step(int optimizer, StepParams params) {
  return optimizer == OPTIMIZER_SGD && params.decay == 0;
}

#endif
