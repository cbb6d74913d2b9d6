/* Encodes a model's rows as datasets, reads its training options, and starts a runner on them. */
#include "runner/problem.h"

#include "base/host.h"
#include "base/profile.h"
#include "math/scalar.h"
#include "prepare/create.h"
#include "prepare/settings.h"
#include "runner/score.h"

#include <stdlib.h>

static Status describe_inputs(Problem *problem, const minnow_model *model) {
  problem->model = model;
  problem->options = &model->options;
  problem->job = (Job){.graph = &problem->graph, .members = &problem->member, .member_count = 1};
  problem->member.parameters = model->parameters;
  return mn_member_scale_inputs(&problem->member, model, &problem->input_factors);
}

static Status open_net(Problem *problem, const minnow_model *model, const Net *net) {
  if (model->members)
    return FAIL(MINNOW_BAD_USAGE,
                "an ensemble cannot be trained or checked, as it is %zu nets; copy one of them "
                "with minnow_model_member and minnow_model_combine, and take that",
                model->member_count);
  TRY(describe_inputs(problem, model));
  TRY(mn_member_scale_targets(&problem->member, model, &problem->target_factors));
  problem->graph.log_targets = model->log_targets;
  return mn_graph_build(&problem->graph, net);
}

Status mn_problem_open(Problem *problem, const minnow_model *model) {
  return open_net(problem, model, &model->net);
}

Status mn_problem_open_folded(Problem *problem, const minnow_model *model) {
  FoldedNet *folded = &problem->folded;
  TRY(mn_fold_batchnorms(&model->net, model->parameters, folded));
  if (!folded->parameters)
    return mn_problem_open(problem, model);
  TRY(open_net(problem, model, &folded->net));
  problem->member.parameters = folded->parameters;
  return MINNOW_OK;
}

Status mn_problem_open_layer(Problem *problem, const minnow_model *model, size_t layer) {
  layer = (size_t)(mn_net_numbered(&model->net, layer) - model->net.layers);
  if (layer >= model->net.body_count)
    return mn_problem_open_folded(problem, model);
  TRY(describe_inputs(problem, model));
  return mn_graph_build_part(&problem->graph, &model->net, layer + 1);
}

static Status add_weights(Problem *problem, const minnow_data *data, Targets *targets,
                          Dataset *set) {
  size_t classes = problem->model->classes.count;
  set->weights = data->weights;
  if (!mn_option_is(problem->options, OPTION_CLASS_WEIGHT, "balanced"))
    return MINNOW_OK;
  if (!classes)
    return FAIL(MINNOW_BAD_USAGE, "--class-weight needs classes, but this model predicts targets; "
                                  "leave it out, or weigh the rows with --sample-weight");
  TRY(mn_targets_balance(targets, data, &problem->holdout, classes,
                         !follows_format_1(problem->options)));
  set->weights = targets->weights;
  return MINNOW_OK;
}

Status mn_problem_hold_out(Problem *problem, const minnow_data *data) {
  TRY(mn_hold_out(problem->options, data, &problem->holdout));
  problem->member.rows = problem->holdout.rows;
  problem->member.training = problem->holdout.training;
  problem->member.held_out = problem->holdout.held_out;
  return MINNOW_OK;
}

static Status train_on(Problem *problem, const minnow_data *data, Targets *targets, Dataset *set) {
  for (size_t row = 0; targets->unknown && row < data->rows - data->validation_rows; row++)
    if (targets->labels[row] < 0)
      return FAIL(MINNOW_BAD_DATA, "%s has the class \"%s\", which the model has no output for",
                  mn_data_name(data), targets->first_unknown.text);
  if (targets->unknown && targets->unknown == data->validation_rows)
    return FAIL(MINNOW_BAD_DATA,
                "no class of the validation set, such as \"%s\", is one of the training rows'",
                targets->first_unknown.text);
  mn_note_unknown_classes(problem->options, data, targets);
  problem->job.training = set;
  TRY(mn_problem_hold_out(problem, data));
  TRY(mn_read_settings(problem->options, &problem->job, &problem->member));
  TRY(mn_check_smoothing(problem->member.label_smoothing > 0, problem->graph.loss));
  TRY(mn_check_l1(problem->options, &problem->model->net));
  mn_note_idle_settings(problem->options, &problem->model->net, problem->job.batch);
  mn_note_idle_encodings(problem->options, data);
  TRY(add_weights(problem, data, targets, set));
  TRY(mn_measure_inliers(problem, set));
  problem->member.stopping =
      mn_stopping(problem->options, steps_per_epoch(problem), problem->member.held_out,
                  problem->graph.loss, problem->inlier_share);
  if (set->weights && problem->job.batch == 1)
    mn_note(problem->options, "a batch's loss is the weighted mean of its rows, so at --batch 1 "
                              "weights above 0 do nothing; use a larger batch");
  return MINNOW_OK;
}

