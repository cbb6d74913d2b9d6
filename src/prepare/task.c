/* Settles a new model's loss, outputs and classes. */
#include "prepare/create.h"

#include "prepare/preset.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  FEWEST_IN_A_CLASS = 5,   /* rows, on average, for numbers to look like classes */
  MOST_LIKE_CLASSES = 200, /* whole numbers, likewise */
};

static bool are_indices(const Names *classes, size_t count) {
  uint64_t number;
  for (size_t i = 0; i < classes->count; i++)
    if (!mn_parse_count(classes->names[i], &number) || number >= count)
      return false;
  return true;
}

/* Names the model's classes: those that were found or, as in PyTorch, the outputs' numbers if the
 * labels are some of those. */
static Status name_outputs(minnow_model *model, const minnow_data *data, const Names *found) {
  size_t outputs = model->net.outputs, count = class_capacity(&model->net);
  if (count > MAX_CLASSES)
    return FAIL(MINNOW_BAD_USAGE, "the net has %zu outputs, past the limit of %zu classes", outputs,
                MAX_CLASSES);
  if (count == 1 && found->count <= 2)
    return FAIL(MINNOW_BAD_USAGE, "cross-entropy needs an output for each class, but the net has "
                                  "just one; use --loss binary-cross-entropy");
  if (found->count == count)
    return mn_names_copy(&model->classes, found);
  if (found->count && shape_places(output_shape(&model->net)) > 1)
    return FAIL(MINNOW_BAD_USAGE,
                "the net ends in an image of %s, but %s has %zu classes; end --layers with dense",
                mn_shape_text(output_shape(&model->net)).text, mn_truth_name(data), found->count);
  if (!are_indices(found, count))
    return FAIL(MINNOW_BAD_USAGE,
                "the net has %zu output%s, but %s has %zu classes; end --layers with dense(%zu), "
                "or with dense and no number%s",
                outputs, plural(outputs), mn_truth_name(data), found->count, found->count,
                outputs == 1 ? ", or regress on the labels' values with --loss mse" : "");
  if (found->count && outputs > 1)
    mn_note(&model->options,
            "the net has %zu outputs and the labels %zu classes, so output N stands for label N",
            outputs, found->count);
  TRY(ALLOCATE(model->classes.names, count));
  for (size_t *named = &model->classes.count; *named < count; ++*named)
    TRY(mn_format(&model->classes.names[*named], "%zu", *named));
  return MINNOW_OK;
}

static const char *target_source(const minnow_data *data) {
  return minnow_data_target_source(data) ? minnow_data_target_source(data) : "the labels";
}

/* Whether numeric labels may really be a regression's targets. A table's column could be either,
 * whereas an array of integers is as a rule labels. */
static bool may_be_amounts(const minnow_data *data, const Names *found) {
  double number;
  bool numbers = found->count > 2;
  for (size_t i = 0; numbers && i < found->count; i++)
    numbers = mn_parse_decimal(found->names[i], &number) &&
              (*found->names[i] != '0' || !found->names[i][1]);
  return numbers &&
         ((found->count > 3 && data->cells && data->files[0] && !data->schema.targets->as_text) ||
          found->count * FEWEST_IN_A_CLASS > data->rows);
}

static Status classify(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec,
                       const Names *found) {
  const minnow_data *data = origin->data;
  if (!origin->file && found->count == 1)
    return FAIL(MINNOW_BAD_DATA,
                "every row of %s has the label %s%s%s; a classifier needs two classes%s",
                mn_data_name(data), mn_excerpt(found->names[0]).text, data->cells ? " in " : "",
                data->cells ? minnow_data_target_source(data) : "",
                data->cells ? ", so name another column with --target" : "");
  if (!origin->file && !mn_option_given(&model->options, OPTION_LOSS) &&
      may_be_amounts(data, found))
    mn_note(
        &model->options,
        "the %zu whole numbers in %zu rows of %s are taken for classes; if they are amounts, use "
        "--loss mse",
        found->count, data->rows, target_source(data));
  spec.outputs = takes_probabilities(spec.loss) && found->count == 2 ? 1 : found->count;
  TRY(mn_model_shape(model, layers, spec));
  if (!found->count && takes_probabilities(spec.loss) && model->net.outputs > 1)
    return MINNOW_OK; /* with no labels to say otherwise, each output is a target of its own */
  TRY(name_outputs(model, data, found));
  const Layer *last = mn_net_last_activation(&model->net);
  if (takes_labels(spec.loss) && last && last->epilogue.activation == ACTIVATION_SIGMOID)
    mn_note(&model->options, "cross-entropy puts a softmax after the last sigmoid; leave the "
                             "sigmoid out, or use --loss binary-cross-entropy");
  if (origin->file && !are_indices(&model->classes, model->classes.count))
    mn_note(&model->options,
            "the weights name no classes, so the outputs stand for the labels in rising order");
  return MINNOW_OK;
}

