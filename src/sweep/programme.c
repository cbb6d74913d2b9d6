/* Makes a programme: which rows it holds out, and what it ranks by. */
#include "sweep/cohorts.h"

#include "model/ensemble.h"
#include "train/create.h"
#include "train/leaks.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_TO_SPLIT = 10 }; /* rows */

/* Notes that differ only in their figures, as those of two folds do, hash alike. */
static Key hash_note(const Programme *programme, const minnow_event *note) {
  Key hash = note->topic && programme->store.at_test;
  bool quoted = false;
  for (const char *at = note->topic ? note->topic : note->message; *at; at++)
    if ((quoted ^= *at == '"') || !isdigit((unsigned char)*at))
      hash = random_bits(hash, (unsigned char)*at);
  return hash;
}

static int tell_once(const minnow_event *note, void *context) {
  Programme *programme = context;
  Key hash = hash_note(programme, note);
  for (size_t i = 0; i < programme->note_count; i++)
    if (programme->notes[i] == hash)
      return 0;
  if (programme->note_count < COUNT(programme->notes))
    programme->notes[programme->note_count++] = hash;
  mn_emit(&programme->options, note);
  return 0;
}

static Status too_few_rows(const minnow_data *data) {
  return FAIL(
      MINNOW_BAD_USAGE,
      "%s has too few rows%s to hold any out; rank by the training loss with --validation 0",
      mn_data_name(data), data->rows < FEWEST_TO_SPLIT ? "" : " of each class");
}

