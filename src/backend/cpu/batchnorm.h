/* Batch normalisation (math/batchnorm.h), with its scale, shift and activation in one pass, and a
 * channel to a lane. The batch's sums are split-K sums over its rows, so the same at any number of
 * threads. A place's last vector spills into the next place, which is written later. */
#ifndef MN_CPU_BATCHNORM_H
#define MN_CPU_BATCHNORM_H

#include "backend/cpu/epilogue.h"
#include "backend/cpu/update.h"

/* A batchnorm's part of a pass. Each array has `width` floats for each of its things. */
typedef struct {
  size_t width, places, splits;
  size_t count;     /* of a channel's numbers in the batch, if they give its statistics; else 0 */
  float *tensors;   /* [BATCHNORM_TENSORS] */
  float *moments;   /* [splits][mean, squares] */
  float *gradients; /* [splits][weight, bias] */
} Norm;

INLINE Norm norm_of(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t places = op->inputs / op->units, count = pass->batch.rows * places;
  return (Norm){.width = stage->panels.vectors * LANES,
                .places = places,
                .splits = stage->gradient_splits,
                .count = op->by_batch && count > 1 ? count : 0,
                .tensors = pass->state + stage->weights,
                .moments = stage->moments,
                .gradients = stage->gradients};
}

INLINE Range split_rows(const Pass *pass, Norm norm, size_t split) {
  return (Range){pass->batch.rows * split / norm.splits,
                 pass->batch.rows * (split + 1) / norm.splits};
}

INLINE float *tensor_at(Norm norm, int tensor, size_t channel) {
  return norm.tensors + (size_t)tensor * norm.width + channel;
}

/* The sum of a row's numbers less `centre`, or of their squares, for a vector of channels. */
INLINE real sum_places(const Op *op, const float *row, real centre, const bool squared) {
  real sums[2] = {real_of(0), real_of(0)};
  for (size_t at = 0; at < op->inputs; at += op->units) {
    const real gap = load(row + at) - centre,
               sum = squared ? real_fma(gap, gap, *sums) : *sums + gap;
    sums[0] = sums[1], sums[1] = sum; /* two chains hide the additions' latency */
  }
  return sums[0] + sums[1];
}

/* Goes row by row, so that the second pass over each finds it in the cache. */
static void find_moments(const Op *op, const Pass *pass, Norm norm) {
  const Range mine = worker_range(pass->worker, norm.splits);
  const float places = (float)norm.places;
  for (size_t split = mine.first; split < mine.end; split++) {
    const Range rows = split_rows(pass, norm, split);
    float *stored = norm.moments + 2 * split * norm.width;
    memset(stored, 0, 2 * norm.width * sizeof *stored);
    for (size_t row = rows.first; row < rows.end; row++)
      for (size_t c = 0; c < op->units; c += LANES) {
        const float *values = values_at(pass, op->in, row) + c;
        const real mean = sum_places(op, values, real_of(0), false) / real_of(places);
        const Moments all =
            merge_moments((Moments){load(stored + c), load(stored + norm.width + c)},
                          (float)(row - rows.first) * places,
                          (Moments){mean, sum_places(op, values, mean, true)}, places);
        store(stored + c, all.mean);
        store(stored + norm.width + c, all.squares);
      }
  }
}

INLINE Moments batch_moments(const Pass *pass, Norm norm, size_t channel) {
  Moments all = {real_of(0), real_of(0)};
  for (size_t split = 0; split < norm.splits; split++) {
    const Range rows = split_rows(pass, norm, split);
    const float *stored = norm.moments + 2 * split * norm.width + channel;
    all = merge_moments(all, (float)(rows.first * norm.places),
                        (Moments){load(stored), load(stored + norm.width)},
                        (float)((rows.end - rows.first) * norm.places));
  }
  return all;
}