static Status classify_targets(minnow_model *model, const Origin *origin, const char *layers,
                               NetSpec spec) {
  int32_t *labels;
  Names found;
  TRY(mn_data_classify(origin->data, &labels, &found));
  Status status = classify(model, origin, layers, spec, &found);
  free(labels);
  mn_names_release(&found);
  return status;
}

/* How many values a lone target takes, if they are a few whole numbers. Else 0. */
static size_t count_whole_targets(const minnow_data *data) {
  double seen[MOST_LIKE_CLASSES];
  size_t count = 0;
  for (size_t row = 0; data->targets && data->target_count == 1 && row < data->rows; row++) {
    double target = exact_target(data, row);
    size_t i = 0;
    while (i < count && seen[i] != target)
      i++;
    if (i == COUNT(seen) || target != floor(target))
      return 0;
    seen[i] = target;
    count += i == count;
  }
  return count;
}

static Status regress(minnow_model *model, const minnow_data *data, const char *layers,
                      NetSpec spec) {
  size_t values =
      data->files[0] && !mn_option_given(&model->options, OPTION_LOSS) && !model->log_targets
          ? count_whole_targets(data)
          : 0;
  if (values > 2 && values * FEWEST_IN_A_CLASS <= data->rows)
    mn_note(&model->options,
            "the %zu whole numbers in %zu rows of %s are taken for amounts; if they are classes, "
            "use --loss cross-entropy",
            values, data->rows, target_source(data));
  if (mn_option_given(&model->options, OPTION_LOSS))
    TRY(mn_loss_parse(mn_option_text(&model->options, OPTION_LOSS), &model->loss_arguments));
  size_t targets = target_columns(data);
  spec.outputs = targets * outputs_per_target(model);
  TRY(mn_model_shape(model, layers, spec));
  if (!spec.outputs || spec.outputs == model->net.outputs)
    return MINNOW_OK;
  Phrase reason = {""};
  if (spec.outputs > targets)
    snprintf(reason.text, sizeof reason.text, ", and the loss %zu levels for each",
             outputs_per_target(model));
  else if (data->labels)
    snprintf(reason.text, sizeof reason.text, ", since %s takes a label for a number",
             mn_loss_name(spec.loss));
  return FAIL(MINNOW_BAD_USAGE,
              "the net has %zu output%s, but %s has %zu target%s in a row%s; end --layers with "
              "dense(%zu), or with dense and no number%s",
              model->net.outputs, plural(model->net.outputs), mn_truth_name(data), targets,
              plural(targets), reason.text, spec.outputs,
              spec.outputs == 1 ? "; or take them for classes with --loss cross-entropy" : "");
}

/* The default loss for a net. Without labels or targets, as for bare weights that predict, the
 * net's outputs are its answers, as in PyTorch. Only a softmax of its own makes it a classifier. */
static int loss_for(const Net *net, const minnow_data *data) {
  const Layer *last = mn_net_last_activation(net);
  if (last && last->kind == LAYER_SOFTMAX)
    return LOSS_CROSS_ENTROPY;
  if (data->labels)
    return net->outputs == 1 && training_classes(data).count <= 2 ? LOSS_BINARY_CROSS_ENTROPY
                                                                  : LOSS_CROSS_ENTROPY;
  return LOSS_MSE;
}

