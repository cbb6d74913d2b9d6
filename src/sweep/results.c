/* Keeps the results of finished members, and ranks their candidates. */
#include "sweep/results.h"

#include "base/host.h"

#include <stdlib.h>

/* Nobody knows how long a curve will be if training may stop early. */
double mn_outcome_bytes(const Results *results) {
  const minnow_options *options = mn_programme_outline(results->programme)->options;
  size_t every = results->keeping.curves.every, points = 1;
  if (!results->keeping.curves.kept)
    return sizeof(Outcome);
  if (every && !mn_option_given(options, OPTION_PATIENCE))
    points += mn_option_count(options, OPTION_EPOCHS) / every;
  return (double)(sizeof(Outcome) + points * sizeof(Point));
}

static Status check_room(const Results *results, const Outline *outline) {
  double largest = 0, all = 0;
  for (const Cohort *cohort = outline->cohorts; cohort < outline->cohorts + outline->cohort_count;
       cohort++) {
    largest = fmax(largest, (double)cohort->parameter_count);
    all += (double)cohort->count * (double)cohort->parameter_count;
  }
  double kept = fmin(all, largest * (double)((results->top + 1) * results->folds));
  double copies = mn_option_given(outline->options, OPTION_CHECKPOINT) ? 2 : 1;
  double member = copies * mn_outcome_bytes(results) + 2 * sizeof(void *) +
                  (double)(sizeof(Placing) + sizeof(uint32_t)) / (double)results->folds;
  if (!mn_host_fits((double)results->slots * member + 2 * kept * sizeof(float),
                    "keeping the results of the sweep"))
    return MINNOW_OK;
  return FAIL(MINNOW_NO_MEMORY, "%s; try fewer members%s%s", minnow_error(),
              results->top > 1 ? ", or a smaller --top" : "",
              results->keeping.curves.kept ? ", or a larger --eval-every" : "");
}

Status mn_results_open(Results *results, const Programme *programme, Keeping keeping) {
  const Outline *outline = mn_programme_outline(programme);
  const minnow_options *options = outline->options;
  size_t folds = mn_option_given(options, OPTION_ONLY) ? 1 : outline->folds;
  size_t slots = outline->work, candidates = slots / folds;
  *results = (Results){.programme = programme,
                       .keeping = keeping,
                       .first_member = mn_option_count(options, OPTION_ONLY),
                       .slots = slots,
                       .folds = folds,
                       .top = min_size(keeping.top, candidates)};
  TRY(check_room(results, outline));
  TRY(ALLOCATE(results->states, slots));
  TRY(ALLOCATE(results->outcomes, slots));
  TRY(ALLOCATE(results->weights, slots));
  if (keeping.curves.kept)
    TRY(ALLOCATE(results->curves, slots));
  TRY(ALLOCATE(results->folds_done, candidates));
  TRY(ALLOCATE(results->placings, candidates));
  return ALLOCATE(results->leaders, results->top);
}

void mn_results_release(Results *results) {
  for (size_t slot = 0; results->finished && slot < results->slots; slot++) {
    free(results->weights[slot]);
    if (results->curves)
      free(results->curves[slot]);
  }
  free(results->states);
  free(results->outcomes);
  free(results->weights);
  free(results->curves);
  free(results->folds_done);
  free(results->placings);
  free(results->leaders);
  *results = (Results){0};
}

/* ---- Ranking ---- */

static bool beats(Placing one, Placing other) {
  if (one.mean < other.mean || one.mean > other.mean)
    return one.mean < other.mean;
  return !isnan(one.mean) == !isnan(other.mean) ? one.first < other.first : isnan(other.mean);
}

static int by_merit(const void *first, const void *second) {
  const Placing *one = first, *other = second;
  return beats(*one, *other) ? -1 : one->first != other->first;
}

const Placing *mn_results_placing(Results *results, size_t rank) {
  if (results->sorted < results->placed) {
    qsort(results->placings, results->placed, sizeof(Placing), by_merit);
    results->sorted = results->placed;
  }
  return rank < results->placed ? &results->placings[rank] : NULL;
}

static Placing placing_of(const Results *results, size_t first) {
  double sum = 0;
  for (size_t fold = 0; fold < results->folds; fold++)
    sum += results->outcomes[first + fold].ranked;
  return (Placing){sum / (double)results->folds, first};
}

static bool leads(const Results *results, Placing placing) {
  return !isnan(placing.mean) &&
         (results->leading < results->top || !beats(results->leaders[0], placing));
}

static void drop_weights(Results *results, Placing placing) {
  for (size_t slot = placing.first; slot < placing.first + results->folds; slot++) {
    free(results->weights[slot]);
    results->weights[slot] = NULL;
  }
}

static void add_leader(Results *results, Placing placing) {
  Placing *heap = results->leaders;
  size_t at = 0;
  if (results->leading < results->top) {
    for (at = results->leading++; at && beats(heap[(at - 1) / 2], placing); at = (at - 1) / 2)
      heap[at] = heap[(at - 1) / 2];
  } else {
    drop_weights(results, heap[0]);
    for (size_t child; (child = 2 * at + 1) < results->leading; at = child) {
      child += child + 1 < results->leading && beats(heap[child], heap[child + 1]);
      if (beats(heap[child], placing))
        break;
      heap[at] = heap[child];
    }
  }
  heap[at] = placing;
}

/* ---- Members ---- */

static void *copy_of(const void *items, size_t count, size_t size) {
  void *copy = mn_allocate(count, size);
  return copy ? memcpy(copy, items, count * size) : NULL;
}

Status mn_results_add(Results *results, size_t member, int state, const Outcome *outcome,
                      const float *weights, const Point *points) {
  size_t slot = member - results->first_member, candidate = slot / results->folds;
  size_t point_count = results->curves ? (size_t)outcome->point_count : 0;
  bool last = results->folds_done[candidate] + 1 == results->folds;
  results->outcomes[slot] = *outcome;
  results->outcomes[slot].point_count = (int32_t)point_count;
  Placing placing = last ? placing_of(results, candidate * results->folds) : (Placing){0};
  bool wanted = !last || leads(results, placing);

  Point *curve = NULL;
  if (point_count && !(curve = copy_of(points, point_count, sizeof *points)))
    return MINNOW_NO_MEMORY;
  if (wanted && weights && !outcome->diverged &&
      !(results->weights[slot] =
            copy_of(weights, parameters_of(results->programme, member), sizeof *weights))) {
    free(curve);
    return MINNOW_NO_MEMORY;
  }
  if (curve)
    results->curves[slot] = curve;
  results->states[slot] = (uint8_t)state;
  results->folds_done[candidate]++;
  results->finished++;
  results->diverged += (size_t)outcome->diverged;
  if (last) {
    results->placings[results->placed++] = placing;
    wanted ? add_leader(results, placing) : drop_weights(results, placing);
  }
  return MINNOW_OK;
}

bool mn_results_whole(const Results *results) {
  for (size_t slot = 0; slot < results->slots; slot++)
    if (results->states[slot] != UNFINISHED && !results->outcomes[slot].diverged &&
        !results->weights[slot] && results->folds_done[slot / results->folds] < results->folds)
      return false;
  for (size_t i = 0; i < results->leading; i++)
    for (size_t fold = 0; fold < results->folds; fold++)
      if (!results->weights[results->leaders[i].first + fold])
        return false;
  return true;
}