Status mn_problem_centre_targets(Problem *problem, const minnow_data *data) {
  const minnow_model *model = problem->model;
  size_t outputs = model->net.outputs;
  problem->targets_centred = true;
  if (!centres_targets(model))
    return MINNOW_OK;
  TRY(mn_find_target_origins(model, data, &problem->target_origins));
  const Scaling *scaling = &model->target_scaling;
  for (size_t o = 0; problem->target_origins && o < outputs; o++)
    problem->target_factors[o] =
        (float)(scaling->mean[scaling_group(scaling, o, outputs)] - problem->target_origins[o]);
  return MINNOW_OK;
}

Status mn_problem_centre(Problem *problem, const minnow_data *data) {
  problem->centred = true;
  TRY(mn_find_origins(problem->model, data, &problem->origins));
  for (size_t i = 0; problem->origins && i < problem->model->net.features; i++)
    if (problem->origins[i] != 0) /* a nonzero origin is the mean, so no shift is left */
      problem->input_factors[i] = 0;
  if (!mn_takes_cells(problem->model, data))
    return MINNOW_OK;
  TRY(mn_rules_make(&problem->rules, problem->model, problem->codebook, problem->origins));
  Member *member = &problem->member;
  member->rules = problem->rules.fields;
  member->rule_floats = problem->rules.floats;
  member->shifts = member->scales = NULL;
  member->scale = 1;
  return MINNOW_OK;
}

double mn_problem_input(const Problem *problem, const Dataset *set, size_t row, size_t input) {
  const Member *member = &problem->member;
  if (member->rules)
    return encode_by_rules(member->rules, (long)problem->graph.features, (long)input,
                           (const float *)set->inputs + row * set->features);
  double raw = element_at(set->inputs, set->element, row * set->features + input);
  return member->shifts ? (raw - member->shifts[input]) * member->scales[input]
                        : raw * member->scale;
}

static Status take_inputs(Problem *problem, const minnow_data *data, SetRole role, Dataset *set) {
  const minnow_model *model = problem->model;
  float **encoded = &problem->encoded[set - problem->sets];
  if (!problem->centred)
    TRY(mn_problem_centre(problem, data));
  const bool cells = problem->member.rules;
  size_t features =
      cells ? mn_variable_count(&model->schema, model->net.features) : model->net.features;
  *set = (Dataset){
      .rows = data->rows, .features = features, .element = data->element, .inputs = data->inputs};
  if (!data->cells && !problem->origins &&
      (!cells || (!model->schema.input_count && data->element == MINNOW_FLOAT32)))
    return MINNOW_OK;
  double row_bytes = (double)(features * sizeof(float) + data->features * sizeof(double));
  TRY(mn_host_fits(row_bytes * (double)data->rows, mn_data_name(data)));
  TRY(ALLOCATE(*encoded, data->rows * features));
  set->element = MINNOW_FLOAT32;
  set->inputs = *encoded;
  /* A model that was just fitted to these rows has said which categories it left out. */
  bool noted = role == SET_TRAINING && model->fitted_split && !data->validation_rows;
  if (cells)
    TRY(mn_cells_fill(model, problem->codebook, data, problem->origins, *encoded));
  return mn_encode(model, data, problem->origins, noted ? NULL : problem->options,
                   cells ? NULL : *encoded);
}

Status mn_problem_add_set(Problem *problem, const minnow_data *data, SetRole role) {
  TRY(mn_check_fit(data, &problem->model->schema, problem->model->net.input, "the model takes"));
  Targets *targets = &problem->targets[problem->set_count];
  Dataset *set = &problem->sets[problem->set_count++];
  TRY(TIMED(profile_of(problem->options), PHASE_LOADING, take_inputs(problem, data, role, set)));
  mn_warn_of_other_scales(problem, data, role);
  problem->job.pass_rows = max_size(problem->job.pass_rows, data->rows);
  if (role == SET_PREDICTED)
    return MINNOW_OK;
  if (!problem->targets_centred)
    TRY(mn_problem_centre_targets(problem, data));
  TRY(mn_targets_take(targets, problem->model, data, problem->target_origins));
  if (!takes_labels(problem->graph.loss) && !targets->values)
    TRY(mn_targets_one_hot(targets, data->rows, problem->graph.outputs));
  set->labels = targets->labels;
  set->targets = targets->values;
  if (role == SET_TRAINING)
    return train_on(problem, data, targets, set);
  mn_note_unknown_classes(problem->options, data, targets);
  return MINNOW_OK;
}

