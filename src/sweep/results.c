/* Keeps the results of finished members, and ranks their candidates. */
#include "sweep/search.h"

#include "base/host.h"

#include <stdlib.h>

/* A curve counts as one point if training may stop early, as its length is not known. */
double mn_outcome_bytes(const Results *results) {
  const minnow_options *options = &results->plan->options;
  size_t every = results->retention.eval_every, points = 1;
  if (!results->retention.curves)
    return sizeof(Outcome);
  if (every && !mn_option_given(options, OPTION_PATIENCE))
    points += mn_option_count(options, OPTION_EPOCHS) / every;
  return (double)(sizeof(Outcome) + points * sizeof(Point));
}

static Status check_room(const Results *results, const SweepPlan *plan) {
  double largest = 0, all = 0;
  for (const Cohort *cohort = plan->cohorts; cohort < plan->cohorts + plan->cohort_count;
       cohort++) {
    largest = fmax(largest, cohort->work ? (double)cohort->parameter_count : 0);
    all += (double)cohort->work * (double)cohort->parameter_count;
  }
  double kept = fmin(all, largest * (double)((results->top + 1) * results->folds));
  if (plan->searches)
    kept = largest *
           (double)(progress_arrays(&plan->cohorts->job) *
                    max_size(results->top, mn_search_survivors(plan, SIZE_MAX) * results->folds));
  double copies = mn_option_given(&plan->options, OPTION_CHECKPOINT) ? 2 : 1;
  double member = copies * mn_outcome_bytes(results) + 2 * sizeof(void *) +
                  (double)(sizeof(Candidate) + sizeof(uint32_t)) / (double)results->folds;
  if (!mn_host_fits((double)results->slots * member + 2 * kept * sizeof(float),
                    "keeping the results of the sweep"))
    return MINNOW_OK;
  return FAIL(MINNOW_NO_MEMORY, "%s; try fewer members%s%s", minnow_error(),
              results->top > 1 ? ", or a smaller --top" : "",
              results->retention.curves ? ", or a larger --eval-every" : "");
}

Status mn_results_open(Results *results, const SweepPlan *plan, Retention retention) {
  const minnow_options *options = &plan->options;
  size_t folds = mn_option_given(options, OPTION_ONLY) ? 1 : plan->space.folds;
  size_t slots = plan->work, candidates = slots / folds;
  *results = (Results){.plan = plan,
                       .retention = retention,
                       .first_member = mn_option_count(options, OPTION_ONLY),
                       .slots = slots,
                       .folds = folds,
                       .top = plan->searches ? candidates : min_size(retention.top, candidates)};
  TRY(check_room(results, plan));
  TRY(ALLOCATE(results->states, slots));
  TRY(ALLOCATE(results->outcomes, slots));
  TRY(ALLOCATE(results->weights, slots));
  if (retention.curves)
    TRY(ALLOCATE(results->curves, slots));
  if (plan->searches) {
    TRY(ALLOCATE(results->progress, slots));
    TRY(ALLOCATE(results->dropped, candidates));
  }
  TRY(ALLOCATE(results->folds_done, candidates));
  TRY(ALLOCATE(results->ranking, candidates));
  return ALLOCATE(results->leaders, results->top);
}

void mn_results_release(Results *results) {
  for (size_t slot = 0; results->finished && slot < results->slots; slot++) {
    free(results->weights[slot]);
    if (results->curves)
      free(results->curves[slot]);
  }
  for (size_t slot = 0; results->progress && slot < results->slots; slot++)
    free(results->progress[slot]);
  free((void *)results->progress);
  free(results->dropped);
  free(results->states);
  free(results->outcomes);
  free(results->weights);
  free(results->curves);
  free(results->folds_done);
  free(results->ranking);
  free(results->leaders);
  *results = (Results){0};
}

/* ---- Ranking ---- */

static bool beats(Candidate one, Candidate other) {
  if (one.mean < other.mean || one.mean > other.mean)
    return one.mean < other.mean;
  return !isnan(one.mean) == !isnan(other.mean) ? one.first < other.first : isnan(other.mean);
}

static int by_merit(const void *first, const void *second) {
  const Candidate *one = first, *other = second;
  return beats(*one, *other) ? -1 : one->first != other->first;
}

void mn_sort_candidates(Candidate *candidates, size_t count) {
  qsort(candidates, count, sizeof *candidates, by_merit);
}

const Candidate *mn_results_ranked(Results *results, size_t rank) {
  if (results->sorted < results->placed) {
    mn_sort_candidates(results->ranking, results->placed);
    results->sorted = results->placed;
  }
  return rank < results->placed ? &results->ranking[rank] : NULL;
}

