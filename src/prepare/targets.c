/* Turns a data set's labels or targets, whichever it holds, into those that a model needs. */
#include "prepare/targets.h"

#include "base/host.h"
#include "prepare/autoencoder.h"

#include <math.h>
#include <stdlib.h>

/* Fills targets->labels from labels[rows], which are indices into `found`. */
static Status translate_labels(Targets *targets, const Names *known, const Names *found,
                               const int32_t *labels, size_t rows) {
  int32_t *indices;
  TRY(ALLOCATE(targets->labels, rows));
  TRY(ALLOCATE(indices, found->count));
  Status status = mn_classes_match(known, found, indices);
  for (size_t row = 0; !status && row < rows; row++) {
    targets->labels[row] = indices[labels[row]] < 0 ? -1 : indices[labels[row]];
    if (targets->labels[row] < 0 && !targets->unknown++)
      targets->first_unknown = mn_excerpt(found->names[labels[row]]);
    if (indices[labels[row]] == NAME_AMBIGUOUS)
      status = FAIL(MINNOW_BAD_DATA,
                    "the class \"%s\" could be more than one of the model's, which differ only in "
                    "case or spelling; write it as they do",
                    mn_excerpt(found->names[labels[row]]).text);
  }
  free(indices);
  return status;
}

static Status take_labels(Targets *targets, const Names *known, const minnow_data *data) {
  if (data->labels)
    return translate_labels(targets, known, &data->classes, data->labels, data->rows);
  int32_t *labels;
  Names found;
  TRY(mn_data_classify(data, &labels, &found));
  Status status = translate_labels(targets, known, &found, labels, data->rows);
  free(labels);
  mn_names_release(&found);
  return status;
}

/* A target in double precision; NaN for a label that is no number. */
static double target_value(const minnow_data *data, size_t row, size_t column) {
  double value;
  if (data->targets)
    return exact_target(data, row * data->target_count + column);
  return mn_parse_real(data->classes.names[data->labels[row]], &value) ? value : NAN;
}

Levels mn_find_levels(const float *targets, size_t width, const Holdout *holdout) {
  float first = targets[training_row(holdout, 0) * width], second = first;
  for (size_t i = 0; i < holdout->training; i++)
    for (size_t at = training_row(holdout, i) * width, end = at + width; at < end; at++)
      if (second == first)
        second = targets[at];
      else if (targets[at] != first && targets[at] != second)
        return (Levels){0};
  return (Levels){.low = fminf(first, second), .high = fmaxf(first, second)};
}

/* Whether the targets take just two values, which float32 holds exactly and are not centred. */
static bool has_two_levels(const minnow_data *data) {
  if (!data->targets)
    return data->classes.count == 2;
  Levels levels =
      mn_find_levels(data->targets, data->target_count, &(Holdout){.training = data->rows});
  return levels.low != levels.high && !data->target_residuals;
}

Status mn_find_target_origins(const minnow_model *model, const minnow_data *data,
                              double **origins) {
  if (is_autoencoder(model))
    return mn_own_target_origins(model, data, origins);
  size_t width = target_columns(data), each = outputs_per_target(model);
  *origins = NULL;
  if (width != target_count(model) || model->log_targets || has_two_levels(data))
    return MINNOW_OK;
  for (size_t column = 0; column < width; column++) {
    double first = target_value(data, 0, column);
    size_t row = 0;
    while (row < data->rows &&
           FAR_REACHES * fabs(target_value(data, row, column) - first) < fabs(first))
      row++;
    if (row < data->rows)
      continue;
    if (!*origins)
      TRY(ALLOCATE(*origins, width * each));
    for (size_t level = 0; level < each; level++)
      (*origins)[column * each + level] = first;
  }
  return MINNOW_OK;
}

static minnow_column target_column(const minnow_data *data, size_t index) {
  return index < data->schema.target_count ? data->schema.targets[index].about
                                           : (minnow_column){.position = index + 1};
}

