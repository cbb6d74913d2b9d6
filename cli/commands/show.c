/* minnow show: what a model file holds. */
#include "commands/commands.h"
#include "output/names.h"

#include <inttypes.h>

enum { LISTED_CLASSES = 100, LISTED_COLUMNS = 100, DATE_PARTS = 3 };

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
    sizes = with_item(sizes, json_integer((json_int_t)shape[axis]));
  return sizes;
}

static json_t *layer_shapes_json(const minnow_model *model) {
  json_t *shapes = json_array();
  const minnow_layer *layer;
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++)
    shapes = with_item(shapes, shape_json(layer->shape, layer->rank));
  return shapes;
}

static json_t *tensors_json(const minnow_model *model) {
  json_t *tensors = json_object();
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++)
    tensors = with_key(tensors, tensor->name, shape_json(tensor->shape, tensor->rank));
  return tensors;
}

static void emit_model(minnow_model *model, json_t *metadata) {
  const minnow_options *options = minnow_model_options(model);
  json_t *event = json_pack(
      "{ss sI sI sI so so ss ss}", "event", "model", "features",
      (json_int_t)minnow_model_features(model), "outputs", (json_int_t)minnow_model_outputs(model),
      "parameters", (json_int_t)minnow_model_parameters(model), "shapes", layer_shapes_json(model),
      "tensors", tensors_json(model), "layers", minnow_options_get(options, "layers"), "loss",
      minnow_options_get(options, "loss"));
  json_object_update_missing(event, metadata);
  emit(event);
}

/* How much of a layer's text goes on one line of the table. A long block is broken at blanks. */
static int line_length(const char *text) {
  size_t length = strcspn(text, " "), next;
  while (text[length] && (next = length + 1 + strcspn(text + length + 1, " ")) <= NAME_COLUMN)
    length = next;
  return (int)length;
}

static const char *next_line(const char *text) {
  text += line_length(text);
  return text + (*text == ' ');
}

static void print_layers(const minnow_model *model, ShapeText inputs) {
  const minnow_layer *layer;
  int width = 16;
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++)
    for (const char *line = layer->text; *line; line = next_line(line))
      width = line_length(line) > width ? line_length(line) : width;
  printf("| Layer | %-*s |      Inputs |     Outputs | Parameters |\n", width, "Kind");
  for (size_t i = 0; (layer = minnow_model_layer(model, i)); i++) {
    ShapeText outputs = shape_text(layer->shape, layer->rank);
    say(stdout, "| %5zu | %-*.*s | %11s | %11s | %10zu |", i, width, line_length(layer->text),
        layer->text, inputs.text, outputs.text, layer->parameters);
    for (const char *line = next_line(layer->text); *line; line = next_line(line))
      printf("|       | %-*.*s | %11s | %11s | %10s |\n", width, line_length(line), line, "", "",
             "");
    inputs = outputs;
  }
  printf("\nParameters: %zu\nTensors:   ", minnow_model_parameters(model));
  const minnow_tensor *tensor;
  for (size_t i = 0; (tensor = minnow_model_tensor(model, i)); i++)
    printf("%s %s %s", i ? "," : "", tensor->name, shape_text(tensor->shape, tensor->rank).text);
  putchar('\n');
}

static ShapeText input_shape(minnow_model *model) {
  const char *image = minnow_options_get(minnow_model_options(model), "shape");
  ShapeText spelled = shape_text((size_t[]){minnow_model_features(model)}, 1);
  if (image)
    snprintf(spelled.text, sizeof spelled.text, "%s", image);
  return spelled;
}

static const char *scaling_kind(const json_t *preprocessing, const char *rows) {
  const json_t *scaling = json_object_get(json_object_get(preprocessing, rows), "scaling");
  return json_string_value(json_object_get(scaling, "kind"));
}

