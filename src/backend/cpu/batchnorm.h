/* Batch normalisation (math/batchnorm.h), with its scale, shift and activation in one pass, and a
 * channel to a lane. The batch's sums are split-K sums over its rows, so the same at any number of
 * threads. Where each image is a split, its sums are taken in the chain that makes it (chain.h).
 * After the wait for those, every thread adds them up for itself. */
#ifndef MN_CPU_BATCHNORM_H
#define MN_CPU_BATCHNORM_H

#include "backend/cpu/epilogue.h"
#include "backend/cpu/update.h"

enum { RUN_PLACES = 16 }; /* taken together, for one vector of channels after another */

/* A batchnorm's part of a pass. Each array's last dimension is [width]: the padded channels. */
typedef struct {
  size_t width, places, splits;
  size_t count;     /* of a channel's numbers in the batch, if they give its statistics; else 0 */
  float *tensors;   /* [BATCHNORM_TENSORS] */
  float *moments;   /* [splits][mean, squares] */
  float *gradients; /* [splits][weight, bias] */
  float *standards; /* the thread's: [mean, scale, and the mean gradient of weight and bias] */
} Norm;

INLINE Norm norm_of(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t places = op->inputs / op->units, count = pass->batch.rows * places;
  return (Norm){.width = stage->panels.vectors * LANES,
                .places = places,
                .splits = stage->split_by_row ? pass->batch.rows : stage->gradient_splits,
                .count = op->by_batch && count > 1 ? count : 0,
                .tensors = pass->state + stage->weights,
                .moments = stage->moments,
                .gradients = stage->gradients,
                .standards = stage->standards + pass->worker.thread * standards_size(stage, LANES)};
}

INLINE Range own_splits(const Pass *pass, Norm norm) {
  return norm.splits == pass->batch.rows ? own_rows(pass) : worker_range(pass->worker, norm.splits);
}

INLINE Range split_rows(const Pass *pass, Norm norm, size_t split) {
  if (norm.splits == pass->batch.rows)
    return (Range){split, split + 1};
  return (Range){pass->batch.rows * split / norm.splits,
                 pass->batch.rows * (split + 1) / norm.splits};
}

INLINE float *tensor_at(Norm norm, int tensor, size_t channel) {
  return norm.tensors + (size_t)tensor * norm.width + channel;
}

