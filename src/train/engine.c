/* Carries a model and its rows to a backend. */
#include "train/engine.h"

#include "base/host.h"
#include "base/profile.h"
#include "math/scalar.h"
#include "train/encode.h"
#include "train/range.h"
#include "train/score.h"
#include "train/settings.h"
#include "train/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Sets *factors to a shift for each of a row's numbers, and then a gain for each. */
static Status spread_out(const Scaling *scaling, size_t width, float **factors) {
  TRY(ALLOCATE(*factors, 2 * width));
  for (size_t i = 0; i < width; i++) {
    size_t group = scaling_group(scaling, i, width);
    (*factors)[i] = scaling->mean ? (float)scaling->mean[group] : 0;
    (*factors)[width + i] = (float)(1 / scaling_spread(scaling, group));
  }
  return MINNOW_OK;
}

static Status describe_inputs(Engine *engine, const minnow_model *model) {
  engine->model = model;
  engine->options = &model->options;
  engine->job = (Job){.graph = &engine->graph, .members = &engine->member, .member_count = 1};
  engine->member.scale = (float)(1 / model->scaling.divisor);
  if (model->scaling.mean) {
    TRY(spread_out(&model->scaling, model->net.features, &engine->input_factors));
    engine->member.shifts = engine->input_factors;
    engine->member.scales = engine->input_factors + model->net.features;
  }
  return MINNOW_OK;
}

Status mn_engine_open(Engine *engine, const minnow_model *model) {
  if (model->members)
    return FAIL(MINNOW_BAD_USAGE,
                "an ensemble cannot be trained or checked, as it is %zu nets; copy one of them "
                "with minnow_model_member and minnow_model_combine, and take that",
                model->member_count);
  TRY(describe_inputs(engine, model));
  if (model->net.loss != LOSS_CROSS_ENTROPY) {
    TRY(spread_out(&model->target_scaling, model->net.outputs, &engine->target_factors));
    engine->member.target_shifts = engine->target_factors;
    engine->member.target_scales = engine->target_factors + model->net.outputs;
    mn_score_prepare(&engine->member, model);
  }
  return mn_graph_build(&engine->graph, &model->net);
}

Status mn_engine_open_layer(Engine *engine, const minnow_model *model, size_t layer) {
  layer = (size_t)(mn_net_numbered(&model->net, layer) - model->net.layers);
  if (layer >= model->net.body_count)
    return mn_engine_open(engine, model);
  TRY(describe_inputs(engine, model));
  return mn_graph_build_part(&engine->graph, &model->net, layer + 1);
}

static Status add_weights(Engine *engine, const minnow_data *data, Truth *truth, Dataset *set) {
  size_t classes = engine->model->classes.count;
  set->weights = data->weights;
  if (!mn_option_is(engine->options, OPTION_CLASS_WEIGHT, "balanced"))
    return MINNOW_OK;
  if (!classes)
    return FAIL(MINNOW_BAD_USAGE, "--class-weight needs classes, but this model predicts targets; "
                                  "leave it out, or weigh the rows with --sample-weight");
  TRY(mn_truth_balance(truth, data, &engine->holdout, classes, !follows_format_1(engine->options)));
  set->weights = truth->weights;
  return MINNOW_OK;
}

static Status train_on(Engine *engine, const minnow_data *data, Truth *truth, Dataset *set) {
  for (size_t row = 0; truth->unknown && row < data->rows - data->validation_rows; row++)
    if (truth->labels[row] < 0)
      return FAIL(MINNOW_BAD_DATA, "%s has the class \"%s\", which the model has no output for",
                  mn_data_name(data), truth->stranger.text);
  if (truth->unknown && truth->unknown == data->validation_rows)
    return FAIL(MINNOW_BAD_DATA,
                "no class of the validation set, such as \"%s\", is one of the training rows'",
                truth->stranger.text);
  mn_note_strangers(engine->options, data, truth);
  engine->job.training = set;
  TRY(mn_hold_out(engine->options, data, &engine->holdout));
  engine->member.rows = engine->holdout.rows;
  engine->member.training = engine->holdout.training;
  engine->member.held_out = engine->holdout.held_out;
  TRY(mn_read_settings(engine->options, &engine->job, &engine->member));
  engine->stopping = mn_stopping(engine->options, mn_engine_steps(engine), engine->holdout.held_out,
                                 mn_option_loss(engine->options) == LOSS_MSE);
  TRY(add_weights(engine, data, truth, set));
  if (set->weights && engine->job.batch == 1)
    mn_note(engine->options, "a batch's loss is the weighted mean of its rows, so at --batch 1 "
                             "weights above 0 do nothing; use a larger batch");
  return MINNOW_OK;
}

