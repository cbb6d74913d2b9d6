/* Writes a model's metadata as JSON, and reads it back trusting nothing. */
#include "model/metadata.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MAX_EPOCHS_DONE ((json_int_t)1 << 53) /* exact in every JSON reader */

/* ---- Writing. NULL stands for having run out of memory, and json_pack passes it on. ---- */

/* `width` is that of the rows that it scales. */
static json_t *scaling_json(const Scaling *scaling, size_t width) {
  if (scaling->mean)
    return json_pack("{s:s, s:o, s:o}", "kind",
                     scaling->groups < width ? "standard_by_channel" : "standard", "mean",
                     mn_reals_to_json(scaling->mean, scaling->groups), "deviation",
                     mn_reals_to_json(scaling->deviation, scaling->groups));
  double by = scaling->divisor;
  if (by == 1)
    return json_pack("{s:s}", "kind", "none");
  bool whole = by <= INT32_MAX && by == (int32_t)by;
  return json_pack("{s:s, s:o}", "kind", "divide", "by",
                   whole ? json_integer((json_int_t)by) : json_real(by));
}

static json_t *shape_json(Shape shape) {
  return json_pack(shape.height ? "[III]" : "[I]", (json_int_t)shape.channels,
                   (json_int_t)shape.height, (json_int_t)shape.width);
}

static json_t *targets_json(const minnow_model *model) {
  json_int_t count = (json_int_t)model->net.outputs;
  json_t *scaling = scaling_json(&model->target_scaling, model->net.outputs);
  if (model->log_targets)
    scaling = json_pack("{s:s, s:o}", "kind", "log", "then", scaling);
  json_t *object = json_pack("{s:I, s:o}", "count", count, "scaling", scaling);
  Levels levels = model->levels;
  if (levels.low != levels.high)
    object =
        mn_json_set(object, "levels", json_pack("[ff]", (double)levels.low, (double)levels.high));
  if (!model->never_negative)
    return object;
  json_t *flags = json_array();
  for (size_t o = 0; o < model->net.outputs; o++)
    flags = mn_json_append(flags, json_boolean(model->never_negative[o]));
  return mn_json_set(object, "never_negative", flags);
}

static json_t *options_json(const minnow_model *model) {
  json_t *object = mn_options_to_json(&model->options), *value;
  const char *name;
  json_object_foreach(model->foreign_options, name, value) {
    object = mn_json_set(object, name, json_deep_copy(value));
  }
  return object;
}

json_t *mn_metadata_to_json(const minnow_model *model, bool checkpoint) {
  const Net *net = &model->net;
  const Run *run = &model->run;
  const Schema *schema = &model->schema;
  bool classes = model->classes.count;
  json_t *inputs = json_pack("{s:o, s:o}", "shape", shape_json(net->input), "scaling",
                             scaling_json(&model->scaling, net->features));
  if (model->channels_last)
    inputs = mn_json_set(inputs, "channels_last", json_true());
  const Scaling *scaling = &model->scaling;
  if (scaling->ranged) {
    inputs = mn_json_set(inputs, "lowest", mn_reals_to_json(scaling->lowest, scaling->ranged));
    inputs = mn_json_set(inputs, "highest", mn_reals_to_json(scaling->highest, scaling->ranged));
  }
  if (model->encoding.count)
    inputs = mn_json_set(inputs, "encoding", mn_encoding_to_json(&model->encoding, schema));
  json_t *root = json_pack(
      "{s:i, s:s, s:b, s:s, s:o, s:o, s:I, s:o}", "format", format_to_write(model), "layers",
      net->text, "bias", net->bias, "loss", mn_option_text(&model->options, OPTION_LOSS), "inputs",
      inputs, classes ? "classes" : "targets",
      classes ? mn_names_to_json(&model->classes) : targets_json(model), "epochs_done",
      (json_int_t)(checkpoint ? run->first_epoch + run->stop_state.epochs : model->epochs_done),
      "options", options_json(model));
  if (schema->input_count)
    root = mn_json_set(root, "table", mn_schema_to_json(schema));
  return checkpoint ? mn_json_set(root, "checkpoint", mn_run_to_json(run)) : root;
}

