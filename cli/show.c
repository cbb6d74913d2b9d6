/* minnow show: what a model file holds. */
#include "cli.h"

#include <string.h>

enum { LISTED_CLASSES = 100 };

typedef struct {
  char text[96];
} ShapeText;

static ShapeText shape_text(const size_t *shape, size_t rank) {
  ShapeText spelled = {""};
  for (size_t axis = 0; axis < rank; axis++)
    sprintf(strchr(spelled.text, '\0'), "%s%zu", axis ? "x" : "", shape[axis]);
  return spelled;
}

static json_t *shape_json(const size_t *shape, size_t rank) {
  json_t *sizes = json_array();
  for (size_t axis = 0; axis < rank; axis++)
    json_array_append_new(sizes, json_integer((json_int_t)shape[axis]));
  return sizes;
}

static json_t *layer_shapes_json(const minnow_model *model) {
  json_t *shapes = json_array();
  const minnow_layer *layer;
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++)
    json_array_append_new(shapes, shape_json(layer->shape, layer->rank));
  return shapes;
}

static json_t *tensors_json(const minnow_model *model) {
  json_t *tensors = json_object();
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++)
    json_object_set_new(tensors, tensor->name, shape_json(tensor->shape, tensor->rank));
  return tensors;
}

static void emit_model(const minnow_model *model, json_t *metadata) {
  json_t *event = json_pack("{ss sI sI sI so so}", "event", "model", "features",
                            (json_int_t)minnow_model_features(model), "outputs",
                            (json_int_t)minnow_model_outputs(model), "parameters",
                            (json_int_t)minnow_model_parameters(model), "shapes",
                            layer_shapes_json(model), "tensors", tensors_json(model));
  json_object_update_missing(event, metadata);
  emit(event);
}

static void print_layers(const minnow_model *model, ShapeText inputs) {
  const minnow_layer *layer;
  int width = 16;
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++)
    if ((int)strlen(layer->text) > width)
      width = (int)strlen(layer->text);
  printf("| Layer | %-*s |      Inputs |     Outputs | Parameters |\n", width, "Kind");
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++) {
    ShapeText outputs = shape_text(layer->shape, layer->rank);
    say(stdout, "| %5zu | %-*s | %11s | %11s | %10zu |", i, width, layer->text, inputs.text,
        outputs.text, layer->parameters);
    inputs = outputs;
  }
  printf("\nParameters: %zu\nTensors:   ", minnow_model_parameters(model));
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++)
    printf("%s %s %s", i ? "," : "", tensor->name, shape_text(tensor->shape, tensor->rank).text);
  putchar('\n');
}

static ShapeText input_shape(const json_t *inputs) {
  const json_t *sizes = json_object_get(inputs, "shape");
  size_t shape[3], rank = 0;
  for (; rank < COUNT(shape) && rank < json_array_size(sizes); rank++)
    shape[rank] = (size_t)json_integer_value(json_array_get(sizes, rank));
  return shape_text(shape, rank);
}

/* Ends a line with how the inputs or the targets are scaled. */
static void print_scaling(const json_t *rows) {
  const json_t *scaling = json_object_get(rows, "scaling");
  const char *kind = json_string_value(json_object_get(scaling, "kind"));
  if (!strcmp(kind, "divide"))
    printf("divided by %g\n", json_number_value(json_object_get(scaling, "by")));
  else if (!strcmp(kind, "none"))
    puts("not scaled");
  else
    puts(strcmp(kind, "standard") ? "standardised by channel" : "standardised");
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
  const json_t *inputs = json_object_get(metadata, "inputs");
  print_layers(model, input_shape(inputs));
  printf("Inputs:     %s, ", input_shape(inputs).text);
  print_scaling(inputs);
  if (class_count(model)) {
    print_classes(model);
  } else {
    printf("Targets:    %zu, ", minnow_model_outputs(model));
    print_scaling(json_object_get(metadata, "targets"));
  }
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
    .summary = "Describe a model: layers, shapes, classes, training",
    .example = "minnow show digits.safetensors",
    .takes_model = true,
    .run = show,
};
