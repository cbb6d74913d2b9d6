/* What becomes of a tile's last value: scores, or the first deltas. */
#ifndef MN_LANES_ENDINGS_H
#define MN_LANES_ENDINGS_H

#include "backend/cpu/lanes/seats.h"

/* The last value, as [outputs][count] vectors; vector `at` is of the seats at % PACK_VECTORS. Each
 * stage goes through all of those, so that one's latency hides behind the next. */
typedef struct {
  int loss;
  size_t outputs, count;
  real *values, *gates;
  const real *targets, *scaling;
  const Integers *labels;
} Last;

enum { TILE_VECTORS = TILE_ROWS * PACK_VECTORS };

INLINE Last last_of(const Pack *pack, size_t rows) {
  const Walk *walk = pack->job->walk;
  return (Last){walk->loss,
                walk->outputs,
                rows * PACK_VECTORS,
                *values_of(pack, walk->values - 1),
                *deltas_of(pack, walk->values - 1),
                (real *)pack->targets,
                (real *)pack->scaling + 2 * walk->features * PACK_VECTORS,
                (Integers *)pack->labels};
}

INLINE real target_shift(Last last, size_t output, size_t at) {
  return last.scaling[2 * output * PACK_VECTORS + at % PACK_VECTORS];
}

INLINE real target_gain(Last last, size_t output, size_t at) {
  return last.scaling[(2 * output + 1) * PACK_VECTORS + at % PACK_VECTORS];
}

/* The largest output of each, and the first that is so large. */
INLINE void find_tops(Last last, real *tops, Words *answers) {
  for (size_t at = 0; at < last.count; at++) {
    real top = last.values[at];
    Words answer = {0};
    for (uint32_t o = 1; o < last.outputs; o++) {
      real value = last.values[o * last.count + at];
      answer = select_words(value > top, (Words){0} + o, answer);
      top = real_select(value > top, value, top);
    }
    tops[at] = top;
    answers[at] = answer;
  }
}

/* Puts the softmax's terms in the place of the logits. */
INLINE void find_terms(Last last, const real *tops, real *totals) {
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++) {
      real *value = &last.values[o * last.count + at];
      *value = softmax_term(*value, tops[at]);
      totals[at] = o ? totals[at] + *value : *value;
    }
}

static void apply_softmax(const Last *given) {
  const Last last = *given;
  real tops[TILE_VECTORS], totals[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  find_terms(last, tops, totals);
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++)
      last.values[o * last.count + at] /= totals[at];
}

/* d loss / d output. */
INLINE real output_delta(const int loss, Last last, size_t o, size_t at, real share) {
  real output = last.values[o * last.count + at];
  if (loss == LOSS_CROSS_ENTROPY)
    return cross_entropy_back(
        output, real_select(last.labels[at] == (int32_t)o, real_of(1), real_of(0)), share);
  real target = scale_input(last.targets[o * last.count + at], target_shift(last, o, at),
                            target_gain(last, o, at));
  return output_loss_back(loss, output, target, share);
}

INLINE void loss_back_as(const int loss, Last last, const real *shares) {
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++)
      last.gates[o * last.count + at] *= output_delta(loss, last, o, at, shares[at]);
}

INLINE void loss_back_through_softmax(Last last, const real *shares) {
  for (size_t at = 0; at < last.count; at++) {
    real mean = real_of(0);
    for (size_t o = 0; o < last.outputs; o++)
      mean += last.values[o * last.count + at] * output_delta(LOSS_MSE, last, o, at, shares[at]);
    for (size_t o = 0; o < last.outputs; o++)
      last.gates[o * last.count + at] *= softmax_back(
          last.values[o * last.count + at], output_delta(LOSS_MSE, last, o, at, shares[at]), mean);
  }
}

