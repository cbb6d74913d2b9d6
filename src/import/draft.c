/* Makes a model of a draft by way of a model file's metadata, so that whatever is imported passes
 * the checks of whatever is loaded. */
#include "import/draft.h"

#include "base/utf8.h"
#include "model/metadata.h"

#include <math.h>
#include <stdio.h>

/* Reads an option that has one number, or one for each channel. */
static Status read_numbers(const Draft *draft, OptionId id, double **numbers, size_t *count) {
  const char *text = mn_option_text(draft->options, id), *name = minnow_option_at(id)->name;
  *count = !!text;
  for (const char *at = text; at && *at; at++)
    *count += *at == ',';
  if (*count > 1 && *count != draft->input.channels)
    return FAIL(MINNOW_BAD_USAGE, "--%s has %zu numbers, but the input is %s; give one, or %zu",
                name, *count, mn_shape_text(draft->input).text, draft->input.channels);
  TRY(TAKE(draft->arena, *numbers, *count));
  for (size_t i = 0; i < *count; i++) {
    char word[64];
    text += strspn(text, " ");
    const size_t length = strcspn(text, ",");
    snprintf(word, sizeof word, "%.*s", (int)min_size(length, sizeof word - 1), text);
    if (length >= sizeof word || !mn_parse_real(word, &(*numbers)[i]) ||
        !mn_fits_float((*numbers)[i], id != OPTION_MEAN))
      return FAIL(MINNOW_BAD_USAGE, "--%s takes numbers%s, not \"%s\"", name,
                  id == OPTION_MEAN ? "" : " above 0", word);
    text += length + (text[length] == ',');
  }
  return MINNOW_OK;
}

Status mn_draft_scaling(const Draft *draft, Affine *scaling) {
  static const OptionId order[] = {OPTION_DIVIDE, OPTION_MEAN, OPTION_DEVIATION};
  *scaling = (Affine){0};
  for (size_t i = 0; i < COUNT(order); i++) {
    double *scales, *shifts;
    size_t count;
    TRY(read_numbers(draft, order[i], &scales, &count));
    TRY(TAKE(draft->arena, shifts, count));
    for (size_t at = 0; at < count; at++) {
      shifts[at] = order[i] == OPTION_MEAN ? -scales[at] : 0;
      scales[at] = order[i] == OPTION_MEAN ? 1 : 1 / scales[at];
    }
    TRY(mn_affine_then(draft->arena, scaling, (Affine){count, scales, shifts}));
  }
  return MINNOW_OK;
}

/* The SCALING of docs/model-format.md, for rows of that shape. The net gets what `affine` makes of
 * an input, and a target is what it makes of the net's output. */
static Status scaling_json(Arena *arena, Affine affine, bool of_targets, Shape shape,
                           json_t **json) {
  const size_t groups = affine.groups > shape.channels ? shape_size(shape) : shape.channels;
  const bool divides = affine.groups == 1 && *affine.shifts == 0;
  const size_t count = !affine.groups ? 0 : divides ? 1 : groups;
  double *means;
  TRY(TAKE(arena, means, 2 * count));
  double *deviations = means + count;
  for (size_t i = 0; i < count; i++) {
    const double scale = affine_scale(affine, i, count), shift = affine_shift(affine, i, count);
    means[i] = of_targets ? shift : 0 - shift / scale;
    deviations[i] = of_targets ? scale : 1 / scale;
    if (!mn_fits_float(means[i], false) || !mn_fits_float(deviations[i], true))
      return UNSOUND("the scaling of the %s is past float32's range",
                     of_targets ? "outputs" : "inputs");
  }
  if (divides && (float)(1 / round(*deviations)) == (float)(1 / *deviations))
    *deviations = round(*deviations); /* as float32's 1/255 stands for a division by 255 */
  *json = !count    ? json_pack("{s:s}", "kind", "none")
          : divides ? json_pack("{s:s, s:f}", "kind", "divide", "by", *deviations)
                    : json_pack("{s:s, s:o, s:o}", "kind",
                                groups < shape_size(shape) ? "standard_by_channel" : "standard",
                                "mean", mn_reals_to_json(means, count), "deviation",
                                mn_reals_to_json(deviations, count));
  return MINNOW_OK;
}

static Status targets_json(const Draft *draft, const Net *net, json_t **json) {
  json_t *scaling;
  TRY(scaling_json(draft->arena, draft->layers.targets, true, output_shape(net), &scaling));
  if (draft->log_targets)
    scaling = json_pack("{s:s, s:o}", "kind", "log", "then", scaling);
  *json = json_pack("{s:I, s:o}", "count", (json_int_t)net->outputs, "scaling", scaling);
  if (!draft->floors.groups)
    return MINNOW_OK;
  json_t *flags = json_array();
  for (size_t i = 0; flags && i < net->outputs; i++)
    flags = mn_json_append(flags, json_boolean(affine_scale(draft->floors, i, net->outputs) != 0));
  *json = mn_json_set(*json, "never_negative", flags);
  return MINNOW_OK;
}