Status mn_engine_centre_targets(Engine *engine, const minnow_data *data) {
  const minnow_model *model = engine->model;
  size_t outputs = model->net.outputs;
  engine->targets_centred = true;
  if (!centres_targets(model) || target_columns(data) != outputs)
    return MINNOW_OK;
  TRY(mn_find_target_origins(data, &engine->target_origins));
  const Scaling *scaling = &model->target_scaling;
  for (size_t o = 0; engine->target_origins && o < outputs; o++)
    engine->target_factors[o] =
        (float)(scaling->mean[scaling_group(scaling, o, outputs)] - engine->target_origins[o]);
  return MINNOW_OK;
}

Status mn_engine_centre(Engine *engine, const minnow_data *data) {
  engine->centred = true;
  TRY(mn_find_origins(engine->model, data, &engine->origins));
  for (size_t i = 0; engine->origins && i < engine->model->net.features; i++)
    if (engine->origins[i] != 0) /* it is the mean */
      engine->input_factors[i] = 0;
  return MINNOW_OK;
}

static Status take_inputs(Engine *engine, const minnow_data *data, SetRole role, Dataset *set) {
  const minnow_model *model = engine->model;
  size_t features = model->net.features;
  float **encoded = &engine->encoded[set - engine->sets];
  *set = (Dataset){data->rows, features, data->element, .inputs = data->inputs};
  if (!engine->centred)
    TRY(mn_engine_centre(engine, data));
  if (!data->cells && !engine->origins)
    return MINNOW_OK;
  double row_bytes = (double)(features * sizeof(float) + data->features * sizeof(double));
  TRY(mn_host_fits(row_bytes * (double)data->rows, mn_data_name(data)));
  TRY(ALLOCATE(*encoded, data->rows * features));
  set->element = MINNOW_FLOAT32;
  set->inputs = *encoded;
  /* A model that was just fitted to these rows has said which categories it left out. */
  bool noted = role == SET_TRAINING && model->fitted_split && !data->validation_rows;
  return mn_encode(model, data, engine->origins, noted ? NULL : engine->options, *encoded);
}

Status mn_engine_add_set(Engine *engine, const minnow_data *data, SetRole role) {
  TRY(mn_check_fit(data, &engine->model->schema, engine->model->net.input, "the model takes"));
  Truth *truth = &engine->truths[engine->set_count];
  Dataset *set = &engine->sets[engine->set_count++];
  TRY(TIMED(profile_of(engine->options), PHASE_LOADING, take_inputs(engine, data, role, set)));
  mn_warn_of_other_scales(engine, data, set);
  engine->job.pass_rows = max_size(engine->job.pass_rows, data->rows);
  if (role == SET_PREDICTED)
    return MINNOW_OK;
  if (!engine->targets_centred)
    TRY(mn_engine_centre_targets(engine, data));
  TRY(mn_truth_take(truth, engine->model, data, engine->target_origins));
  if (engine->graph.loss != LOSS_CROSS_ENTROPY && !truth->targets)
    TRY(mn_truth_spell_out(truth, data->rows, engine->graph.outputs));
  set->labels = truth->labels;
  set->targets = truth->targets;
  if (role == SET_TRAINING)
    return train_on(engine, data, truth, set);
  mn_note_strangers(engine->options, data, truth);
  return MINNOW_OK;
}

void mn_note_strangers(const minnow_options *options, const minnow_data *data, const Truth *truth) {
  if (truth->unknown)
    mn_note(options,
            "%zu of the rows of %s have a class that the model does not know, such as \"%s\"; they "
            "count as wrong and are left out of the loss",
            truth->unknown, data->validation_rows ? "the validation set" : mn_data_name(data),
            truth->stranger.text);
}

double mn_dataset_bytes(const Dataset *set, size_t outputs) {
  size_t words = !!set->labels + !!set->weights + (set->targets ? outputs : 0);
  return (double)set->rows *
         (double)(set->features * element_size(set->element) + words * sizeof(float));
}

static Status check_memory(const Engine *engine, double data_bytes) {
  const Device *device = &engine->choice.device;
  const Job *job = &engine->job;
  /* The model's own weights, the state as it crosses, and in training the last sound one and the
   * best weights. */
  size_t floats = engine->graph.parameter_count * (engine->stopping.patience ? 2 : 1) +
                  state_size(job) * (job->training ? 2 : 1);
  double bytes = engine->choice.plan.bytes + data_bytes;
  if (device->backend->upload)
    TRY(mn_host_fits((double)floats * sizeof(float), "the net"));
  else
    bytes += (double)floats * sizeof(float);
  return mn_check_room(device, bytes);
}