Status mn_check_logarithms(const minnow_data *data, const Holdout *holdout) {
  const double least_range = 1e-4; /* of their size: about a thousand steps of float32 */
  for (size_t index = 0; index < target_columns(data); index++) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < holdout->training; i++) {
      double value = target_value(data, training_row(holdout, i), index);
      low = fmin(low, value), high = fmax(high, value);
    }
    minnow_column column = target_column(data, index);
    if (low > 0 && low < high && log(high / low) < least_range * fmax(fabs(log(high)), 1))
      return FAIL(MINNOW_BAD_USAGE,
                  "%s, %s: the targets vary by only %.2g of their size, which their logarithms "
                  "would round away; leave --target-scale log out",
                  mn_truth_name(data), mn_column_text(&column).text, high / low - 1);
  }
  return MINNOW_OK;
}

static bool is_in_range(const minnow_model *model, double value) {
  return model->log_targets ? value > 0
                            : loss_target(model->net.loss) != TARGET_COUNT || value >= 0;
}

/* What stands in for a target that is out of range in a row of weight 0. It is on the scale of the
 * others, since the printed losses count every row. */
static double stand_in(const minnow_model *model, size_t output) {
  const Scaling *scaling = &model->target_scaling;
  if (!model->log_targets)
    return 0;
  return scaling->mean ? exp(scaling->mean[scaling_group(scaling, output, model->net.outputs)]) : 1;
}

/* Fails for a target that the model's loss or scale cannot take. `at` indexes [rows][targets]. */
static Status check_range(const minnow_model *model, const minnow_data *data, size_t at,
                          double value) {
  int loss = model->net.loss;
  size_t width = target_columns(data), index = at % width;
  const RowName row = target_row_name(data, at / width);
  if (takes_probabilities(loss) && ((float)value < 0 || (float)value > 1))
    return FAIL(MINNOW_BAD_DATA,
                "%s, row %zu, column %zu (counted from 1): binary cross-entropy needs targets "
                "from 0 to 1; save classes as a 1-D array of integers, or use --loss mse",
                row.file, row.number, index + 1);
  if (is_in_range(model, value))
    return MINNOW_OK;
  minnow_column column = target_column(data, index);
  return FAIL(MINNOW_BAD_DATA,
              "%s, row %zu (counted from 1), %s: the target is %g, but %s%s needs %s", row.file,
              row.number, mn_column_text(&column).text, value,
              model->log_targets ? "--target-scale " : "--loss ",
              model->log_targets ? "log" : mn_loss_name(loss),
              model->log_targets ? "numbers above 0; for counts with zeros, use --loss poisson"
                                 : "counts or rates of at least 0");
}

/* Fills targets->values. class_values[classes] is room for the numbers that labels stand for. */
static Status fill_values(Targets *targets, const minnow_model *model, const minnow_data *data,
                          const double *origins, double *class_values) {
  size_t each = outputs_per_target(model), outputs = model->net.outputs;
  for (size_t i = 0; !data->targets && i < data->classes.count; i++)
    if (!mn_parse_real(data->classes.names[i], &class_values[i]))
      return FAIL(MINNOW_BAD_DATA, "%s has the label \"%s\", but the model needs numbers",
                  mn_truth_name(data), data->classes.names[i]);
  bool as_given = data->targets && !origins && each == 1 && !model->log_targets;
  if (each > 1)
    TRY(mn_host_fits((double)data->rows * (double)outputs * sizeof(float),
                     "a target for each level"));
  if (!as_given)
    TRY(ALLOCATE(targets->owned_values, data->rows * outputs));
  targets->values = as_given ? data->targets : targets->owned_values;
  if (as_given && measures_error(model->net.loss))
    return MINNOW_OK;
  size_t width = target_columns(data);
  if (targets->lenient && model->log_targets)
    TRY(ALLOCATE(targets->amounts, data->rows * width));
  for (size_t at = 0; at < data->rows * width; at++) {
    double value = data->targets ? exact_target(data, at) : class_values[data->labels[at]];
    if (targets->amounts) {
      targets->amounts[at] = (float)value;
      targets->unloggable += value <= 0;
    } else if (data->weights && data->weights[at / width] == 0 && !is_in_range(model, value)) {
      value = stand_in(model, at % width * each);
    } else {
      TRY(check_range(model, data, at, value));
    }
    if (model->log_targets)
      value = value > 0 ? log(value) : NAN;
    for (size_t to = at * each; !as_given && to < (at + 1) * each; to++)
      targets->owned_values[to] = (float)(value - (origins ? origins[to % outputs] : 0));
  }
  return MINNOW_OK;
}