static Status read_classes(const char *text, size_t count, json_t **json) {
  NameSet seen = {0};
  Status status = is_utf8(text) ? MINNOW_OK : FAIL(MINNOW_BAD_USAGE, "--classes is not UTF-8 text");
  for (bool more = true; !status && more;) {
    const size_t length = strcspn(text, ","), before = seen.list.count;
    status = mn_name_set_add(&seen, text, length, &(int32_t){0});
    if (!status && (!length || seen.list.count == before))
      status = FAIL(MINNOW_BAD_USAGE, "--classes has an empty name, or one name twice");
    more = text[length];
    text += length + more;
  }
  if (!status && seen.list.count != count)
    status = FAIL(MINNOW_BAD_USAGE, "--classes names %zu, but the net tells %zu apart",
                  seen.list.count, count);
  *json = status ? NULL : mn_names_to_json(&seen.list);
  mn_name_set_release(&seen);
  return status;
}

static Status classes_json(const Draft *draft, const Net *net, json_t **json) {
  const size_t count = class_capacity(net);
  if (count < 2 || count > MAX_CLASSES)
    return UNSOUND("the net has %zu output%s, and cross-entropy takes from 2 to %zu", count,
                   plural(count), MAX_CLASSES);
  if (mn_option_given(draft->options, OPTION_CLASSES))
    return read_classes(mn_option_text(draft->options, OPTION_CLASSES), count, json);
  *json = draft->classes ? json_incref(draft->classes) : json_array();
  for (size_t i = 0; !draft->classes && i < count; i++) {
    char name[24];
    snprintf(name, sizeof name, "%zu", i);
    *json = mn_json_append(*json, json_string(name));
  }
  return MINNOW_OK;
}

/* *root is to be released even after a failure. */
static Status describe(const Draft *draft, const Net *net, json_t **root) {
  const Shape input = draft->input;
  json_t *scaling, *task;
  TRY(scaling_json(draft->arena, draft->layers.inputs, false, input, &scaling));
  json_t *shape = json_pack(input.height ? "[III]" : "[I]", (json_int_t)input.channels,
                            (json_int_t)input.height, (json_int_t)input.width);
  *root = json_pack("{s:s, s:b, s:s, s:i, s:{s:o*}, s:{s:o, s:o, s:O*}}", "layers", net->text,
                    "bias", net->bias, "loss", draft->loss, "epochs_done", 0, "options",
                    "autoencoder", draft->autoencoder ? json_true() : NULL, "inputs", "shape",
                    shape, "scaling", scaling, "encoding", draft->encoding);
  TRY((draft->classifies ? classes_json : targets_json)(draft, net, &task));
  *root = mn_json_set(*root, draft->classifies ? "classes" : "targets", task);
  return *root ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

/* An encoding widens the row, but changes no later shape. */
static Status parse_net(const Draft *draft, Net *net) {
  const NetSpec spec = {.input = draft->input,
                        .loss = mn_loss_find(draft->loss),
                        .bias = draft->layers.bias,
                        .encoded.numbers = draft->encoded_width};
  LossArguments arguments;
  TRY(mn_loss_parse(draft->loss, &arguments));
  TRY(mn_net_parse(net, draft->layers.text, spec));
  if (net->outputs > MAX_FEATURES)
    return UNSOUND("the net has %zu outputs; the limit is %zu", net->outputs, MAX_FEATURES);
  return mn_loss_check_outputs(&arguments, net);
}

Status mn_draft_model(Draft *draft, minnow_model *model) {
  if (!draft->classifies && mn_option_given(draft->options, OPTION_CLASSES))
    return FAIL(MINNOW_BAD_USAGE, "--classes is for a classifier, but the loss is %s", draft->loss);
  Net net = {0};
  json_t *root = NULL;
  Status status = parse_net(draft, &net);
  if (status == MINNOW_BAD_USAGE && !mn_option_given(draft->options, OPTION_LOSS))
    status = mn_blame(MINNOW_BAD_DATA, "as the layers \"%s\"", mn_excerpt(draft->layers.text).text);
  if (!status)
    status = describe(draft, &net, &root);
  mn_net_release(&net);
  if (!status)
    status = mn_options_copy(&model->options, draft->options);
  if (!status)
    status = mn_metadata_read((Description){.net = root,
                                            .preprocessing = root,
                                            .classes = json_object_get(root, "classes")},
                              model, &net, &(bool){false});
  if (!status)
    status = mn_model_shape(model, net.text, spec_of(&net));
  mn_net_release(&net);
  json_decref(root);
  return status ? status : mn_metadata_check_size(model);
}
