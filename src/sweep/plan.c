/* Makes a sweep's plan: which rows it holds out, and what it ranks by. */
#include "sweep/search.h"

#include "model/ensemble.h"
#include "prepare/create.h"
#include "prepare/preset.h"
#include "prepare/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_TO_SPLIT = 10 }; /* rows */

/* Notes that differ only in their figures, as those of two folds do, hash alike. */
static Key hash_note(const SweepPlan *plan, const minnow_event *note) {
  Key hash = note->topic && plan->at_test;
  bool quoted = false;
  for (const char *at = note->topic ? note->topic : note->message; *at; at++)
    if ((quoted ^= *at == '"') || !isdigit((unsigned char)*at))
      hash = random_bits(hash, (unsigned char)*at);
  return hash;
}

static int tell_once(const minnow_event *note, void *context) {
  SweepPlan *plan = context;
  Key hash = hash_note(plan, note);
  for (size_t i = 0; i < plan->note_count; i++)
    if (plan->notes[i] == hash)
      return 0;
  if (plan->note_count < COUNT(plan->notes))
    plan->notes[plan->note_count++] = hash;
  mn_emit(&plan->options, note);
  return 0;
}

static Status too_few_rows(const minnow_data *data) {
  return FAIL(
      MINNOW_BAD_USAGE,
      "%s has too few rows%s to hold any out; rank by the training loss with --validation 0",
      mn_data_name(data), data->rows < FEWEST_TO_SPLIT ? "" : " of each class");
}