static Candidate candidate_at(const Results *results, size_t first) {
  double sum = 0;
  for (size_t fold = 0; fold < results->folds; fold++)
    sum += results->outcomes[first + fold].ranked;
  return (Candidate){.mean = sum / (double)results->folds, .first = first};
}

static bool leads(const Results *results, Candidate entry) {
  return !isnan(entry.mean) &&
         (results->leading < results->top || !beats(results->leaders[0], entry));
}

static void drop_weights(Results *results, Candidate entry) {
  for (size_t slot = entry.first; slot < entry.first + results->folds; slot++) {
    free(results->weights[slot]);
    results->weights[slot] = NULL;
  }
}

static void add_leader(Results *results, Candidate entry) {
  Candidate *heap = results->leaders;
  size_t at = 0;
  if (results->leading < results->top) {
    for (at = results->leading++; at && beats(heap[(at - 1) / 2], entry); at = (at - 1) / 2)
      heap[at] = heap[(at - 1) / 2];
  } else {
    drop_weights(results, heap[0]);
    for (size_t child; (child = 2 * at + 1) < results->leading; at = child) {
      child += child + 1 < results->leading && beats(heap[child], heap[child + 1]);
      if (beats(heap[child], entry))
        break;
      heap[at] = heap[child];
    }
  }
  heap[at] = entry;
}

/* ---- Members ---- */

static void *copy_of(const void *items, size_t count, size_t size) {
  void *copy = mn_allocate(count, size);
  return copy ? memcpy(copy, items, count * size) : NULL;
}

static void end_pause(Results *results, size_t slot) {
  if (!results->progress)
    return;
  free(results->progress[slot]);
  results->progress[slot] = NULL;
}

Status mn_results_pause(Results *results, size_t member, const Outcome *outcome,
                        const Progress *progress) {
  Progress *copy = copy_of(progress, 1, progress_bytes(cohort_for(results->plan, member)));
  if (!copy)
    return MINNOW_NO_MEMORY;
  end_pause(results, member);
  results->progress[member] = copy;
  results->outcomes[member] = *outcome;
  return MINNOW_OK;
}

void mn_results_drop(Results *results, size_t candidate) {
  const size_t first = candidate * results->folds;
  for (size_t slot = first; slot < first + results->folds; slot++) {
    if (results->progress[slot]) {
      results->states[slot] = FINISHED;
      results->finished++;
    }
    results->skipped += results->states[slot] == UNFINISHED;
    end_pause(results, slot);
  }
  drop_weights(results, (Candidate){.first = first});
  results->dropped[candidate] = true;
  results->dropped_count++;
}

Status mn_results_add(Results *results, size_t member, int state, const Outcome *outcome,
                      const float *weights, const Point *points) {
  size_t slot = member - results->first_member, candidate = slot / results->folds;
  size_t point_count = results->curves ? (size_t)outcome->point_count : 0;
  bool dropped = results->dropped && results->dropped[candidate]; /* as a checkpoint says */
  bool last = !dropped && results->folds_done[candidate] + 1 == results->folds;
  results->outcomes[slot] = *outcome;
  results->outcomes[slot].point_count = (int32_t)point_count;
  Candidate entry = last ? candidate_at(results, candidate * results->folds) : (Candidate){0};
  bool wanted = !last || leads(results, entry);

  Point *curve = NULL;
  if (point_count && !(curve = copy_of(points, point_count, sizeof *points)))
    return MINNOW_NO_MEMORY;
  if (wanted && weights && !outcome->diverged &&
      !(results->weights[slot] =
            copy_of(weights, parameters_of(results->plan, member), sizeof *weights))) {
    free(curve);
    return MINNOW_NO_MEMORY;
  }
  if (curve)
    results->curves[slot] = curve;
  end_pause(results, slot);
  results->states[slot] = (uint8_t)state;
  results->folds_done[candidate]++;
  results->finished++;
  results->skipped -= dropped;
  results->diverged += (size_t)outcome->diverged;
  if (last) {
    results->ranking[results->placed++] = entry;
    wanted ? add_leader(results, entry) : drop_weights(results, entry);
  }
  return MINNOW_OK;
}

bool mn_results_whole(const Results *results) {
  for (size_t slot = 0; slot < results->slots; slot++)
    if (results->states[slot] != UNFINISHED && !results->outcomes[slot].diverged &&
        !(results->dropped && results->dropped[slot / results->folds]) && !results->weights[slot] &&
        results->folds_done[slot / results->folds] < results->folds)
      return false;
  for (size_t i = 0; i < results->leading; i++)
    for (size_t fold = 0; fold < results->folds; fold++)
      if (!results->weights[results->leaders[i].first + fold])
        return false;
  return true;
}