static Status choose_default_loss(const minnow_data *data, const char *layers, NetSpec *spec) {
  spec->loss = data->targets ? LOSS_MSE : LOSS_CROSS_ENTROPY;
  if (data->targets || !layers)
    return MINNOW_OK;
  Net draft = {0};
  spec->outputs = training_classes(data).count;
  Status status = mn_net_parse(&draft, layers, *spec);
  const Layer *last = status ? NULL : mn_net_last_activation(&draft);
  if (last && last->epilogue.activation == ACTIVATION_SIGMOID && spec->outputs == 2) {
    mn_net_release(&draft); /* a last dense with no number is meant to have one output */
    spec->outputs = 1;
    status = mn_net_parse(&draft, layers, *spec);
  }
  if (!status)
    spec->loss = loss_for(&draft, data);
  mn_net_release(&draft);
  return status;
}

Status mn_task_choose(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec) {
  const minnow_data *data = origin->data;
  if (!origin->file && !target_columns(data))
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels or targets to make a model for",
                mn_data_name(data));
  spec.loss = mn_option_loss(&model->options);
  model->log_targets = mn_option_is(&model->options, OPTION_TARGET_SCALE, "log");
  if (spec.loss == NO_LOSS && model->log_targets)
    spec.loss = LOSS_MSE;
  if (spec.loss == NO_LOSS)
    TRY(choose_default_loss(data, layers, &spec));
  if (model->log_targets && !scales_targets(spec.loss))
    return FAIL(
        MINNOW_BAD_USAGE,
        "--target-scale log goes with mse, mae, huber and quantile, not with %s; leave it out",
        mn_loss_name(spec.loss));
  DefaultLayers room;
  if (!layers)
    layers = mn_default_layers(&model->options, spec, data->rows - data->validation_rows, &room);
  if (takes_labels(spec.loss) && data->targets)
    return classify_targets(model, origin, layers, spec);
  if (is_regression(spec.loss) || data->targets)
    return regress(model, data, layers, spec);
  const Names found = training_classes(data);
  return classify(model, origin, layers, spec, &found);
}

Status mn_task_inherit(minnow_model *model, const Origin *origin, const char *layers,
                       NetSpec spec) {
  const minnow_model *parent = origin->parent;

  spec.loss = mn_option_loss(&parent->options);
  spec.outputs = parent->net.outputs;
  if (mn_option_given(&model->options, OPTION_LOSS) &&
      !mn_options_agree(&model->options, &parent->options, OPTION_LOSS))
    return FAIL(MINNOW_BAD_USAGE, "%s keeps its own loss, %s; leave --loss out", origin->file,
                mn_option_text(&parent->options, OPTION_LOSS));
  if (mn_option_is(&model->options, OPTION_TARGET_SCALE, "log") && !parent->log_targets)
    return FAIL(MINNOW_BAD_USAGE,
                "%s keeps its own scaling, which takes no logarithm; leave --target-scale out",
                origin->file);
  model->log_targets = parent->log_targets;
  TRY(mn_option_set(&model->options, OPTION_LOSS, mn_option_text(&parent->options, OPTION_LOSS)));
  TRY(mn_model_shape(model, layers, spec));
  Shape made = output_shape(&model->net), kept = output_shape(&parent->net);
  bool by_channel = parent->target_scaling.mean && parent->target_scaling.groups < spec.outputs;
  bool resized = mn_model_takes_any_size(parent) && made.height && made.channels == kept.channels;
  if ((model->net.outputs != spec.outputs && !resized) ||
      (by_channel && made.channels != kept.channels))
    return FAIL(MINNOW_BAD_USAGE, "the net has %s output%s, but %s has %s; leave --layers out",
                mn_shape_text(made).text, plural(model->net.outputs), origin->file,
                mn_shape_text(kept).text);
  if (parent->target_scaling.mean && !scales_targets(model->net.loss))
    return FAIL(MINNOW_BAD_USAGE,
                "%s standardises its targets, which a softmax cannot reach; leave it out",
                origin->file);
  model->levels = parent->levels;
  return mn_names_copy(&model->classes, &parent->classes);
}
