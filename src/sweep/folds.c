/* Fits each fold once for each kind of scaling, by the very code that fits a single net. */
#include "sweep/search.h"

#include "base/host.h"
#include "prepare/hash.h"
#include "prepare/settings.h"
#include "runner/score.h"
#include "train/train.h"

#include <stdlib.h>

static Origin origin_of(const SweepPlan *plan, const FoldSet *fold_set,
                        const minnow_options *options) {
  return (Origin){
      .data = plan->data, .file = mn_option_init_file(options), .parent = fold_set->parent};
}

/* Whether two folds can train on the same rows. Arrays are borrowed as they are, unless origins
 * must be subtracted. */
static bool share_rows(const Problem *one, const Problem *other, const minnow_data *data) {
  if (!one->member.rules && !other->member.rules)
    return one->graph.features == other->graph.features &&
           (data->cells || !one->origins == !other->origins);
  bool alike = one->member.rules && other->member.rules && !one->origins == !other->origins;
  const Schema *schema = &one->model->schema, *others = &other->model->schema;
  Variable twin = mn_next_variable(others, NULL);
  EACH_VARIABLE (variable, schema, alike && one->origins ? one->sets->features : 0) {
    alike &= is_text(variable) || one->origins[variable.feature] == other->origins[twin.feature];
    twin = mn_next_variable(others, &twin);
  }
  return alike;
}

static bool same_shape(const Net *one, const Net *other) {
  return gathered_width(one) == gathered_width(other) &&
         !memcmp(&one->encoded, &other->encoded, sizeof one->encoded);
}

/* The dataset that a fold joins, or a new one, which has an owner if its rows are there already. */
static SharedDataset *dataset_for(FoldSet *fold_set, const Problem *problem,
                                  const minnow_data *data) {
  SharedDataset *fresh = fold_set->datasets + fold_set->dataset_count;
  Problem *owner = NULL;
  for (SharedDataset *dataset = fold_set->datasets; dataset < fresh; dataset++)
    if (share_rows(dataset->owner, problem, data)) {
      owner = dataset->owner;
      if (same_shape(&fold_set->folds[*dataset->folds].model->net, &problem->model->net))
        return dataset;
    }
  fresh->owner = owner;
  fold_set->dataset_count++;
  return fresh;
}

static Status take_rows(const SweepPlan *plan, FoldSet *fold_set, size_t index) {
  const minnow_data *data = plan->data;
  Fold *fold = &fold_set->folds[index];
  Problem *problem = &fold->problem;
  Member *member = &problem->member;
  problem->codebook = data->cells && fold->model->schema.input_count ? &data->schema : NULL;
  TRY(mn_problem_centre(problem, data));
  TRY(mn_problem_centre_targets(problem, data));
  SharedDataset *dataset = dataset_for(fold_set, problem, data);
  fold->dataset = (size_t)(dataset - fold_set->datasets);
  if (!dataset->folds)
    TRY(ALLOCATE(dataset->folds, plan->space.folds - index));
  if (dataset->owner) {
    TRY(mn_problem_hold_out(problem, data));
  } else {
    dataset->owner = problem;
    TRY(mn_problem_add_set(problem, data, SET_TRAINING));
  }
  if (plan->searches)
    TRY(mn_search_set_judges_aside(fold, data));
  dataset->folds[dataset->fold_count++] = (uint32_t)index;
  dataset->most_training = max_size(dataset->most_training, member->training);
  const Dataset *set = dataset->owner->sets;
  mn_lift_floors(fold->model, set->targets, dataset->owner->target_origins, data);
  fold->on_levels[SCORE_TRAIN] = mn_on_levels(fold->model, set, member, ROWS_TRAINING);
  fold->on_levels[SCORE_VALIDATION] = mn_on_levels(fold->model, set, member, ROWS_HELD_OUT);
  if (dataset->owner == problem || !dataset->owner->encoded[0] || fold_set->parent || member->rules)
    return MINNOW_OK;
  return mn_dataset_add_versions(dataset, problem, data);
}

static size_t input_bytes(const Dataset *set) {
  return set->rows * set->features * element_size(set->element);
}

static bool same_inputs(const Dataset *one, const Dataset *other) {
  return one->inputs == other->inputs || (input_bytes(one) == input_bytes(other) &&
                                          !memcmp(one->inputs, other->inputs, input_bytes(one)));
}

static Status take_test(SweepPlan *plan, FoldSet *fold_set, Fold *fold) {
  Problem *problem = &fold->problem;
  size_t last = problem->set_count;
  plan->at_test = true;
  TRY(mn_problem_add_set(problem, plan->test, SET_SCORED));
  plan->at_test = false;
  fold->test = &problem->sets[last];
  fold->on_levels[SCORE_TEST] = mn_on_levels(fold->model, fold->test, &problem->member, ROWS_ALL);
  const Fold *twin = fold_set->folds;
  while (!same_inputs(twin->test, fold->test))
    twin++;
  if (twin < fold) {
    fold->test = twin->test;
    mn_problem_drop_last_set(problem);
  }
  return MINNOW_OK;
}