/* No byte of a name takes more than 7 in the header, where its escape is escaped again. */
static size_t most_bytes_of(const Names *names) {
  size_t bytes = 0;
  for (size_t i = 0; i < names->count; i++)
    bytes += 7 * strlen(names->names[i]) + 8;
  return bytes;
}

static size_t most_bytes_of_fields(const Field *fields, size_t count) {
  size_t bytes = 0;
  for (const Field *field = fields; count--; field++)
    bytes += 128 + 7 * (field->about.name ? strlen(field->about.name) : 0) +
             most_bytes_of(&field->categories) + most_bytes_of(&field->pooled);
  return bytes;
}

Status mn_metadata_check_size(const minnow_model *model) {
  enum { LEAST_REAL = 4, MOST_REAL = 26, FOR_THE_REST = 2000000 }; /* bytes */
  const Schema *schema = &model->schema;
  size_t room = MAX_MODEL_HEADER - FOR_THE_REST;
  size_t reals =
      2 * (model->scaling.groups + model->scaling.ranged + model->target_scaling.groups) +
      mn_schema_width(schema);
  for (size_t i = 0; i < model->encoding.count; i++)
    reals += model->encoding.codings[i].bins + 2 * model->encoding.codings[i].tail_count +
             5; /* with its range and its keys */
  size_t size = MOST_REAL * reals + most_bytes_of(&model->classes) +
                most_bytes_of_fields(schema->inputs, schema->input_count) +
                most_bytes_of_fields(schema->targets, schema->target_count);
  if (size > room && LEAST_REAL * reals <= room) { /* the bounds do not settle it */
    size = 0;
    TRY(mn_json_add_quoted_size(mn_metadata_to_json(model, false), &size));
  }
  if (size <= room)
    return MINNOW_OK;
  return UNSOUND("the model could not be saved: its names, categories and scaling would pass the "
                 "limit of %s for its header; %suse --scale none",
                 mn_bytes_text(MAX_MODEL_HEADER).text,
                 schema->input_count ? "--drop columns of long or varied text, or " : "");
}

/* ---- Reading ---- */

/* `shape` is that of the rows that it scales. */
static Status read_scaling(json_t *object, Shape shape, Scaling *scaling) {
  const char *kind = json_string_value(json_object_get(object, "kind"));
  scaling->divisor = 1;
  if (!kind)
    return UNSOUND("the scaling has no \"kind\"");
  if (!strcmp(kind, "none"))
    return MINNOW_OK;
  if (!strcmp(kind, "divide")) {
    scaling->divisor = json_number_value(json_object_get(object, "by"));
    return mn_fits_float(scaling->divisor, true)
               ? MINNOW_OK
               : UNSOUND("the scaling's \"by\" is not a positive number that float32 can hold");
  }
  bool by_channel = !strcmp(kind, "standard_by_channel");
  if (!by_channel && strcmp(kind, "standard"))
    return UNSOUND("the scaling's kind \"%s\" is unknown", kind);
  if (by_channel && !shape.height)
    return UNSOUND("the scaling is by channel, but there is no image");
  scaling->groups = by_channel ? shape.channels : shape_size(shape);
  TRY(mn_reals_from_json(json_object_get(object, "mean"), "mean", scaling->groups, false,
                         &scaling->mean));
  return mn_reals_from_json(json_object_get(object, "deviation"), "deviation", scaling->groups,
                            true, &scaling->deviation);
}

static Status read_shape(json_t *array, Shape *shape) {
  json_int_t channels, height = 1, width = 1;
  bool image = json_array_size(array) == 3;
  if (json_unpack(array, image ? "[III]" : "[I!]", &channels, &height, &width))
    return UNSOUND("the inputs' \"shape\" is not one or three whole numbers");
  double features = (double)channels * (double)height * (double)width;
  if (channels < 1 || height < 1 || width < 1 || features > (double)MAX_FEATURES)
    return UNSOUND("the \"shape\" gives %.0f inputs; each size is at least 1, and the limit is %zu",
                   features, MAX_FEATURES);
  *shape = (Shape){(size_t)channels, image ? (size_t)height : 0, image ? (size_t)width : 0};
  return MINNOW_OK;
}