/* The sum of a row's numbers less `centre`, or of their squares, for a vector of channels. */
INLINE real sum_places(const Op *op, const float *row, real centre, const bool squared) {
  real sums[ABREAST] = {0}; /* several chains hide the additions' latency */
  const size_t units = op->units, end = op->inputs;
  size_t at = 0;
  for (; at + ABREAST * units <= end; at += ABREAST * units) {
    UNROLL
    for (size_t i = 0; i < ABREAST; i++) {
      const real gap = load(row + at + i * units) - centre;
      sums[i] = squared ? real_fma(gap, gap, sums[i]) : sums[i] + gap;
    }
  }
  for (; at < end; at += units) {
    const real gap = load(row + at) - centre;
    *sums = squared ? real_fma(gap, gap, *sums) : *sums + gap;
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Goes row by row, so that the second pass over each finds it in the cache. */
static void find_moments(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  const Range mine = own_splits(pass, norm);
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

INLINE Standard standard_at(Norm norm, size_t channel) {
  return (Standard){load(norm.standards + channel), load(norm.standards + norm.width + channel)};
}

INLINE void track_moments(const Op *op, Norm norm, size_t channel, Moments moments) {
  float *mean = tensor_at(norm, BATCHNORM_MEAN, channel),
        *variance = tensor_at(norm, BATCHNORM_VARIANCE, channel);
  store(mean, moved_towards(load(mean), moments.mean, op->momentum));
  store(variance, moved_towards(load(variance), moments.squares / real_of((float)(norm.count - 1)),
                                op->momentum));
}

/* Finds the thread's means and scales, and moves the running statistics. */
static void begin_batchnorm(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  if (norm.count && !pass->space->stages[op->out].split_by_row)
    find_moments(op, pass);
  if (norm.count)
    mn_team_wait(pass->worker);
  for (size_t c = 0; c < op->units; c += LANES) {
    const Moments moments = norm.count ? batch_moments(pass, norm, c) : (Moments){0};
    const Standard standard =
        norm.count ? standard_of(moments.mean, moments.squares / real_of((float)norm.count))
                   : standard_of(load(tensor_at(norm, BATCHNORM_MEAN, c)),
                                 load(tensor_at(norm, BATCHNORM_VARIANCE, c)));
    store(norm.standards + c, standard.mean);
    store(norm.standards + norm.width + c, standard.scale);
    if (norm.count && !pass->worker.thread)
      track_moments(op, norm, c, moments);
  }
}

INLINE void normalize_row(const Op *op, Norm norm, const float *in, float *out,
                          const int activation) {
  const size_t units = op->units, inputs = op->inputs;
  for (size_t first = 0; first < inputs; first += RUN_PLACES * units)
    for (size_t c = 0; c < units; c += LANES) {
      const Standard standard = standard_at(norm, c);
      const real weight = load(norm.tensors + c), bias = load(tensor_at(norm, BATCHNORM_BIAS, c));
      for (size_t at = first + c; at < min_size(first + RUN_PLACES * units, inputs); at += units) {
        const real sum = real_fma(standardized(standard, load(in + at)), weight, bias);
        store_some(out + at, units - c, activate(activation, 0, sum).value);
      }
    }
}

static void batchnorm(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row);
    float *out = values_at(pass, op->out, row);
    if (pass->space->stages[op->out].derivatives == DERIVATIVES_RELU) {
      normalize_row(op, norm, in, out, ACTIVATION_RELU);
    } else {
      normalize_row(op, norm, in, out, ACTIVATION_IDENTITY);
      rows_epilogue(op, pass, (Range){row, row + 1});
    }
  }
}

/* Adds a row's terms to the weights' and the biases' gradients, sums[2][width]. */
static void add_row_gradients(const Op *op, Norm norm, const float *in, const float *deltas,
                              float *sums) {
  const size_t units = op->units, inputs = op->inputs;
  for (size_t first = 0; first < inputs; first += RUN_PLACES * units)
    for (size_t c = 0; c < units; c += LANES) {
      const Standard standard = standard_at(norm, c);
      real weight = real_of(0), bias = real_of(0);
      for (size_t at = first + c; at < min_size(first + RUN_PLACES * units, inputs); at += units) {
        weight = real_fma(load(deltas + at), standardized(standard, load(in + at)), weight);
        bias += load(deltas + at);
      }
      store(sums + c, load(sums + c) + weight);
      store(sums + norm.width + c, load(sums + norm.width + c) + bias);
    }
}

/* Whoever has the last split clears those that a short batch lacks, which the update adds too. */
static void batchnorm_gradient(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  const Range mine = own_splits(pass, norm);
  for (size_t split = mine.first; split < mine.end; split++) {
    const Range rows = split_rows(pass, norm, split);
    const size_t cleared =
        split + 1 == norm.splits ? pass->space->stages[op->out].gradient_splits - split : 1;
    float *sums = norm.gradients + 2 * split * norm.width;
    memset(sums, 0, cleared * 2 * norm.width * sizeof *sums);
    for (size_t row = rows.first; row < rows.end; row++)
      add_row_gradients(op, norm, values_at(pass, op->in, row), deltas_at(pass, op->out, row),
                        sums);
  }
}

/* Finds the thread's mean gradients. */
static void begin_batchnorm_backward(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  if (norm.count && pass->space->stages[op->out].split_by_row)
    mn_team_wait(pass->worker);
  for (size_t at = 0; at < 2 * norm.width; at += LANES)
    store(norm.standards + 2 * norm.width + at,
          norm.count ? column_sum(norm.gradients + at, 2 * norm.width, norm.splits) /
                           real_of((float)norm.count)
                     : real_of(0));
}

static void batchnorm_backward(const Op *op, const Pass *pass) {
  const Norm norm = norm_of(op, pass);
  const Derivatives derivatives = pass->space->stages[op->in].derivatives;
  const size_t units = op->units, inputs = op->inputs;
  const float *means = norm.standards + 2 * norm.width;
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row), *deltas = deltas_at(pass, op->out, row);
    float *result = deltas_at(pass, op->in, row);
    for (size_t first = 0; first < inputs; first += RUN_PLACES * units)
      for (size_t c = 0; c < units; c += LANES) {
        const Standard standard = standard_at(norm, c);
        const real weight = load(norm.tensors + c), mean_product = load(means + c),
                   mean_delta = load(means + norm.width + c);
        for (size_t at = first + c; at < min_size(first + RUN_PLACES * units, inputs); at += units)
          store_some(result + at, units - c,
                     chained(derivatives, in + at, result + at,
                             batchnorm_backward_of(standard, weight, load(in + at),
                                                   load(deltas + at), mean_product, mean_delta)));
      }
  }
}

#endif