void mn_problem_drop_last_set(Problem *problem) {
  size_t last = --problem->set_count;
  mn_discard(problem->uploader, &problem->sets[last]);
  mn_targets_release(&problem->targets[last]);
  free(problem->encoded[last]);
}

void mn_problem_close(Problem *problem) {
  while (problem->set_count)
    mn_problem_drop_last_set(problem);
  free(problem->origins);
  free(problem->target_origins);
  free(problem->holdout.rows);
  free(problem->input_factors);
  free(problem->rules.fields);
  free(problem->target_factors);
  mn_graph_release(&problem->graph);
  mn_folded_release(&problem->folded);
}

/* The device decides how results round, so scores that are only reported do not count here. */
Workload mn_problem_training_workload(const Problem *problem) {
  double epochs = (double)mn_expected_epochs(problem->member.stopping);
  return (Workload){.steps = epochs * (double)steps_per_epoch(problem),
                    .evaluated_rows = epochs * (double)problem->job.training->rows};
}

static Status check_memory(const Problem *problem, const Choice *choice, double data_bytes) {
  const Job *job = &problem->job;
  /* The host holds the model's weights and the runner's state, and in training the run's state and
   * the best weights. */
  size_t floats = problem->graph.parameter_count * (problem->member.stopping.patience ? 2 : 1) +
                  state_size(job) * (job->training ? 2 : 1);
  double bytes = choice->plan.bytes + data_bytes;
  if (has_own_memory(&choice->device))
    TRY(mn_host_fits((double)floats * sizeof(float), "the net"));
  else
    bytes += (double)floats * sizeof(float);
  return mn_check_room(&choice->device, bytes);
}

Status mn_problem_choose(Problem *problem, Workload workload, Choice *choice) {
  const minnow_options *options = problem->options;
  problem->job.threads = (int)mn_option_threads(options);
  if (options->precision_predicts)
    problem->job.precision = mn_precision(options);
  problem->job.plan = mn_environment("MINNOW_PLAN");
  for (size_t i = 0; i < problem->set_count; i++)
    workload.data_bytes += mn_dataset_bytes(&problem->sets[i], problem->graph.outputs);
  TRY(mn_choose(mn_option_text(options, OPTION_DEVICE), profile_of(options), &problem->job,
                workload, choice));
  TRY(check_memory(problem, choice, workload.data_bytes));
  return mn_emit_start(options, choice, choice->plan.name, &problem->member);
}

Status mn_problem_upload(Problem *problem, const Device *device) {
  for (size_t i = 0; i < problem->set_count; i++)
    mn_discard(problem->uploader, &problem->sets[i]);
  problem->uploader = device->backend;
  for (size_t i = 0; i < problem->set_count; i++)
    TRY(mn_upload(device, &problem->graph, &problem->sets[i]));
  return MINNOW_OK;
}

Status mn_problem_start(Problem *problem, Workload workload, const Run *run, Runner *runner) {
  Choice choice = {0};
  TRY(mn_problem_choose(problem, workload, &choice));
  TRY(mn_problem_upload(problem, &choice.device));
  *runner = (Runner){.job = problem->job,
                     .device = choice.device,
                     .plan = choice.plan,
                     .options = problem->options};
  TRY(mn_runner_start(runner, NULL));
  const size_t count = problem->graph.parameter_count;
  if (!run)
    mn_runner_stage(runner, 0, problem->member.parameters);
  for (size_t at = 0; run && at < state_size(&problem->job); at += count)
    mn_graph_arrange(&problem->graph, run->state + at, runner->state + at);
  if (!run || !run->averages)
    return mn_runner_load(runner, 0, 1);
  float *average;
  TRY(ALLOCATE(average, count));
  mn_graph_arrange(&problem->graph, run->average, average);
  Status status = mn_runner_load_all(runner, average);
  free(average);
  return status;
}
