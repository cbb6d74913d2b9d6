/* From a member's number to its seed, its settings and its model. */
#include "sweep/cohorts.h"

#include "train/settings.h"

#include <stdlib.h>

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
    described->hyperparameters.dropouts = variant_of(programme, member)->dropouts;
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