/* A table that was read without the model has its targets in an order of its own. */
static Status check_order(const Schema *model, const minnow_data *data) {
  const size_t count = min_size(model->target_count, data->schema.target_count);
  for (size_t i = 0; i < count; i++) {
    const minnow_column *given = &data->schema.targets[i].about;
    for (size_t j = 0; given->name && !mn_same_column(given, &model->targets[i].about) && j < count;
         j++)
      if (mn_same_column(given, &model->targets[j].about))
        return FAIL(MINNOW_BAD_USAGE,
                    "%s is target %zu of the model; give %s its targets in the model's order",
                    mn_column_text(given).text, j + 1, mn_data_name(data));
  }
  return MINNOW_OK;
}

static Status take_targets(Targets *targets, const minnow_model *model, const minnow_data *data,
                           const double *origins) {
  if (target_columns(data) != target_count(model))
    return FAIL(MINNOW_BAD_DATA, "%s has %zu targets in a row, but the model has %zu%s",
                mn_truth_name(data), target_columns(data), target_count(model),
                outputs_per_target(model) > 1 ? "" : " outputs");
  TRY(check_order(&model->schema, data));
  double *class_values;
  TRY(ALLOCATE(class_values, data->classes.count));
  Status status = fill_values(targets, model, data, origins, class_values);
  free(class_values);
  return status;
}

static Status take_inputs(Targets *targets, const minnow_model *model, const minnow_data *data,
                          const double *origins) {
  TRY(mn_host_fits((double)data->rows * (double)model->net.outputs * sizeof(float),
                   "a target for each input"));
  TRY(ALLOCATE(targets->owned_values, data->rows * model->net.outputs));
  targets->values = targets->owned_values;
  return mn_own_targets(model, data, origins, targets->owned_values);
}

Status mn_targets_take(Targets *targets, const minnow_model *model, const minnow_data *data,
                       const double *origins) {
  if (is_autoencoder(model))
    return take_inputs(targets, model, data, origins);
  if (!target_columns(data))
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels or targets", mn_data_name(data));
  return model->classes.count ? take_labels(targets, &model->classes, data)
                              : take_targets(targets, model, data, origins);
}

Status mn_targets_one_hot(Targets *targets, size_t rows, size_t outputs) {
  TRY(mn_host_fits((double)rows * (double)outputs * sizeof(float), "a target for each class"));
  TRY(ALLOCATE(targets->owned_values, rows * outputs));
  for (size_t row = 0; row < rows; row++)
    for (size_t o = 0; o < outputs; o++)
      targets->owned_values[row * outputs + o] = class_target(targets->labels[row], o, outputs);
  targets->values = targets->owned_values;
  return MINNOW_OK;
}

Status mn_targets_balance(Targets *targets, const minnow_data *data, const Holdout *holdout,
                          size_t classes, bool by_weight) {
  const Holdout all = {.training = data->rows};
  const float *weights = data->weights;
  double *totals, total = 0, present = 0;
  if (holdout->is_fold)
    holdout = &all;
  TRY(ALLOCATE(targets->weights, data->rows));
  TRY(ALLOCATE(totals, classes));
  for (size_t i = 0; i < holdout->training; i++) {
    size_t row = training_row(holdout, i);
    totals[targets->labels[row]] += weights && by_weight ? weights[row] : 1;
  }
  for (size_t i = 0; i < classes; i++)
    total += totals[i], present += totals[i] > 0;
  for (size_t row = 0; row < data->rows; row++) {
    double own = targets->labels[row] < 0 ? 0 : totals[targets->labels[row]];
    double weight = own > 0 ? total / (present * own) : 1;
    targets->weights[row] = (float)(weights ? weight * weights[row] : weight);
  }
  free(totals);
  return MINNOW_OK;
}

void mn_note_unknown_classes(const minnow_options *options, const minnow_data *data,
                             const Targets *targets) {
  if (targets->unknown)
    mn_note(options,
            "%zu of the rows of %s have a class that the model does not know, such as \"%s\"; they "
            "count as wrong and are left out of the loss",
            targets->unknown, data->validation_rows ? "the validation set" : mn_data_name(data),
            targets->first_unknown.text);
}

void mn_targets_release(Targets *targets) {
  free(targets->labels);
  free(targets->owned_values);
  free(targets->weights);
  free(targets->amounts);
}