static void loss_back(const Pack *pack, size_t rows) {
  const Last last = last_of(pack, rows);
  const real *shares = (real *)pack->shares;
  if (has_softmax(last.loss))
    apply_softmax(&last);
  if (last.loss == LOSS_CROSS_ENTROPY)
    loss_back_as(LOSS_CROSS_ENTROPY, last, shares);
  else if (last.loss == LOSS_BINARY_CROSS_ENTROPY)
    loss_back_as(LOSS_BINARY_CROSS_ENTROPY, last, shares);
  else if (last.loss == LOSS_MSE)
    loss_back_as(LOSS_MSE, last, shares);
  else
    loss_back_through_softmax(last, shares);
}

/* A Verdict for each lane. */
typedef struct {
  real loss, squares;
  Integers answer, label;
} Verdicts;

INLINE void add_doubles(double *sums, Integers which, real terms) {
  typedef double Doubles
      __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
  *(Doubles *)sums += __builtin_convertvector(real_select(which, terms, real_of(0)), Doubles);
}

INLINE void add_verdicts(const Pack *pack, Stretch tile, size_t at, Verdicts is, Scores *scores) {
  const size_t seat = at % PACK_VECTORS * LANES;
  const Integers there = has_row(tile, at / PACK_VECTORS, at % PACK_VECTORS),
                 known = there & (is.label >= 0);
  store_words(scores->known + seat, load_words(scores->known + seat) - (Words)known);
  store_words(scores->wrong + seat,
              load_words(scores->wrong + seat) - (Words)(there & (is.answer != is.label)));
  add_doubles(scores->loss + seat, known, is.loss);
  if (!tile.of->data->labels)
    add_doubles(scores->squares + seat, known, is.squares);
  if (!tile.of->data->weights)
    return;
  const real weight = real_select(known, ((real *)pack->weights)[at], real_of(0));
  const real loss = real_select(known, is.loss, real_of(0));
  add_doubles(scores->weight + seat, known, weight);
  for (size_t lane = 0; lane < LANES; lane++)
    scores->weighted_loss[seat + lane] += (double)weight[lane] * loss[lane];
}

static void score_labels(const Pack *pack, Stretch tile, Scores *scores) {
  const Last last = last_of(pack, tile.count);
  real tops[TILE_VECTORS], totals[TILE_VECTORS], rights[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  for (size_t at = 0; at < last.count; at++) {
    rights[at] = last.values[at];
    for (size_t o = 1; o < last.outputs; o++)
      rights[at] =
          real_select(last.labels[at] == (int32_t)o, last.values[o * last.count + at], rights[at]);
  }
  find_terms(last, tops, totals);
  for (size_t at = 0; at < last.count; at++)
    add_verdicts(pack, tile, at,
                 (Verdicts){cross_entropy(rights[at], tops[at], totals[at]), real_of(0),
                            (Integers)answers[at], last.labels[at]},
                 scores);
}

static void score_targets(const Pack *pack, Stretch tile, Scores *scores) {
  const Last last = last_of(pack, tile.count);
  real tops[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  if (has_softmax(last.loss))
    apply_softmax(&last);
  for (size_t at = 0; at < last.count; at++) {
    const size_t seat = at % PACK_VECTORS * LANES;
    Miss sum = {real_of(0), real_of(0), real_of(0)};
    for (size_t o = 0; o < last.outputs; o++) {
      Miss miss = output_miss(last.loss, last.values[o * last.count + at],
                              last.targets[o * last.count + at], target_shift(last, o, at),
                              target_gain(last, o, at), load(pack->middle + seat),
                              load(pack->miss_gain + seat));
      sum = (Miss){sum.loss + miss.loss, sum.square + miss.square, sum.wrong + miss.wrong};
    }
    Verdicts is = {sum.loss / (float)last.outputs, sum.square, -(sum.wrong > 0), {0}};
    if (tile.of->data->labels) {
      is.answer = last.outputs == 1 ? -(tops[at] > 0) : (Integers)answers[at];
      is.label = last.labels[at];
    }
    add_verdicts(pack, tile, at, is, scores);
  }
}

#endif