static Status set_validation(minnow_options *options, double fraction) {
  Phrase text = mn_exact_real_text(fraction);
  return *text.text ? mn_option_set(options, OPTION_VALIDATION, text.text)
                    : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

/* Writes the split into every member's options, whatever its own seed and epochs, and tries it. */
static Status settle_split(Space *space, const minnow_data *data) {
  minnow_options *base = &space->base;
  if (!has_targets(base, data))
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels or targets to train on", mn_data_name(data));
  Holdout holdout;
  if (data->validation_rows) {
    Status status = mn_hold_out(base, data, &holdout);
    free(holdout.rows);
    return status;
  }
  if (space->folds == 1 && !mn_option_given(base, OPTION_VALIDATION))
    TRY(data->rows < FEWEST_TO_SPLIT ? too_few_rows(data)
                                     : set_validation(base, mn_ranking_fraction(base, data)));
  if (space->folds == 1 && mn_option_real(base, OPTION_VALIDATION) == 0)
    return MINNOW_OK;
  TRY(mn_option_set(base, OPTION_SPLIT_SEED, mn_option_text(base, split_seed_option(base))));
  if (space->folds > 1)
    TRY(mn_option_set(base, OPTION_FOLD, "0"));
  Status status = mn_hold_out(base, data, &holdout);
  free(holdout.rows);
  bool by_rows = !data->groups && !goes_by_time(base, data) && !mn_option_given(base, OPTION_GROUP);
  return status == MINNOW_BAD_USAGE && space->folds == 1 && by_rows ? too_few_rows(data) : status;
}

/* Swept layers or starting weights count as given, so all members have one preset. */
static Status settle_preset(Space *space, const minnow_data *data) {
  const Axis *init = mn_space_axis(space, OPTION_INIT);
  bool own_nets = mn_space_axis(space, OPTION_LAYERS);
  for (size_t i = 0; init && i < init->values.count; i++)
    own_nets |= !mn_option_is_word(OPTION_INIT, init->values.names[i]);
  if (own_nets && init && !mn_option_given(&space->base, OPTION_PRESET))
    TRY(mn_option_set(&space->base, OPTION_PRESET, "none"));
  return own_nets && !has_preset(&space->base) ? MINNOW_OK : mn_preset_settle(&space->base, data);
}

static bool scale_targets_alike(const Problem *one, const Problem *other) {
  bool alike = true;
  for (size_t i = 0; one->target_factors && i < 2 * one->graph.outputs; i++)
    alike &= one->target_factors[i] == other->target_factors[i];
  return alike;
}

/* Whether a classifier's loss is the negative log-likelihood of a row's class. */
static bool is_class_likelihood(const minnow_model *model) {
  return takes_labels(model->net.loss) ||
         (takes_probabilities(model->net.loss) && model->classes.count == 2);
}

static bool measure_alike(const minnow_model *one, const minnow_model *other) {
  return is_class_likelihood(one) ? is_class_likelihood(other)
                                  : !is_class_likelihood(other) && one->net.loss == other->net.loss;
}

/* Fails unless two nets can be ranked against each other, and averaged if "top" may ask for it. */
static Status check_comparable(const SweepPlan *plan, const minnow_model *model,
                               const minnow_model *other) {
  if (model->classes.count ? !other->classes.count
                           : other->classes.count || other->net.outputs != model->net.outputs)
    return FAIL(MINNOW_BAD_USAGE, "the models of --init were made for different tasks, so they "
                                  "cannot be ranked; run a sweep for each");
  if (model->classes.count && !measure_alike(model, other))
    return FAIL(MINNOW_BAD_USAGE,
                "the configurations have different losses, %s and %s, so they cannot be ranked; "
                "give --loss, or run a sweep for each",
                mn_option_text(&model->options, OPTION_LOSS),
                mn_option_text(&other->options, OPTION_LOSS));
  const char *misfit = mn_ensemble_misfit(other, model);
  if (misfit && mn_option_count(&plan->options, OPTION_TOP) > 1)
    return FAIL(MINNOW_BAD_USAGE,
                "the configurations differ in their %s, so --top cannot average them; leave it "
                "out, or run a sweep for each",
                misfit);
  return MINNOW_OK;
}

static Status choose_measure(SweepPlan *plan) {
  const Fold *first = plan->fold_sets->folds;
  const minnow_model *model = first->model;
  bool weigh_alike = true, comparable = true;
  for (const FoldSet *fold_set = plan->fold_sets->next; fold_set; fold_set = fold_set->next) {
    const minnow_model *other = fold_set->folds->model;
    TRY(check_comparable(plan, model, other));
    weigh_alike &= mn_options_agree(&model->options, &other->options, OPTION_CLASS_WEIGHT);
    comparable &=
        model->classes.count || (mn_options_agree(&model->options, &other->options, OPTION_LOSS) &&
                                 model->log_targets == other->log_targets &&
                                 scale_targets_alike(&first->problem, &fold_set->folds->problem));
    if (!comparable && (model->loss_arguments.quantiles || other->loss_arguments.quantiles))
      return FAIL(MINNOW_BAD_USAGE,
                  "the configurations scale their targets differently or have different losses, so "
                  "their quantiles cannot be ranked; run a sweep for each");
  }
  bool weighted = weigh_alike && first->problem.sets->weights;
  plan->ranking = !comparable ? BY_RMSE : weighted ? BY_WEIGHTED_LOSS : BY_LOSS;
  snprintf(plan->measure, sizeof plan->measure, "%s%s %s",
           plan->ranking == BY_WEIGHTED_LOSS ? "weighted " : "",
           first->problem.member.held_out ? "validation" : "training",
           comparable ? "loss" : "RMSE");
  if (!weigh_alike)
    mn_note(&plan->options, "the configurations weigh the classes differently, so they are "
                            "ranked by a loss in which every row counts the same");
  if (!comparable)
    mn_note(&plan->options,
            "the configurations scale their targets differently, so their losses cannot be "
            "compared; they are ranked by the RMSE in the targets' own units");
  return MINNOW_OK;
}

/* Sets the work that this call is to do: every member, or the one that "only" names. */
static Status select_work(SweepPlan *plan) {
  bool only = mn_option_given(&plan->options, OPTION_ONLY);
  for (size_t i = 0; i < plan->cohort_count; i++) {
    Cohort *cohort = &plan->cohorts[i];
    cohort->first = plan->work;
    plan->work += cohort->work =
        only ? i == member_cohort(plan, mn_member_at(plan, 0)) : cohort->count;
  }
  plan->asked.top = mn_option_count(&plan->options, OPTION_TOP);
  if ((plan->asked.curves = mn_option_flag(&plan->options, OPTION_CURVES)))
    plan->asked.eval_every = (uint32_t)mn_option_count(&plan->options, OPTION_EVAL_EVERY);
  TRY(mn_member_blank(plan, mn_member_at(plan, 0), &plan->first_model));
  return mn_model_start_weights(plan->first_model);
}

Status mn_plan_make(const minnow_options *options, const minnow_data *data, const minnow_data *test,
                    SweepPlan **made) {
  TRY(ALLOCATE(*made, 1));
  SweepPlan *plan = *made;
  Space *space = &plan->space;
  TRY(mn_options_copy(&plan->options, options));
  if ((plan->searches = mn_option_given(options, OPTION_SEARCH)))
    TRY(mn_search_configure(&plan->options, data));
  TRY(mn_space_read(space, &plan->options, MAX_MEMBERS));
  TRY(settle_preset(space, data));
  if (has_preset(&space->base)) { /* for the fingerprint */
    TRY(mn_option_set(&plan->options, OPTION_PRESET, mn_option_text(&space->base, OPTION_PRESET)));
    TRY(mn_preset_settle(&plan->options, data));
  }
  size_t members = space->configurations * space->seeds * space->folds;
  if (mn_option_count(options, OPTION_ONLY) >= members)
    return FAIL(MINNOW_BAD_USAGE, "there is no member %s for --only: the ids run from 0 to %zu",
                mn_option_text(options, OPTION_ONLY), members - 1);
  minnow_options_observe(&space->base, tell_once, plan);
  TRY(settle_split(space, data));
  plan->data = data;
  plan->test = test;
  TRY(mn_cohorts_group(plan));
  TRY(choose_measure(plan));
  TRY(mn_note_leaks(plan->fold_sets->folds->model, data));
  return select_work(plan);
}

void mn_plan_free(SweepPlan *plan) {
  if (!plan)
    return;
  minnow_model_free(plan->first_model);
  for (size_t i = 0; i < plan->cohort_count; i++)
    free(plan->cohorts[i].layers);
  free(plan->cohorts);
  free(plan->sorted);
  free(plan->links);
  free(plan->variants);
  free(plan->variant_of);
  json_decref(plan->settled);
  mn_folds_release(plan);
  mn_space_release(&plan->space);
  mn_options_release(&plan->options);
  free(plan);
}
