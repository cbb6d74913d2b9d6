/* minnow show: what a model file holds. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_CLASSES = 100, LISTED_COLUMNS = 100 };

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

static void print_class_names(const minnow_model *model) {
  size_t classes = class_count(model);
  printf("Classes:    %zu:", classes);
  for (size_t i = 0; i < classes && i < LISTED_CLASSES; i++) {
    fputs(i ? ", " : " ", stdout);
    fputs(class_label(model, i, NAME_COLUMN).text, stdout);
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

static Label category_label(const void *categories, size_t index, int width) {
  return label(json_string_value(json_array_get(categories, index)), width);
}

/* Ends a line with what an input column holds. */
static void print_contents(const json_t *column) {
  const json_t *categories = json_object_get(column, "categories");
  size_t count = json_array_size(categories);
  size_t pooled = json_array_size(json_object_get(column, "pooled"));
  if (categories)
    printf("%zu categor%s: %s", count, count == 1 ? "y" : "ies",
           list_of(categories, count, category_label).text);
  else
    printf("numbers, with a mean of %g", json_number_value(json_object_get(column, "mean")));
  if (pooled)
    printf("; %zu rare ones are pooled", pooled);
  putchar('\n');
}

static void print_columns(const minnow_model *model, const json_t *table) {
  size_t count = input_count(model), listed = count < LISTED_COLUMNS ? count : LISTED_COLUMNS;
  int width = widest(model, listed, input_label, sizeof "Input" - 1);
  printf("\nColumn  %-*s  Holds\n", width, "Input");
  for (size_t i = 0; i < listed; i++) {
    Label name = input_label(model, i, width);
    printf("%6zu  %s%*s  ", minnow_model_input(model, i)->position, name.text, width - name.width,
           "");
    print_contents(json_array_get(json_object_get(table, "inputs"), i));
  }
  if (listed < count)
    printf("and %zu more (--json lists them all)\n", count - listed);
}

static int64_t integer(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static void print_checkpoint(const json_t *checkpoint, int64_t epochs) {
  int64_t step = integer(checkpoint, "step");
  const json_t *best = json_object_get(checkpoint, "best_loss");
  printf("Checkpoint: --resume goes on from step %" PRId64 " of epoch %" PRId64, step, epochs);
  if (best)
    printf("; the best so far is epoch %" PRId64 ", with a loss of %.5g",
           integer(checkpoint, "best_epoch"), json_number_value(best));
  putchar('\n');
}

static void print_model(const minnow_model *model, const json_t *metadata) {
  const json_t *inputs = json_object_get(metadata, "inputs");
  const json_t *table = json_object_get(metadata, "table");
  const json_t *checkpoint = json_object_get(metadata, "checkpoint");
  size_t targets = json_array_size(json_object_get(table, "targets"));
  print_layers(model, input_shape(inputs));
  printf("Inputs:     %s, ", input_shape(inputs).text);
  print_scaling(inputs);
  if (class_count(model)) {
    if (targets)
      say(stdout, "Target:     %s", list_of(model, targets, target_label).text);
    print_class_names(model);
  } else {
    printf(targets ? "Targets:    %zu (%s), " : "Targets:    %zu%s, ", minnow_model_outputs(model),
           list_of(model, targets, target_label).text);
    print_scaling(json_object_get(metadata, "targets"));
  }
  say(stdout, "Loss:       %s", json_string_value(json_object_get(metadata, "loss")));
  say(stdout, "Epochs:     %" PRId64, integer(metadata, "epochs_done"));
  if (checkpoint)
    print_checkpoint(checkpoint, integer(metadata, "epochs_done"));
  print_options(json_object_get(metadata, "options"));
  if (table)
    print_columns(model, table);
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
    .example = "minnow show model",
    .takes_model = true,
    .run = show,
};