static Status fit_fold(SweepPlan *plan, FoldSet *fold_set, Configuration *configuration,
                       size_t index) {
  const Origin origin = origin_of(plan, fold_set, &configuration->options);
  Fold *fold = &fold_set->folds[index];
  if (plan->space.folds > 1)
    mn_configure_count(configuration, OPTION_FOLD, index);
  TRY(mn_model_fit(&configuration->options, &origin, &fold->model));
  TRY(mn_settle_class_order(fold->model, &origin));
  free(fold->model->parameters);
  fold->model->parameters = NULL;
  TRY(mn_problem_open(&fold->problem, fold->model));
  TRY(take_rows(plan, fold_set, index));
  return plan->test ? take_test(plan, fold_set, fold) : MINNOW_OK;
}

static Status fill(SweepPlan *plan, FoldSet *fold_set, Configuration *configuration) {
  double bytes =
      (double)plan->space.folds * (double)(sizeof(Fold) + plan->data->rows * sizeof(uint32_t));
  if (plan->space.folds > 1 && mn_host_fits(bytes, "a list of rows for each fold"))
    return FAIL(MINNOW_NO_MEMORY, "%s; use fewer --folds", minnow_error());
  TRY(ALLOCATE(fold_set->folds, plan->space.folds));
  TRY(ALLOCATE(fold_set->datasets, plan->space.folds));
  for (size_t index = 0; index < plan->space.folds; index++)
    TRY(fit_fold(plan, fold_set, configuration, index));
  for (size_t i = 0; i < fold_set->dataset_count; i++)
    TRY(mn_dataset_complete(&fold_set->datasets[i], plan->data));
  for (Fold *fold = fold_set->folds; fold < fold_set->folds + plan->space.folds; fold++)
    TRY(mn_measure_inliers(&fold->problem, fold_set->datasets[fold->dataset].owner->sets));
  return MINNOW_OK;
}

Status mn_fold_model(const SweepPlan *plan, const FoldSet *fold_set, size_t index,
                     const minnow_options *options, minnow_model **model) {
  const Origin origin = origin_of(plan, fold_set, options);
  return mn_model_fit_like(options, &origin, fold_set->folds[index].model, model);
}

EarlyStopping mn_fold_stopping(const Fold *fold, const minnow_options *options, size_t batch) {
  const Member *member = &fold->problem.member;
  return mn_stopping(options, divide_up(member->training, batch), member->held_out,
                     fold->model->net.loss, fold->problem.inlier_share);
}

static bool take_rows_alike(const SweepPlan *plan, const minnow_model *one,
                            const minnow_model *other) {
  ScalingKind kind = mn_scaling_kind(one, plan->data),
              other_kind = mn_scaling_kind(other, plan->data);
  EncodingKind encoding = mn_encoding_kind(&one->options),
               other_encoding = mn_encoding_kind(&other->options);
  return encoding.bins == other_encoding.bins && encoding.one_hot == other_encoding.one_hot &&
         encoding.indicators == other_encoding.indicators &&
         encoding.clips == other_encoding.clips && kind.pixels == other_kind.pixels &&
         kind.target_pixels == other_kind.target_pixels &&
         kind.input_groups == other_kind.input_groups && kind.by_column == other_kind.by_column &&
         kind.target_groups == other_kind.target_groups && kind.robust == other_kind.robust &&
         one->net.loss == other->net.loss && one->net.outputs == other->net.outputs &&
         mn_whiten_alike(one, other) &&
         mn_options_agree(&one->options, &other->options, OPTION_CLASS_WEIGHT);
}

/* Finds or makes a configuration's fold set. *draft, which starts as NULL and is to be freed, may
 * become its model of the first fold. */
static Status find_fold_set(SweepPlan *plan, Configuration *configuration,
                            const minnow_model *parent, const FoldSet **found,
                            minnow_model **draft) {
  FoldSet **fold_set = &plan->fold_sets;
  for (; (*found = *fold_set); fold_set = &(*fold_set)->next) {
    if ((*fold_set)->parent != parent)
      continue;
    if (!*draft)
      TRY(mn_fold_model(plan, *fold_set, 0, &configuration->options, draft));
    if (take_rows_alike(plan, *draft, (*fold_set)->folds->model))
      return MINNOW_OK;
  }
  TRY(ALLOCATE(*fold_set, 1));
  (*fold_set)->parent = parent;
  *found = *fold_set;
  return fill(plan, *fold_set, configuration);
}

static Status find_init_file(SweepPlan *plan, const char *file, InitFile **found) {
  InitFile **start = &plan->init_files;
  while (*start && strcmp((*start)->file, file) != 0)
    start = &(*start)->next;
  if (!*start) {
    TRY(ALLOCATE(*start, 1));
    (*start)->file = file;
    TRY(mn_origin_load(file, &(*start)->parent));
  }
  *found = *start;
  return MINNOW_OK;
}

