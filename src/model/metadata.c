/* Writes a model's metadata as JSON, and reads it back trusting nothing. */
#include "model/metadata.h"

#include "model/safetensors.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1 };
#define MAX_EPOCHS_DONE ((json_int_t)1 << 53) /* exact in every JSON reader */
#define BAD(...) FAIL(MINNOW_BAD_DATA, __VA_ARGS__)

/* ---- Writing. NULL stands for having run out of memory, and json_pack passes it on. ---- */

static json_t *reals_json(const double *values, size_t count) {
  json_t *array = json_array();
  for (size_t i = 0; array && i < count; i++)
    array = mn_json_append(array, json_real(values[i]));
  return array;
}

static json_t *scaling_json(const Scaling *scaling, size_t features) {
  if (scaling->mean)
    return json_pack("{s:s, s:o, s:o}", "kind", "standard", "mean",
                     reals_json(scaling->mean, features), "deviation",
                     reals_json(scaling->deviation, features));
  double by = scaling->divisor;
  if (by == 1)
    return json_pack("{s:s}", "kind", "none");
  bool whole = by <= INT32_MAX && by == (int32_t)by;
  return json_pack("{s:s, s:o}", "kind", "divide", "by",
                   whole ? json_integer((json_int_t)by) : json_real(by));
}

static json_t *classes_json(const Classes *classes) {
  json_t *array = json_array();
  for (size_t i = 0; array && i < classes->count; i++)
    array = mn_json_append(array, json_string(classes->names[i]));
  return array;
}

Status mn_metadata_write(const minnow_model *model, char **text) {
  const Net *net = &model->net;
  json_t *inputs = json_pack("{s:[I], s:o}", "shape", (json_int_t)net->features, "scaling",
                             scaling_json(&model->scaling, net->features));
  json_t *root =
      json_pack("{s:i, s:s, s:b, s:s, s:o, s:o, s:I, s:o}", "format", FORMAT, "layers", net->text,
                "bias", net->bias, "loss", mn_option_text(&model->options, OPTION_LOSS), "inputs",
                inputs, "classes", classes_json(&model->classes), "epochs_done",
                (json_int_t)model->epochs_done, "options", mn_options_to_json(&model->options));
  return mn_json_print(root, text);
}

/* ---- Reading. Jansson has no infinity or NaN, so every number is finite. ---- */

static Status read_reals(json_t *scaling, const char *key, size_t count, bool positive,
                         double **values) {
  json_t *array = json_object_get(scaling, key);
  if (json_array_size(array) != count)
    return BAD("the scaling's \"%s\" has %zu values for %zu inputs", key, json_array_size(array),
               count);
  TRY(ALLOCATE(*values, count));
  for (size_t i = 0; i < count; i++) {
    json_t *number = json_array_get(array, i);
    (*values)[i] = json_number_value(number);
    if (!json_is_number(number) || (positive && (*values)[i] <= 0))
      return BAD("the scaling's %s[%zu] is not a %snumber", key, i, positive ? "positive " : "");
  }
  return MINNOW_OK;
}

static Status read_scaling(json_t *object, size_t features, Scaling *scaling) {
  const char *kind = json_string_value(json_object_get(object, "kind"));
  scaling->divisor = 1;
  if (!kind)
    return BAD("the scaling has no \"kind\"");
  if (!strcmp(kind, "none"))
    return MINNOW_OK;
  if (!strcmp(kind, "divide")) {
    scaling->divisor = json_number_value(json_object_get(object, "by"));
    return scaling->divisor > 0 ? MINNOW_OK : BAD("the scaling's \"by\" is not a positive number");
  }
  if (strcmp(kind, "standard"))
    return BAD("the scaling's kind \"%s\" is unknown", kind);
  TRY(read_reals(object, "mean", features, false, &scaling->mean));
  return read_reals(object, "deviation", features, true, &scaling->deviation);
}

static int by_name(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static Status check_distinct(const Classes *classes) {
  char **sorted;
  TRY(ALLOCATE(sorted, classes->count));
  memcpy(sorted, classes->names, classes->count * sizeof *sorted);
  qsort(sorted, classes->count, sizeof *sorted, by_name);
  Status status = MINNOW_OK;
  for (size_t i = 1; i < classes->count && !status; i++)
    if (!strcmp(sorted[i - 1], sorted[i]))
      status = BAD("class \"%s\" is there twice", sorted[i]);
  free(sorted);
  return status;
}

static Status read_classes(json_t *array, Classes *classes) {
  size_t count = json_array_size(array);
  if (!count || count > MAX_CLASSES)
    return BAD("there are %zu classes; the limits are 1 and %zu", count, MAX_CLASSES);
  TRY(ALLOCATE(classes->names, count));
  for (; classes->count < count; classes->count++) {
    const char *name = json_string_value(json_array_get(array, classes->count));
    if (!name)
      return BAD("classes[%zu] is not a string", classes->count);
    TRY(mn_format(&classes->names[classes->count], "%s", name));
  }
  return check_distinct(classes);
}

static Status read_root(json_t *root, minnow_model *model, Net *net) {
  json_int_t format = json_integer_value(json_object_get(root, "format"));
  if (format > FORMAT)
    return BAD("format %lld is newer than the %d that minnow " MINNOW_VERSION
               " reads; upgrade minnow",
               (long long)format, FORMAT);
  if (format != FORMAT)
    return BAD("there is no sound \"format\" version");

  const char *layers, *loss;
  int bias;
  json_int_t features, epochs_done;
  json_t *scaling, *classes, *options;
  json_error_t error;
  if (json_unpack_ex(root, &error, 0, "{s:s, s:b, s:s, s:{s:[I!], s:o}, s:o, s:I, s:o}", "layers",
                     &layers, "bias", &bias, "loss", &loss, "inputs", "shape", &features, "scaling",
                     &scaling, "classes", &classes, "epochs_done", &epochs_done, "options",
                     &options))
    return BAD("a field is missing or of the wrong type: %s", error.text);
  if (features < 1 || features > (json_int_t)MAX_FEATURES)
    return BAD("there are %lld inputs; the limits are 1 and %zu", (long long)features,
               MAX_FEATURES);
  if (epochs_done < 0 || epochs_done > MAX_EPOCHS_DONE)
    return BAD("\"epochs_done\" cannot be %lld", (long long)epochs_done);
  if (!json_is_object(options))
    return BAD("\"options\" is not an object");

  model->epochs_done = epochs_done;
  TRY(mn_options_from_json(&model->options, options));
  TRY(mn_option_set(&model->options, OPTION_LOSS, loss));
  TRY(read_scaling(scaling, (size_t)features, &model->scaling));
  TRY(read_classes(classes, &model->classes));
  TRY(mn_net_parse(net, layers, (size_t)features, model->classes.count, bias));
  if (net->outputs != model->classes.count)
    return BAD("there are %zu classes for %zu outputs", model->classes.count, net->outputs);
  return MINNOW_OK;
}

Status mn_metadata_read(const char *text, minnow_model *model, Net *net) {
  json_t *root;
  TRY(mn_json_parse(text, strlen(text), "the metadata", &root));
  Status status = read_root(root, model, net);
  json_decref(root);
  if (!status || status == MINNOW_NO_MEMORY)
    return status;
  return mn_blame(MINNOW_BAD_DATA, "in the metadata"); /* a bad option here is no wrong usage */
}
