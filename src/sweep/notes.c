/* Says where a sweep's model may be poorer than its leaderboard suggests. It changes no result. */
#include "predict/predict.h"
#include "sweep/sweep.h"

static bool learnt_nothing(const Results *results, size_t slot) {
  const SweepPlan *plan = results->plan;
  const Outcome *outcome = &results->outcomes[slot];
  size_t member = results->first_member + slot;
  const Fold *fold = fold_of(plan, member);
  const Dataset *data = cohort_for(plan, member)->job.training;
  minnow_score score =
      mn_recorded_score(&outcome->scores, SCORE_TRAIN, fold->problem.member.training);
  bool better;
  return outcome->epochs && !mn_beats_baseline(&fold->problem, data, &score, &better) && !better;
}

static void note_baseline(Results *results) {
  size_t first = mn_results_ranked(results, 0)->first, count = 0;
  for (size_t fold = 0; fold < results->folds; fold++)
    count += learnt_nothing(results, first + fold);
  if (count)
    mn_note(&results->plan->options,
            "the best candidate is no better than a guess%s: it may need more --epochs, its --lr "
            "may be far too high or too low, or the inputs may say little about the target",
            count < results->folds ? " on some of its folds" : "");
}

/* Warns if the model averages in candidates far worse than the best. A classifier's loss near 0 is
 * good whatever its ratio to another, and a loss of counts has no zero to take ratios from. */
static void note_straggler(Results *results, size_t top) {
  const double ratio = 10, least_gap = 0.1;
  const SweepPlan *plan = results->plan;
  if (loss_target(plan->first_model->net.loss) == TARGET_COUNT)
    return;
  double best = mn_results_ranked(results, 0)->mean;
  double most = fmax(ratio * best, plan->first_model->classes.count ? best + least_gap : 0);
  size_t good = 1;
  while (good < top && mn_results_ranked(results, good)->mean <= most)
    good++;
  if (good < top)
    mn_note(&plan->options,
            "the model averages in %zu candidate%s far worse than the best, with a %s of up to "
            "%.3g against %.3g; --top %zu leaves %s out",
            top - good, plural(top - good), plan->measure,
            mn_results_ranked(results, top - 1)->mean, best, good, top - good > 1 ? "them" : "it");
}

static bool are_twins(const Results *results, size_t one, size_t other) {
  for (size_t fold = 0; fold < results->folds; fold++)
    for (int set = SCORE_TRAIN; set <= SCORE_VALIDATION; set++) /* NaN if there is none */
      if (islessgreater(results->outcomes[one + fold].scores.sets[set].loss,
                        results->outcomes[other + fold].scores.sets[set].loss))
        return false;
  return mn_member_seed(results->plan, one) == mn_member_seed(results->plan, other);
}

/* Warns if two of the top candidates seem to be the same net. Such twins tie, so only ties are
 * searched, and no more than `reach` of them. */
static void note_twins(Results *results, size_t top) {
  const size_t reach = 100;
  for (size_t rank = 1; rank < top; rank++) {
    const Candidate *later = mn_results_ranked(results, rank);
    for (size_t back = 1; back <= min_size(rank, reach); back++) {
      const Candidate *earlier = mn_results_ranked(results, rank - back);
      if (earlier->mean != later->mean)
        break;
      if (!are_twins(results, earlier->first, later->first))
        continue;
      mn_note(&results->plan->options,
              "%s %zu and %zu have the same seed and figures, so the model seems to hold the same "
              "net more than once; for nets that differ, try other values or --seeds",
              results->folds > 1 ? "candidates" : "members", earlier->first / results->folds,
              later->first / results->folds);
      return;
    }
  }
}

/* Warns of classes that the best candidate's first fold never predicts. */
static void note_unpredicted(Results *results) {
  const SweepPlan *plan = results->plan;
  size_t slot = mn_results_ranked(results, 0)->first;
  const Outcome *outcome = &results->outcomes[slot];
  const Record *scores = &outcome->scores;
  const float *weights = results->weights[slot];
  minnow_model *model = NULL;
  if (weights && outcome->epochs && plan->first_model->classes.count &&
      !mn_member_model(plan, results->first_member + slot, outcome, weights, &model))
    mn_note_unpredicted(
        model, &plan->options, "auto", plan->data,
        fmaxf(scores->sets[SCORE_TRAIN].error, scores->sets[SCORE_VALIDATION].error));
  minnow_model_free(model);
}

void mn_note_weaknesses(Results *results) {
  size_t top = model_top(results);
  note_baseline(results);
  note_unpredicted(results);
  if (results->plan->searches)
    return;
  note_straggler(results, top);
  note_twins(results, top);
}
