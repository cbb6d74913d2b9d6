/* From a member's number to its seed, settings, model, cohort and place in the order of work. */
#include "sweep/wave.h"

#include "prepare/settings.h"

#include <stdlib.h>

uint64_t mn_member_seed(const SweepPlan *plan, size_t member) {
  const Space *space = &plan->space;
  const Axis *axis = mn_space_axis(space, OPTION_SEED);
  MemberKey key = member_key(plan, member);
  uint64_t seed = mn_option_count(&space->base, OPTION_SEED) + key.seed;
  Phrase room;
  if (axis)
    mn_parse_count(mn_axis_value(space, axis, key.configuration, &room), &seed);
  return seed;
}

Status mn_member_describe(const SweepPlan *plan, size_t member, Member *described) {
  const Job *job = &cohort_for(plan, member)->job;
  const Fold *fold = fold_of(plan, member);
  MemberKey key = member_key(plan, member);
  Configuration configuration;
  mn_configure(&plan->space, key.configuration, &configuration);
  *described = fold->problem.member;
  TRY(mn_read_settings(&configuration.options, &(Job){0}, described));
  described->seed += key.seed;
  described->stopping = mn_fold_stopping(fold, &configuration.options, job->batch);
  if (job->own_dropouts)
    described->hyperparameters.dropouts = variant_of(plan, member)->dropouts;
  return MINNOW_OK;
}

Status mn_member_blank(const SweepPlan *plan, size_t member, minnow_model **model) {
  const Space *space = &plan->space;
  MemberKey key = member_key(plan, member);
  Configuration configuration;
  mn_configure(space, key.configuration, &configuration);
  mn_configure_count(&configuration, OPTION_SEED, mn_member_seed(plan, member));
  if (space->folds > 1)
    mn_configure_count(&configuration, OPTION_FOLD, key.fold);
  minnow_options_observe(&configuration.options, NULL, NULL); /* its notes have been told */
  Status status = mn_configure_layers(space, key.configuration, &configuration);
  if (!status)
    status = mn_fold_model(plan, variant_of(plan, member)->fold_set, key.fold,
                           &configuration.options, model);
  free(configuration.layers);
  TRY(status);
  minnow_options_observe(&(*model)->options, plan->options.observer, plan->options.context);
  return MINNOW_OK;
}

Status mn_member_model(const SweepPlan *plan, size_t member, const Outcome *outcome,
                       const float *weights, minnow_model **model) {
  TRY(mn_member_blank(plan, member, model));
  memcpy((*model)->parameters, weights, (*model)->net.parameter_count * sizeof *weights);
  (*model)->epochs_done = outcome->kept_epoch + 1;
  return MINNOW_OK;
}

/* ---- The order of work ---- */

/* A cohort goes through this many configurations at a time, for each seed and in that for each
 * fold. Neighbours then take the same batches, and few candidates wait for their other folds. */
enum { BLOCK = 16 };

size_t mn_cohort_member(const SweepPlan *plan, size_t index, size_t place) {
  const Cohort *cohort = &plan->cohorts[index];
  const Space *space = &plan->space;
  size_t folds = cohort->dataset->fold_count, span = BLOCK * space->seeds * folds;
  size_t first = place / span * BLOCK, width = min_size(cohort->configuration_count - first, BLOCK);
  size_t configuration = cohort->configurations[first + place % span % width];
  size_t turn = place % span / width;
  return (configuration * space->seeds + turn / folds) * space->folds +
         cohort->dataset->folds[turn % folds];
}

size_t mn_member_at(const SweepPlan *plan, size_t place_in_order) {
  if (mn_option_given(&plan->options, OPTION_ONLY))
    return mn_option_count(&plan->options, OPTION_ONLY);
  size_t low = 0, high = plan->cohort_count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    *(plan->cohorts[middle].first <= place_in_order ? &low : &high) = middle;
  }
  return mn_cohort_member(plan, low, place_in_order - plan->cohorts[low].first);
}

size_t mn_fold_rows(const SweepPlan *plan, size_t index, int set) {
  const Fold *fold = &plan->fold_sets->folds[index];
  if (set == SCORE_TEST)
    return fold->test ? fold->test->rows : 0;
  return set == SCORE_TRAIN ? fold->problem.member.training : fold->problem.member.held_out;
}
