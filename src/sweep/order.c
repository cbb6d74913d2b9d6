/* The order of work, and from a member's number to all that describes it. */
#include "sweep/cohorts.h"

#include "train/settings.h"

#include <stdlib.h>

/* A cohort goes through this many configurations at a time, for each seed and in that for each
 * fold. Neighbours then take the same batches, and few candidates wait for their other folds. */
enum { BLOCK = 16 };

size_t mn_cohort_member(const Programme *programme, size_t cohort, size_t place) {
  const Mould *mould = &programme->moulds[cohort];
  const Space *space = &programme->space;
  size_t folds = mould->supply->fold_count, span = BLOCK * space->seeds * folds;
  size_t first = place / span * BLOCK, width = min_size(mould->configuration_count - first, BLOCK);
  size_t configuration = mould->configurations[first + place % span % width];
  size_t turn = place % span / width;
  return (configuration * space->seeds + turn / folds) * space->folds +
         mould->supply->folds[turn % folds];
}

size_t mn_member_at(const Programme *programme, size_t place_in_order) {
  if (mn_option_given(&programme->options, OPTION_ONLY))
    return mn_option_count(&programme->options, OPTION_ONLY);
  size_t low = 0, high = programme->cohort_count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    *(programme->cohorts[middle].first <= place_in_order ? &low : &high) = middle;
  }
  return mn_cohort_member(programme, low, place_in_order - programme->cohorts[low].first);
}

size_t mn_cohort_of(const Programme *programme, size_t member) {
  return programme->outline.cohort_count == 1 ? 0 : whole_cohort_of(programme, member);
}

size_t mn_fold_rows(const Programme *programme, size_t fold, int set) {
  const Fit *fit = &programme->store.stocks->fits[fold];
  if (set == SCORE_TEST)
    return fit->test ? fit->test->rows : 0;
  return set == SCORE_TRAIN ? fit->engine.member.training : fit->engine.member.held_out;
}

const char *mn_swept_name(const Programme *programme, size_t index) {
  return index < programme->space.axis_count ? programme->space.axes[index].name : NULL;
}

const char *mn_swept_value(const Programme *programme, size_t configuration, size_t index,
                           Phrase *room) {
  return mn_axis_value(&programme->space, &programme->space.axes[index], configuration, room);
}

uint64_t mn_member_seed(const Programme *programme, size_t member) {
  const Space *space = &programme->space;
  const Axis *axis = mn_space_axis(space, OPTION_SEED);
  MemberKey key = member_key(programme, member);
  uint64_t seed = mn_option_count(&space->base, OPTION_SEED) + key.seed;
  Phrase room;
  if (axis)
    mn_parse_count(mn_axis_value(space, axis, key.configuration, &room), &seed);
  return seed;
}

Status mn_member_describe(const Programme *programme, size_t member, Member *described) {
  const Job *job = &programme->moulds[whole_cohort_of(programme, member)].job;
  const Fit *fit = fit_of(programme, member);
  MemberKey key = member_key(programme, member);
  Configuration configuration;
  mn_configure(&programme->space, key.configuration, &configuration);
  *described = fit->engine.member;
  TRY(mn_read_settings(&configuration.options, &(Job){0}, described));
  described->seed += key.seed;
  described->stopping = mn_fit_stopping(fit, &configuration.options, job->batch);
  if (job->own_dropouts)
    described->optimizer.dropouts = variant_of(programme, member)->dropouts;
  return MINNOW_OK;
}

Status mn_member_blank(const Programme *programme, size_t member, minnow_model **model) {
  const Space *space = &programme->space;
  MemberKey key = member_key(programme, member);
  Configuration configuration;
  mn_configure(space, key.configuration, &configuration);
  mn_configure_count(&configuration, OPTION_SEED, mn_member_seed(programme, member));
  if (space->folds > 1)
    mn_configure_count(&configuration, OPTION_FOLD, key.fold);
  minnow_options_observe(&configuration.options, NULL, NULL); /* its notes have been told */
  *model = NULL;
  Status status = mn_configure_layers(space, key.configuration, &configuration);
  if (!status)
    status = mn_stock_model(&programme->store, variant_of(programme, member)->stock, key.fold,
                            &configuration.options, model);
  free(configuration.layers);
  if (status) {
    minnow_model_free(*model);
    *model = NULL;
    return status;
  }
  minnow_options_observe(&(*model)->options, programme->options.observer,
                         programme->options.context);
  return MINNOW_OK;
}

Status mn_member_model(const Programme *programme, size_t member, const Outcome *outcome,
                       const float *weights, minnow_model **model) {
  TRY(mn_member_blank(programme, member, model));
  memcpy((*model)->parameters, weights, (*model)->net.parameter_count * sizeof *weights);
  (*model)->epochs_done = outcome->kept_epoch + 1;
  return MINNOW_OK;
}

Status mn_cast(const Mould *mould, Cast *cast) {
  cast->job = mould->job;
  cast->job.walk = &cast->walk;
  TRY(mn_net_parse(&cast->net, mould->layers, mould->spec));
  return mn_walk_build(&cast->walk, &cast->net);
}

void mn_cast_release(Cast *cast) {
  mn_walk_release(&cast->walk);
  mn_net_release(&cast->net);
}