static Status read_classes(json_t *array, const Net *net, Names *classes) {
  size_t count = json_array_size(array);
  if (is_regression(net->loss))
    return UNSOUND("the loss %s needs \"targets\", not \"classes\"", mn_loss_name(net->loss));
  if (!count || count > MAX_CLASSES)
    return UNSOUND("there are %zu classes; the limits are 1 and %zu", count, MAX_CLASSES);
  if (count != class_capacity(net))
    return UNSOUND("there are %zu classes for %zu outputs", count, net->outputs);
  return mn_names_from_json(array, "class", classes);
}

static Status read_levels(json_t *array, Levels *levels) {
  double low, high;
  if (json_unpack(array, "[FF!]", &low, &high) || fmax(-low, high) > FLT_MAX || low >= high)
    return UNSOUND("\"levels\" is not two float32 numbers in rising order");
  *levels = (Levels){(float)low, (float)high};
  return MINNOW_OK;
}

static Status read_floors(json_t *flags, size_t outputs, minnow_model *model) {
  if (json_array_size(flags) != outputs)
    return UNSOUND("\"never_negative\" does not list %zu outputs", outputs);
  TRY(ALLOCATE(model->never_negative, outputs));
  for (size_t o = 0; o < outputs; o++)
    model->never_negative[o] = json_is_true(json_array_get(flags, o));
  return MINNOW_OK;
}

static Status read_targets(json_t *object, const Net *net, minnow_model *model) {
  json_int_t count = json_integer_value(json_object_get(object, "count"));
  json_t *levels = json_object_get(object, "levels");
  Scaling *scaling = &model->target_scaling;
  if (net->loss == LOSS_CROSS_ENTROPY)
    return UNSOUND("the loss cross-entropy needs \"classes\", not \"targets\"");
  if (count != (json_int_t)net->outputs)
    return UNSOUND("there are %lld targets for %zu outputs", (long long)count, net->outputs);
  TRY(mn_loss_check_outputs(&model->loss_arguments, net));
  json_t *stored = json_object_get(object, "scaling");
  const char *kind = json_string_value(json_object_get(stored, "kind"));
  model->log_targets = kind && !strcmp(kind, "log");
  Status status = read_scaling(model->log_targets ? json_object_get(stored, "then") : stored,
                               output_shape(net), scaling);
  if (status)
    return mn_blame(status, "in \"targets\"");
  if (!scales_targets(net->loss) && (scaling->mean || scaling->divisor != 1 || model->log_targets))
    return UNSOUND("the targets are scaled, but the outputs are %s",
                   loss_target(net->loss) == TARGET_COUNT ? "rates" : "probabilities");
  if (json_object_get(object, "never_negative"))
    TRY(read_floors(json_object_get(object, "never_negative"), net->outputs, model));
  return levels ? read_levels(levels, &model->levels) : MINNOW_OK;
}

static Status read_ranges(json_t *inputs, size_t variables, Scaling *scaling) {
  json_t *lowest = json_object_get(inputs, "lowest"), *highest = json_object_get(inputs, "highest");
  if (!lowest && !highest)
    return MINNOW_OK;
  TRY(mn_reals_from_json(lowest, "lowest", variables, false, &scaling->lowest));
  TRY(mn_reals_from_json(highest, "highest", variables, false, &scaling->highest));
  scaling->ranged = variables;
  return MINNOW_OK;
}