/* Ends a line with how the "inputs" or the "targets" are scaled in a list of preprocessings. */
static void print_scaling(const json_t *list, const char *rows) {
  const json_t *first = json_array_get(list, 0);
  const json_t *scaling = json_object_get(json_object_get(first, rows), "scaling");
  const char *kind = scaling_kind(first, rows);
  bool alike = true;
  for (size_t i = 1; i < json_array_size(list); i++)
    alike = alike && !strcmp(scaling_kind(json_array_get(list, i), rows), kind);
  if (alike && !strcmp(kind, "log")) {
    kind = json_string_value(json_object_get(json_object_get(scaling, "then"), "kind"));
    puts(strcmp(kind, "none") ? "as standardised logarithms" : "as logarithms");
  } else if (!alike)
    puts("scaled in more than one way");
  else if (!strcmp(kind, "divide"))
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

void print_options(json_t *options) {
  const char *name;
  json_t *value;
  json_object_foreach(options, name, value) {
    if (json_is_false(value) || json_is_null(value))
      continue;
    printf(" --");
    put_text(stdout, name);
    if (!json_is_true(value))
      putchar(' ');
    if (!strcmp(name, "layers"))
      printf("\"%s\"", json_string_value(value));
    else if (json_is_string(value))
      put_text(stdout, json_string_value(value));
    else if (!json_is_true(value))
      json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
  }
  putchar('\n');
}

typedef struct {
  const minnow_model *model;
  size_t index;
} Input;

static Label category_label(const void *owner, size_t index, int width) {
  const Input *input = owner;
  return label(minnow_model_category(input->model, input->index, index), width);
}

static void print_coding(const json_t *coding) {
  const size_t edges = json_array_size(json_object_get(coding, "edges"));
  if (edges)
    printf("; %zu bins", edges - 1);
  if (json_object_get(coding, "tails"))
    printf("; long-tailed");
  if (json_object_get(coding, "embedded"))
    printf("; embedded");
  if (json_object_get(coding, "indicator"))
    printf("; a missing cell is marked");
}

/* Starts a line with what an input column holds. An ensemble has no one `column` of metadata. */
static void print_contents(Input input, const json_t *column, const json_t *coding) {
  size_t count = 0, pooled = json_array_size(json_object_get(column, "pooled"));
  double low, high;
  while (minnow_model_category(input.model, input.index, count))
    count++;
  if (minnow_model_input(input.model, input.index)->categorical)
    printf("%zu categor%s: %s", count, count == 1 ? "y" : "ies",
           list_of(&input, count, category_label).text);
  else if (!json_unpack(json_object_get(coding, "range"), "[FF]", &low, &high))
    printf("numbers from %g to %g", low, high);
  else
    printf(column ? "numbers, with a mean of %g" : "numbers",
           json_number_value(json_object_get(column, "mean")));
  if (pooled)
    printf("; %zu rare ones are pooled", pooled);
  print_coding(coding);
}

static const json_t *encoding_in(const json_t *preprocessing) {
  return json_object_get(json_object_get(preprocessing, "inputs"), "encoding");
}

static void print_columns(const minnow_model *model, const json_t *metadata) {
  const json_t *columns = json_object_get(json_object_get(metadata, "table"), "inputs");
  const json_t *codings = json_object_get(encoding_in(metadata), "variables");
  size_t count = input_count(model), listed = count < LISTED_COLUMNS ? count : LISTED_COLUMNS;
  int width = widest(model, listed, input_label, sizeof "Input" - 1);
  printf("\nColumn  %-*s  Holds\n", width, "Input");
  for (size_t i = 0, variable = 0; i < listed; i++) {
    const bool date = minnow_model_input_is_date(model, i);
    Label name = input_label(model, i, width);
    printf("%6zu  %s%*s  ", minnow_model_input(model, i)->position, name.text, width - name.width,
           "");
    if (date)
      printf("dates or times, for their month, weekday and hour");
    else
      print_contents((Input){model, i}, json_array_get(columns, i),
                     json_array_get(codings, variable));
    putchar('\n');
    variable += date ? DATE_PARTS : 1;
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

/* Starts a line with the columns, and what the first layer gets of them, as train counts both. */
static void print_input_count(minnow_model *model) {
  const size_t columns = input_count(model), features = minnow_model_features(model);
  const size_t numbers = minnow_model_member(model, 0) ? 0 : minnow_model_layer(model, 0)->inputs;
  if (columns)
    printf("Inputs:     %zu column%s, ", columns, plural(columns));
  else
    printf("Inputs:     %s, ", input_shape(model).text);
  if (numbers && numbers != (columns ? columns : features))
    printf("%sas %zu number%s, ", numbers == features ? "" : "encoded ", numbers, plural(numbers));
}

static void print_task(minnow_model *model, const json_t *preprocessings) {
  size_t targets = 0;
  while (minnow_model_target(model, targets))
    targets++;
  print_input_count(model);
  if (json_is_true(json_object_get(encoding_in(json_array_get(preprocessings, 0)), "clip")))
    puts("scaled by their quartiles and clipped");
  else
    print_scaling(preprocessings, "inputs");
  if (class_count(model)) {
    if (targets)
      say(stdout, "Target:     %s", list_of(model, targets, target_label).text);
    print_class_names(model);
  } else {
    printf(targets ? "Targets:    %zu (%s), " : "Targets:    %zu%s, ", target_count(model),
           list_of(model, targets, target_label).text);
    print_scaling(preprocessings, "targets");
  }
  say(stdout, "Loss:       %s", minnow_options_get(minnow_model_options(model), "loss"));
}

static minnow_status print_net(minnow_model *model, json_t *metadata) {
  const json_t *checkpoint = json_object_get(metadata, "checkpoint");
  json_t *only = json_pack("[O]", metadata);
  if (!only)
    return out_of_memory();
  print_layers(model, encoding_in(metadata) ? shape_text(&minnow_model_layer(model, 0)->inputs, 1)
                                            : input_shape(model));
  print_task(model, only);
  json_decref(only);
  say(stdout, "Epochs:     %" PRId64, integer(metadata, "epochs_done"));
  if (checkpoint)
    print_checkpoint(checkpoint, integer(metadata, "epochs_done"));
  printf("Options:   ");
  print_options(json_object_get(metadata, "options"));
  return MINNOW_OK;
}

static minnow_status print_ensemble(minnow_model *model, json_t *metadata) {
  json_t *shared;
  minnow_status status = print_members(model, json_object_get(metadata, "members"), &shared);
  if (!status) {
    printf("\nParameters: %zu\n", minnow_model_parameters(model));
    print_task(model, json_object_get(metadata, "preprocessing"));
    json_object_del(shared, "loss");
    printf("Options:   ");
    print_options(shared);
  }
  json_decref(shared);
  return status;
}

static minnow_status print_model(minnow_model *model, json_t *metadata) {
  TRY((minnow_model_member(model, 0) ? print_ensemble : print_net)(model, metadata));
  if (minnow_model_input(model, 0))
    print_columns(model, metadata);
  return MINNOW_OK;
}

static minnow_status show(Job *job) {
  const char *text;
  CALL(minnow_model_load(job->model_path, &job->model));
  CALL(minnow_model_metadata(job->model, &text));
  json_t *metadata = json_loads(text, 0, NULL);
  if (!metadata)
    return out_of_memory();
  minnow_status status = MINNOW_OK;
  if (job->json)
    emit_model(job->model, metadata);
  else
    status = print_model(job->model, metadata);
  json_decref(metadata);
  return status;
}

const Command show_command = {
    .name = "show",
    .summary = "Describe a model: layers, inputs, classes, training",
    .example = "minnow show model",
    .takes_model = true,
    .run = show,
};
