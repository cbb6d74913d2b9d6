/* minnow show: what a model file holds. */
#include "cli.h"

enum { LISTED_CLASSES = 100 };

static json_t *tensors_json(const minnow_model *model) {
  json_t *tensors = json_object();
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++) {
    json_t *shape = json_array();
    for (size_t axis = 0; axis < tensor->rank; axis++)
      json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
    json_object_set_new(tensors, tensor->name, shape);
  }
  return tensors;
}

static void emit_model(const minnow_model *model, json_t *metadata) {
  json_t *event = json_pack(
      "{ss sI sI sI so}", "event", "model", "features", (json_int_t)minnow_model_features(model),
      "outputs", (json_int_t)minnow_model_outputs(model), "parameters",
      (json_int_t)minnow_model_parameters(model), "tensors", tensors_json(model));
  json_object_update_missing(event, metadata);
  emit(event);
}

static void print_layers(const minnow_model *model) {
  printf("| Layer | %-16s |   Inputs |  Outputs | Parameters |\n", "Kind");
  const minnow_layer *layer;
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++)
    say(stdout, "| %5zu | %-16s | %8zu | %8zu | %10zu |", i, layer->text, layer->inputs,
        layer->outputs, layer->parameters);
  printf("\nParameters: %zu\nTensors:   ", minnow_model_parameters(model));
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++) {
    printf("%s %s ", i ? "," : "", tensor->name);
    for (size_t axis = 0; axis < tensor->rank; axis++)
      printf("%s%zu", axis ? "x" : "", tensor->shape[axis]);
  }
  putchar('\n');
}

static void print_inputs(const minnow_model *model, const json_t *scaling) {
  const json_t *divisor = json_object_get(scaling, "by");
  printf("Inputs:     %zu, ", minnow_model_features(model));
  if (divisor)
    printf("divided by %g\n", json_number_value(divisor));
  else
    puts(json_object_get(scaling, "mean") ? "standardised" : "not scaled");
}

static void print_classes(const minnow_model *model) {
  size_t classes = class_count(model);
  printf("Classes:    %zu:", classes);
  for (size_t i = 0; i < classes && i < LISTED_CLASSES; i++) {
    fputs(i ? ", " : " ", stdout);
    put_text(stdout, minnow_model_class(model, i));
  }
  puts(classes > LISTED_CLASSES ? ", ... (--json lists them all)" : "");
}

/* The stored options, spelled as on the command line. */
static void print_options(json_t *options) {
  const char *name;
  json_t *value;
  printf("Options:   ");
  json_object_foreach(options, name, value) {
    if (json_is_false(value) || json_is_null(value))
      continue;
    printf(" --");
    put_text(stdout, name);
    if (!json_is_true(value))
      putchar(' ');
    if (json_is_string(value))
      put_text(stdout, json_string_value(value));
    else if (!json_is_true(value))
      json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
  }
  putchar('\n');
}

static void print_model(const minnow_model *model, const json_t *metadata) {
  print_layers(model);
  print_inputs(model, json_object_get(json_object_get(metadata, "inputs"), "scaling"));
  print_classes(model);
  say(stdout, "Loss:       %s", json_string_value(json_object_get(metadata, "loss")));
  say(stdout, "Epochs:     %" JSON_INTEGER_FORMAT,
      json_integer_value(json_object_get(metadata, "epochs_done")));
  print_options(json_object_get(metadata, "options"));
}

static minnow_status show(Job *job) {
  const char *text;
  CALL(minnow_model_load(job->model_path, &job->model));
  CALL(minnow_model_metadata(job->model, &text));
  json_t *metadata = json_loads(text, 0, NULL);
  if (!metadata)
    return out_of_memory();
  if (job->json)
    emit_model(job->model, metadata);
  else
    print_model(job->model, metadata);
  json_decref(metadata);
  return MINNOW_OK;
}

const Command show_command = {
    .name = "show",
    .summary = "Describe a model: layers, inputs, classes, training",
    .example = "minnow show digits.safetensors",
    .takes_model = true,
    .run = show,
};