/* Reads the layout, the columns and the encoding, which decide what the net takes. */
static Status read_inputs(json_t *preprocessing, minnow_model *model, NetSpec *spec) {
  json_t *table = json_object_get(preprocessing, "table");
  json_t *inputs = json_object_get(preprocessing, "inputs");
  json_t *encoding = json_object_get(inputs, "encoding");
  json_t *last = json_object_get(inputs, "channels_last");
  const size_t features = shape_size(spec->input);
  if (last && !json_is_boolean(last))
    return UNSOUND("\"channels_last\" is neither true nor false");
  model->channels_last = json_is_true(last);
  Status status = table ? mn_schema_from_json(table, &model->schema) : MINNOW_OK;
  if (status)
    return mn_blame(status, "in \"table\"");
  if (table && mn_schema_width(&model->schema) != features)
    return UNSOUND("the columns of \"table\" do not fit a net of %zu inputs", features);
  TRY(read_ranges(inputs, mn_variable_count(&model->schema, features), &model->scaling));
  if (encoding && spec->input.height)
    return UNSOUND("an image has no \"encoding\"");
  if (encoding &&
      (status = mn_encoding_from_json(encoding, &model->schema, features, &model->encoding)))
    return mn_blame(status, "in \"encoding\"");
  spec->encoded = mn_encoded_shape(&model->encoding, &model->schema);
  return MINNOW_OK;
}

static Status check_target_columns(const Net *net, minnow_model *model) {
  size_t targets = model->classes.count ? 1 : net->outputs / outputs_per_target(model);
  if (model->schema.target_count && model->schema.target_count != targets)
    return UNSOUND("the columns of \"table\" do not fit a net of %zu targets", targets);
  if (is_autoencoder(model) && (!measures_error(net->loss) || model->log_targets ||
                                targets != net->outputs || targets != net->features))
    return UNSOUND("the outputs of an autoencoder are not its %zu inputs", net->features);
  mn_model_mark_targets(model);
  return MINNOW_OK;
}

Status mn_metadata_read_format(json_t *root, int *format) {
  json_int_t found = json_integer_value(json_object_get(root, "format"));
  if (found > MODEL_FORMAT)
    return UNSOUND("format %lld is newer than the %d that minnow " MINNOW_VERSION
                   " reads; upgrade minnow",
                   (long long)found, MODEL_FORMAT);
  if (found < 1)
    return UNSOUND("there is no sound \"format\" version");
  *format = (int)found;
  return MINNOW_OK;
}

/* A later release may have more layers and losses. */
static Status of_another_release(Status status) {
  if (status != MINNOW_BAD_USAGE)
    return status;
  return mn_blame(status,
                  "minnow " MINNOW_VERSION " cannot run this net, though a later release may");
}

Status mn_metadata_read(Description description, minnow_model *model, Net *net, bool *best) {
  const char *layers, *loss;
  int bias;
  json_int_t epochs_done;
  json_t *shape, *scaling, *options, *classes = description.classes;
  json_t *targets = json_object_get(description.preprocessing, "targets");
  TRY(mn_json_unpack(description.net, "{s:s, s:b, s:s, s:I, s:o}", "layers", &layers, "bias", &bias,
                     "loss", &loss, "epochs_done", &epochs_done, "options", &options));
  TRY(mn_json_unpack(description.preprocessing, "{s:{s:o, s:o}}", "inputs", "shape", &shape,
                     "scaling", &scaling));
  if (!classes == !targets)
    return UNSOUND("there must be either \"classes\" or \"targets\"");
  if (epochs_done < 0 || epochs_done > MAX_EPOCHS_DONE)
    return UNSOUND("\"epochs_done\" cannot be %lld", (long long)epochs_done);
  if (!json_is_object(options))
    return UNSOUND("\"options\" is not an object");

  model->epochs_done = epochs_done;
  TRY(mn_options_from_json(&model->options, options, &model->foreign_options));
  TRY(of_another_release(mn_option_set(&model->options, OPTION_LOSS, loss)));
  TRY(mn_loss_parse(loss, &model->loss_arguments));
  NetSpec spec = {.loss = mn_option_loss(&model->options), .bias = bias};
  TRY(read_shape(shape, &spec.input));
  TRY(read_scaling(scaling, spec.input, &model->scaling));
  TRY(read_inputs(description.preprocessing, model, &spec));
  TRY(of_another_release(mn_net_parse(net, layers, spec)));
  model->target_scaling.divisor = 1;
  TRY(classes ? read_classes(classes, net, &model->classes) : read_targets(targets, net, model));
  TRY(check_target_columns(net, model));
  json_t *run = description.checkpoint;
  return run ? mn_run_from_json(run, epochs_done, &model->run, best) : MINNOW_OK;
}