/* Fills the thread's scratch with [mean, scale][width], and returns it. */
static float *find_standards(const Op *op, const Pass *pass, Norm norm) {
  float *found = own_scratch(pass, pass->space->halos);
  for (size_t c = 0; c < op->units; c += LANES) {
    const Moments moments = norm.count ? batch_moments(pass, norm, c) : (Moments){0};
    const Standard standard =
        norm.count ? standard_of(moments.mean, moments.squares / real_of((float)norm.count))
                   : standard_of(load(tensor_at(norm, BATCHNORM_MEAN, c)),
                                 load(tensor_at(norm, BATCHNORM_VARIANCE, c)));
    store(found + c, standard.mean);
    store(found + norm.width + c, standard.scale);
  }
  return found;
}

INLINE Standard standard_at(const float *standards, Norm norm, size_t channel) {
  return (Standard){load(standards + channel), load(standards + norm.width + channel)};
}

static void track_moments(const Op *op, const Pass *pass, Norm norm) {
  for (size_t c = 0; c < op->units; c += LANES) {
    const Moments moments = batch_moments(pass, norm, c);
    float *mean = tensor_at(norm, BATCHNORM_MEAN, c),
          *variance = tensor_at(norm, BATCHNORM_VARIANCE, c);
    store(mean, moved_towards(load(mean), moments.mean, op->momentum));
    store(variance,
          moved_towards(load(variance), moments.squares / real_of((float)(norm.count - 1)),
                        op->momentum));
  }
}

static void batchnorm(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  if (norm.count) {
    find_moments(op, pass, norm);
    mn_team_wait(pass->worker);
  }
  if (norm.count && !pass->worker.thread)
    track_moments(op, pass, norm);
  const float *standards = find_standards(op, pass, norm);
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row);
    float *out = values_at(pass, op->out, row);
    for (size_t first = 0; first < op->inputs; first += op->units)
      for (size_t c = 0; c < op->units; c += LANES)
        store(out + first + c,
              real_fma(standardized(standard_at(standards, norm, c), load(in + first + c)),
                       load(norm.tensors + c), load(tensor_at(norm, BATCHNORM_BIAS, c))));
    rows_epilogue(op, pass, (Range){row, row + 1});
  }
}

static void batchnorm_gradient(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  const float *standards = find_standards(op, pass, norm);
  const Range mine = worker_range(pass->worker, norm.splits);
  for (size_t split = mine.first; split < mine.end; split++) {
    const Range rows = split_rows(pass, norm, split);
    float *stored = norm.gradients + 2 * split * norm.width;
    memset(stored, 0, 2 * norm.width * sizeof *stored);
    for (size_t row = rows.first; row < rows.end; row++)
      for (size_t c = 0; c < op->units; c += LANES) {
        const Standard standard = standard_at(standards, norm, c);
        const float *in = values_at(pass, op->in, row), *deltas = deltas_at(pass, op->out, row);
        real weight = real_of(0), bias = real_of(0);
        for (size_t at = c; at < op->inputs; at += op->units) {
          weight = real_fma(load(deltas + at), standardized(standard, load(in + at)), weight);
          bias += load(deltas + at);
        }
        store(stored + c, load(stored + c) + weight);
        store(stored + norm.width + c, load(stored + norm.width + c) + bias);
      }
  }
}

static void batchnorm_backward(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  float *standards = find_standards(op, pass, norm), *means = standards + 2 * norm.width;
  for (size_t at = 0; at < 2 * norm.width; at += LANES)
    store(means + at, norm.count ? column_sum(norm.gradients + at, 2 * norm.width, norm.splits) /
                                       real_of((float)norm.count)
                                 : real_of(0));
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row), *deltas = deltas_at(pass, op->out, row);
    float *result = deltas_at(pass, op->in, row);
    for (size_t first = 0; first < op->inputs; first += op->units)
      for (size_t c = 0, at = first; c < op->units; c += LANES, at += LANES) {
        const real gradient = batchnorm_backward_of(
            standard_at(standards, norm, c), load(norm.tensors + c), load(in + at),
            load(deltas + at), load(means + c), load(means + norm.width + c));
        store(result + at,
              load(result + at) * real_select(lanes_before(op->units, c), gradient, real_of(1)));
      }
  }
}

#endif