static Status load(Engine *engine) {
  const Choice *choice = &engine->choice;
  const Backend *backend = choice->device.backend;
  for (size_t i = 0; backend->upload && i < engine->set_count; i++)
    TRY(backend->upload(&choice->device, &engine->graph, &engine->sets[i]));
  TRY(backend->create(&choice->device, &engine->job, &choice->plan, &engine->population));
  float *state;
  TRY(ALLOCATE(state, state_size(&engine->job)));
  size_t count = engine->graph.parameter_count;
  mn_graph_arrange(&engine->graph, engine->model->parameters, state);
  for (size_t at = count; engine->resumed && at < state_size(&engine->job); at += count)
    mn_graph_arrange(&engine->graph, engine->resumed + at, state + at);
  Status status = backend->set_state(engine->population, 0, 1, state);
  free(state);
  return status;
}

size_t mn_engine_steps(const Engine *engine) {
  return divide_up(engine->member.training, engine->job.batch);
}

/* The device shapes the result, so what is only reported must not sway its choice. */
Workload mn_engine_training_workload(const Engine *engine) {
  size_t rows = engine->job.training->rows;
  double epochs = (double)mn_expected_epochs(engine->stopping);
  return (Workload){.steps = epochs * (double)mn_engine_steps(engine),
                    .evaluated_rows = epochs * (double)rows};
}

Status mn_engine_choose(Engine *engine, Workload workload) {
  const minnow_options *options = engine->options;
  const Choice *choice = &engine->choice;
  engine->job.threads = (int)mn_option_threads(options);
  engine->job.plan = mn_environment("MINNOW_PLAN");
  for (const Dataset *set = engine->sets; set < engine->sets + engine->set_count; set++)
    workload.data_bytes += mn_dataset_bytes(set, engine->graph.outputs);
  TRY(mn_choose(mn_option_text(options, OPTION_DEVICE), profile_of(options), &engine->job, workload,
                &engine->choice));
  TRY(check_memory(engine, workload.data_bytes));
  return mn_emit_device(options, &choice->device,
                        (minnow_event){.kind = MINNOW_EVENT_START,
                                       .message = choice->reason,
                                       .plan = choice->plan.name,
                                       .held_out = engine->member.held_out,
                                       .trained_on = engine->member.training,
                                       .patience = engine->stopping.patience});
}

Status mn_engine_start(Engine *engine, Workload workload) {
  TRY(mn_engine_choose(engine, workload));
  return load(engine);
}

Status mn_engine_start_quietly(Engine *engine) {
  engine->job.threads = 1;
  TRY(mn_choose("cpu", NULL, &engine->job, (Workload){0}, &engine->choice));
  return load(engine);
}

void mn_engine_close(Engine *engine) {
  const Backend *backend = engine->choice.device.backend;
  if (engine->population)
    backend->destroy(engine->population);
  for (size_t i = 0; i < engine->set_count; i++) {
    if (engine->sets[i].uploaded)
      backend->discard(&engine->sets[i]);
    mn_truth_release(&engine->truths[i]);
    free(engine->encoded[i]);
  }
  free(engine->origins);
  free(engine->target_origins);
  free(engine->holdout.rows);
  free(engine->input_factors);
  free(engine->target_factors);
  mn_graph_release(&engine->graph);
}

size_t mn_engine_stride(double seconds_each) {
  return (size_t)fmin(fmax(0.1 / seconds_each, 1), (double)MAX_ROWS);
}

void mn_engine_finish(const Engine *engine, float *outputs, size_t rows) {
  const Member *member = &engine->member;
  size_t width = engine->graph.outputs;
  if (engine->graph.loss == LOSS_BINARY_CROSS_ENTROPY)
    for (size_t i = 0; i < rows * width; i++)
      outputs[i] = real_sigmoid(outputs[i]);
  else if (member->target_scales)
    for (float *row = outputs; row < outputs + rows * width; row += width)
      for (size_t o = 0; o < width; o++)
        row[o] = row[o] / member->target_scales[o] + member->target_shifts[o];
}

void mn_engine_finish_double(const Engine *engine, float *outputs, size_t rows, double *exact) {
  const Scaling *scaling = &engine->model->target_scaling;
  size_t width = engine->graph.outputs;
  bool far = engine->member.target_scales && mn_has_far_targets(engine->model);
  if (!far)
    mn_engine_finish(engine, outputs, rows);
  for (size_t at = 0; at < rows * width; at++) {
    size_t group = far ? scaling_group(scaling, at % width, width) : 0;
    exact[at] = far ? outputs[at] * scaling->deviation[group] + scaling->mean[group] : outputs[at];
    outputs[at] = (float)exact[at];
  }
}

Status mn_check_outputs(const float *outputs, size_t rows, size_t width, size_t first) {
  size_t bad = mn_first_not_finite(outputs, rows * width);
  if (bad == rows * width)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_DATA,
              "the outputs for row %zu are not finite: its inputs are not finite, or are far "
              "larger than any that the model was trained on",
              first + bad / width + 1);
}