/* Loads the starting weights, and checks them against the net of each dataset's width. */
static Status load_weights(const SweepPlan *plan, const FoldSet *fold_set,
                           const minnow_options *options, InitFile *start) {
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < fold_set->dataset_count; i++) {
    minnow_model *model = NULL;
    if (!(status = mn_fold_model(plan, fold_set, *fold_set->datasets[i].folds, options, &model)) &&
        !(status = mn_model_start_weights(model)) && !start->weights) {
      start->weights = model->parameters;
      start->count = model->net.parameter_count;
      model->parameters = NULL;
    }
    minnow_model_free(model);
  }
  return status;
}

Status mn_folds_find(SweepPlan *plan, Configuration *configuration, const FoldSet **fold_set,
                     const float **weights) {
  const char *file = mn_option_init_file(&configuration->options);
  InitFile *start = &(InitFile){0};
  if (file)
    TRY(find_init_file(plan, file, &start));
  minnow_model *draft = NULL;
  Status status = find_fold_set(plan, configuration, start->parent, fold_set, &draft);
  minnow_model_free(draft);
  if (!status && file)
    status = load_weights(plan, *fold_set, &configuration->options, start);
  *weights = start->weights;
  return status;
}

static Key hash_problem(Key hash, const Problem *problem) {
  const Member *member = &problem->member;
  size_t outputs = problem->graph.outputs;
  for (const Dataset *set = problem->sets; set < problem->sets + problem->set_count; set++) {
    hash = mn_hash_bytes(hash, set->inputs, input_bytes(set));
    hash = mn_hash_bytes(hash, set->labels, set->rows * sizeof *set->labels);
    hash = mn_hash_bytes(hash, set->targets, set->rows * outputs * sizeof *set->targets);
    hash = mn_hash_bytes(hash, set->weights, set->rows * sizeof *set->weights);
  }
  hash = random_bits(hash, mn_holdout_hash(&problem->holdout));
  hash = mn_hash_bytes(hash, &member->scale, sizeof member->scale);
  hash =
      mn_hash_bytes(hash, problem->input_factors, 2 * problem->model->net.features * sizeof(float));
  if (member->rules)
    hash = mn_hash_bytes(hash, member->rules, member->rule_floats * sizeof *member->rules);
  return mn_hash_bytes(hash, problem->target_factors, 2 * outputs * sizeof(float));
}

Key mn_folds_hash(const SweepPlan *plan) {
  Key hash = 0;
  for (const FoldSet *fold_set = plan->fold_sets; fold_set; fold_set = fold_set->next)
    for (size_t index = 0; index < plan->space.folds; index++)
      hash = hash_problem(hash, &fold_set->folds[index].problem);
  for (const InitFile *start = plan->init_files; start; start = start->next)
    hash = mn_hash_bytes(hash, start->weights, start->count * sizeof *start->weights);
  return hash;
}

double mn_folds_bytes(const SweepPlan *plan) {
  double bytes = 0;
  for (const FoldSet *fold_set = plan->fold_sets; fold_set; fold_set = fold_set->next)
    for (const Fold *fold = fold_set->folds; fold < fold_set->folds + plan->space.folds; fold++)
      for (size_t i = 0; i < fold->problem.set_count; i++)
        bytes += mn_dataset_bytes(&fold->problem.sets[i], fold->problem.graph.outputs);
  return bytes;
}

Status mn_folds_upload(SweepPlan *plan, const Device *device) {
  for (FoldSet *fold_set = plan->fold_sets; fold_set; fold_set = fold_set->next)
    for (size_t index = 0; index < plan->space.folds; index++)
      TRY(mn_problem_upload(&fold_set->folds[index].problem, device));
  return MINNOW_OK;
}

static void free_fold_set(FoldSet *fold_set, size_t folds) {
  for (size_t index = 0; fold_set->folds && index < folds; index++) {
    mn_problem_close(&fold_set->folds[index].problem);
    minnow_model_free(fold_set->folds[index].model);
    free(fold_set->folds[index].held_rows);
  }
  for (size_t i = 0; i < fold_set->dataset_count; i++) {
    SharedDataset *dataset = &fold_set->datasets[i];
    free(dataset->folds);
    free(dataset->originals);
    for (size_t column = 0; column < COUNT(dataset->extended); column++)
      free(dataset->extended[column]);
  }
  free(fold_set->folds);
  free(fold_set->datasets);
  free(fold_set);
}

void mn_folds_release(SweepPlan *plan) {
  for (FoldSet *fold_set; (fold_set = plan->fold_sets);) {
    plan->fold_sets = fold_set->next;
    free_fold_set(fold_set, plan->space.folds);
  }
  for (InitFile *start; (start = plan->init_files);) {
    plan->init_files = start->next;
    minnow_model_free(start->parent);
    free(start->weights);
    free(start);
  }
}