static Status set_share(minnow_options *options, double share) {
  Phrase text = mn_exact_real_text(share);
  return *text.text ? mn_option_set(options, OPTION_VALIDATION, text.text)
                    : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

/* Writes the split into every member's options, whatever its own seed and epochs, and tries it. */
static Status settle_split(Space *space, const minnow_data *data) {
  minnow_options *base = &space->base;
  if (!target_columns(data))
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels or targets to train on", mn_data_name(data));
  Holdout holdout;
  if (data->validation_rows) {
    Status status = mn_hold_out(base, data, &holdout);
    free(holdout.rows);
    return status;
  }
  if (space->folds == 1 && !mn_option_given(base, OPTION_VALIDATION))
    TRY(data->rows < FEWEST_TO_SPLIT ? too_few_rows(data)
                                     : set_share(base, mn_ranking_share(data->rows)));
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

static bool scale_targets_alike(const Engine *one, const Engine *other) {
  bool alike = true;
  for (size_t i = 0; one->target_factors && i < 2 * one->graph.outputs; i++)
    alike &= one->target_factors[i] == other->target_factors[i];
  return alike;
}

/* A classifier's losses measure the same thing if they are of one kind. */
static int loss_kind(const minnow_model *model) {
  const Net *net = &model->net;
  if (net->loss == LOSS_BINARY_CROSS_ENTROPY && model->classes.count == 2)
    return LOSS_CROSS_ENTROPY;
  return net->loss == LOSS_MSE_OF_SOFTMAX ? LOSS_MSE : net->loss;
}

/* Before any training: that two nets can be ranked, and averaged if "top" may ask for it. */
static Status check_rivals(const Programme *programme, const minnow_model *model,
                           const minnow_model *other) {
  if (model->classes.count ? !other->classes.count
                           : other->classes.count || other->net.outputs != model->net.outputs)
    return FAIL(MINNOW_BAD_USAGE, "the models of --init were made for different tasks, so they "
                                  "cannot be ranked; run a sweep for each");
  if (model->classes.count && loss_kind(model) != loss_kind(other))
    return FAIL(MINNOW_BAD_USAGE,
                "the configurations have different losses, %s and %s, so they cannot be ranked; "
                "give --loss, or run a sweep for each",
                mn_option_text(&model->options, OPTION_LOSS),
                mn_option_text(&other->options, OPTION_LOSS));
  const char *misfit = mn_ensemble_misfit(other, model);
  if (misfit && mn_option_count(&programme->options, OPTION_TOP) > 1)
    return FAIL(MINNOW_BAD_USAGE,
                "the configurations differ in their %s, so --top cannot average them; leave it "
                "out, or run a sweep for each",
                misfit);
  return MINNOW_OK;
}

static Status choose_measure(Programme *programme) {
  const Fit *first = programme->store.stocks->fits;
  const minnow_model *model = first->model;
  bool weigh_alike = true, comparable = true;
  for (const Stock *stock = programme->store.stocks->next; stock; stock = stock->next) {
    const minnow_model *other = stock->fits->model;
    TRY(check_rivals(programme, model, other));
    weigh_alike &= mn_options_agree(&model->options, &other->options, OPTION_CLASS_WEIGHT);
    comparable &=
        model->classes.count || (mn_options_agree(&model->options, &other->options, OPTION_LOSS) &&
                                 scale_targets_alike(&first->engine, &stock->fits->engine));
  }
  bool weighted = weigh_alike && first->engine.sets->weights;
  programme->ranking = !comparable ? BY_RMSE : weighted ? BY_WEIGHTED_LOSS : BY_LOSS;
  snprintf(programme->measure.text, sizeof programme->measure.text, "%s%s %s",
           programme->ranking == BY_WEIGHTED_LOSS ? "weighted " : "",
           first->engine.member.held_out ? "validation" : "training", comparable ? "loss" : "RMSE");
  if (!weigh_alike)
    mn_note(&programme->options, "the configurations weigh the classes differently, so they are "
                                 "ranked by a loss in which every row counts the same");
  if (!comparable)
    mn_note(&programme->options,
            "the configurations scale their targets differently, so their losses cannot be "
            "compared; they are ranked by the RMSE in the targets' own units");
  return MINNOW_OK;
}

static Keeping keeping_asked(const minnow_options *options) {
  Keeping keeping = {.top = mn_option_count(options, OPTION_TOP)};
  if (mn_option_flag(options, OPTION_CURVES))
    keeping.curves = (Curves){true, (uint32_t)mn_option_count(options, OPTION_EVAL_EVERY)};
  return keeping;
}

static Status draw_outline(Programme *programme) {
  Outline *outline = &programme->outline;
  const Space *space = &programme->space;
  size_t first = mn_member_at(programme, 0);
  *outline = (Outline){&programme->options,
                       space->configurations,
                       space->seeds,
                       space->folds,
                       .work = space->configurations * space->seeds * space->folds,
                       .cohorts = programme->cohorts,
                       .cohort_count = programme->cohort_count,
                       .measure = programme->measure.text,
                       .asked = keeping_asked(&programme->options)};
  if (mn_option_given(&programme->options, OPTION_ONLY)) {
    programme->alone = (Cohort){
        .count = 1,
        .parameter_count = programme->cohorts[whole_cohort_of(programme, first)].parameter_count};
    outline->cohorts = &programme->alone;
    outline->work = outline->cohort_count = 1;
  }
  for (int set = 0; set < SCORE_COUNT; set++)
    outline->rows[set] = mn_fold_rows(programme, 0, set);
  TRY(mn_member_blank(programme, first, &programme->first_model));
  outline->first_model = programme->first_model;
  return mn_model_start_weights(
      programme->first_model,
      &(Origin){.file = mn_option_init_file(&programme->first_model->options)});
}

Status mn_programme_make(const minnow_options *options, const minnow_data *data,
                         const minnow_data *test, Programme **made) {
  TRY(ALLOCATE(*made, 1));
  Programme *programme = *made;
  Space *space = &programme->space;
  TRY(mn_options_copy(&programme->options, options));
  TRY(mn_space_read(space, &programme->options, MAX_MEMBERS));
  size_t members = space->configurations * space->seeds * space->folds;
  if (mn_option_count(options, OPTION_ONLY) >= members)
    return FAIL(MINNOW_BAD_USAGE, "there is no member %s for --only: the ids run from 0 to %zu",
                mn_option_text(options, OPTION_ONLY), members - 1);
  minnow_options_observe(&space->base, tell_once, programme);
  TRY(settle_split(space, data));
  programme->store = (Store){data, test, .folds = space->folds};
  TRY(mn_cohorts_sort(programme));
  TRY(choose_measure(programme));
  TRY(mn_note_leaks(programme->store.stocks->fits->model, data));
  return draw_outline(programme);
}

void mn_programme_free(Programme *programme) {
  if (!programme)
    return;
  minnow_model_free(programme->first_model);
  for (size_t i = 0; i < programme->cohort_count; i++)
    free(programme->moulds[i].layers);
  free(programme->moulds);
  free(programme->cohorts);
  free(programme->sorted);
  free(programme->links);
  free(programme->variants);
  free(programme->variant_of);
  json_decref(programme->settled);
  mn_store_release(&programme->store);
  mn_space_release(&programme->space);
  mn_options_release(&programme->options);
  free(programme);
}

const Outline *mn_programme_outline(const Programme *programme) {
  return &programme->outline;
}
