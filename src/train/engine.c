/* Carries a model and its rows to a backend. */
#include "train/engine.h"

#include "base/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Status mn_engine_open(Engine *engine, const minnow_model *model) {
  const Scaling *scaling = &model->scaling;
  size_t features = model->net.features;
  engine->model = model;
  engine->job = (Job){.walk = &engine->walk, .members = &engine->member, .member_count = 1};
  engine->member.gain = (float)(1 / scaling->divisor);
  if (scaling->mean) {
    TRY(ALLOCATE(engine->scaling, 2 * features));
    for (size_t i = 0; i < features; i++) {
      engine->scaling[i] = (float)scaling->mean[i];
      engine->scaling[features + i] = (float)(1 / scaling->deviation[i]);
    }
    engine->member.shifts = engine->scaling;
    engine->member.gains = engine->scaling + features;
  }
  return mn_walk_build(&engine->walk, &model->net);
}

/* Fills indices[found->count] with each found class's place among the known ones, or -1. */
static Status match_classes(const Classes *known, const Classes *found, int32_t *indices) {
  json_t *places = json_object();
  bool sound = places != NULL;
  for (size_t i = 0; sound && i < known->count; i++)
    sound = !json_object_set_new_nocheck(places, known->names[i], json_integer((json_int_t)i));
  for (size_t i = 0; sound && i < found->count; i++) {
    json_t *place = json_object_get(places, found->names[i]);
    indices[i] = place ? (int32_t)json_integer_value(place) : -1;
  }
  json_decref(places);
  return sound ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

static Status translate_labels(const Engine *engine, const minnow_data *data, bool training,
                               int32_t *labels) {
  int32_t *indices;
  TRY(ALLOCATE(indices, data->classes.count));
  Status status = match_classes(&engine->model->classes, &data->classes, indices);
  size_t unknown = 0;
  const char *example = NULL;
  for (size_t row = 0; !status && row < data->rows; row++) {
    labels[row] = indices[data->labels[row]];
    if (labels[row] < 0 && !unknown++)
      example = data->classes.names[data->labels[row]];
  }
  free(indices);
  if (unknown && training)
    return FAIL(MINNOW_BAD_DATA, "%s has the class \"%s\", which the model has no output for",
                mn_data_name(data), example);
  if (unknown)
    mn_note(&engine->model->options,
            "%zu of the rows of %s have a class that the model does not know, such as \"%s\"; they "
            "count as wrong and are left out of the loss",
            unknown, mn_data_name(data), example);
  return status;
}

/* Pixels that were divided by 255 already would be divided again. */
static void warn_of_scaled_pixels(const Engine *engine, const minnow_data *data) {
  if (engine->model->scaling.divisor == 1 || data->element != MINNOW_FLOAT32)
    return;
  float largest = 0;
  for (size_t i = 0; i < data->rows * data->features && largest <= 1; i++)
    largest = fmaxf(largest, ((const float *)data->inputs)[i]);
  if (largest > 0 && largest <= 1)
    mn_note(&engine->model->options,
            "no value of %s is above 1, but the model takes pixels from 0 to 255 and divides them "
            "itself",
            mn_data_name(data));
}

Status mn_engine_add_set(Engine *engine, const minnow_data *data, bool labelled) {
  if (data->features != engine->walk.features)
    return FAIL(MINNOW_BAD_DATA, "%s has %zu inputs in a row, but the model takes %zu",
                mn_data_name(data), data->features, engine->walk.features);
  if (labelled && !data->labels)
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels", mn_data_name(data));
  warn_of_scaled_pixels(engine, data);
  size_t index = engine->set_count++;
  Dataset *set = &engine->sets[index];
  *set = (Dataset){data->rows, data->features, data->element, data->inputs, NULL, NULL};
  engine->job.pass_rows = max_size(engine->job.pass_rows, data->rows);
  if (!labelled)
    return MINNOW_OK;
  TRY(ALLOCATE(engine->labels[index], data->rows));
  set->labels = engine->labels[index];
  return translate_labels(engine, data, set == engine->job.training, engine->labels[index]);
}

static Status check_memory(const Engine *engine, double data_bytes) {
  const Device *device = &engine->choice.device;
  double bytes = engine->choice.plan.bytes + data_bytes;
  if (!device->backend->upload) /* the model's own weights, and training's copy of them */
    bytes += (double)engine->walk.parameter_count * sizeof(float) * (engine->job.training ? 2 : 1);
  if (bytes <= (double)device->memory)
    return MINNOW_OK;
  return FAIL(
      MINNOW_NO_MEMORY, "the job needs %s of memory, and %s has %s; try a smaller --batch or net",
      mn_bytes_text(bytes).text, device->backend->name, mn_bytes_text((double)device->memory).text);
}

static Status load(Engine *engine) {
  const Choice *choice = &engine->choice;
  const Backend *backend = choice->device.backend;
  for (size_t i = 0; backend->upload && i < engine->set_count; i++)
    TRY(backend->upload(&choice->device, &engine->sets[i]));
  TRY(backend->create(&choice->device, &engine->job, &choice->plan, &engine->population));
  return backend->set_parameters(engine->population, 0, 1, engine->model->parameters);
}

Status mn_engine_start(Engine *engine, Workload workload) {
  const minnow_options *options = &engine->model->options;
  const Choice *choice = &engine->choice;
  size_t asked = mn_option_count(options, OPTION_THREADS), cores = (size_t)mn_host_cores();
  engine->job.threads = (int)(asked ? min_size(asked, cores) : cores);
  engine->job.plan = mn_environment("MINNOW_PLAN");
  for (const Dataset *set = engine->sets; set < engine->sets + engine->set_count; set++)
    workload.data_bytes += (double)set->rows * (double)(set->features * element_size(set->element));
  TRY(mn_choose(mn_option_text(options, OPTION_DEVICE), &engine->job, workload, &engine->choice));
  TRY(check_memory(engine, workload.data_bytes));
  TRY(mn_emit(options, &(minnow_event){.kind = MINNOW_EVENT_START,
                                       .message = choice->reason,
                                       .device = choice->device.backend->name,
                                       .device_name = choice->device.name.text,
                                       .plan = choice->plan.name}));
  return load(engine);
}

Status mn_engine_start_quietly(Engine *engine) {
  engine->job.threads = 1;
  TRY(mn_choose("cpu", &engine->job, (Workload){0}, &engine->choice));
  return load(engine);
}

void mn_engine_close(Engine *engine) {
  const Backend *backend = engine->choice.device.backend;
  if (engine->population)
    backend->destroy(engine->population);
  for (size_t i = 0; i < engine->set_count; i++) {
    if (engine->sets[i].uploaded)
      backend->discard(&engine->sets[i]);
    free(engine->labels[i]);
  }
  free(engine->scaling);
  mn_walk_release(&engine->walk);
}

size_t mn_engine_stride(double seconds_each) {
  return (size_t)fmin(fmax(0.1 / seconds_each, 1), (double)MAX_ROWS);
}

Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, int32_t *answers) {
  const Dataset *data = &engine->sets[set];
  size_t stride = mn_engine_stride(engine->choice.plan.row_seconds);
  Tally tally = {0};
  for (size_t first = 0; first < data->rows; first += stride) {
    size_t count = min_size(stride, data->rows - first);
    if (first)
      TRY(mn_emit(&engine->model->options, progress));
    TRY(engine->choice.device.backend->evaluate(engine->population, data, ROWS_ALL, first, count,
                                                &tally, answers ? answers + first : NULL));
    progress->fraction += share * (double)count / (double)data->rows;
  }
  *score = (minnow_score){.rows = tally.rows,
                          .loss = tally.known ? tally.loss / (double)tally.known : NAN,
                          .error = (double)tally.wrong / (double)tally.rows};
  return MINNOW_OK;
}
