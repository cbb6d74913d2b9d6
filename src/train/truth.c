/* Turns a data set's labels or targets, whichever it holds, into those that a model needs. */
#include "train/truth.h"

#include "base/host.h"

#include <stdlib.h>

/* Fills the truth's labels from labels[rows], which are indices into `found`. */
static Status translate_labels(Truth *truth, const Names *known, const Names *found,
                               const int32_t *labels, size_t rows) {
  int32_t *indices;
  TRY(ALLOCATE(truth->labels, rows));
  TRY(ALLOCATE(indices, found->count));
  Status status = mn_classes_match(known, found, indices);
  for (size_t row = 0; !status && row < rows; row++) {
    truth->labels[row] = indices[labels[row]] < 0 ? -1 : indices[labels[row]];
    if (truth->labels[row] < 0 && !truth->unknown++)
      truth->stranger = mn_excerpt(found->names[labels[row]]);
    if (indices[labels[row]] == NAME_AMBIGUOUS)
      status = FAIL(MINNOW_BAD_DATA,
                    "the class \"%s\" could be more than one of the model's, which differ only in "
                    "case or spelling; write it as they do",
                    mn_excerpt(found->names[labels[row]]).text);
  }
  free(indices);
  return status;
}

static Status take_labels(Truth *truth, const Names *known, const minnow_data *data) {
  if (data->labels)
    return translate_labels(truth, known, &data->classes, data->labels, data->rows);
  int32_t *labels;
  Names found;
  TRY(mn_data_classify(data, &labels, &found));
  Status status = translate_labels(truth, known, &found, labels, data->rows);
  free(labels);
  mn_names_release(&found);
  return status;
}

static Status labels_as_written(Truth *truth, const minnow_data *data) {
  double *values;
  TRY(ALLOCATE(truth->made_targets, data->rows));
  TRY(ALLOCATE(values, data->classes.count));
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < data->classes.count; i++)
    if (!mn_parse_real(data->classes.names[i], &values[i]))
      status = FAIL(MINNOW_BAD_DATA, "%s has the label \"%s\", but the model needs numbers",
                    mn_truth_name(data), data->classes.names[i]);
  for (size_t row = 0; row < data->rows; row++)
    truth->made_targets[row] = (float)values[data->labels[row]];
  truth->targets = truth->made_targets;
  free(values);
  return status;
}

static Status take_targets(Truth *truth, const Net *net, const minnow_data *data) {
  size_t width = target_columns(data);
  if (width != net->outputs)
    return FAIL(MINNOW_BAD_DATA, "%s has %zu targets in a row, but the model has %zu outputs",
                mn_truth_name(data), width, net->outputs);
  truth->targets = data->targets;
  if (!data->targets)
    TRY(labels_as_written(truth, data));
  for (size_t i = 0; net->loss == LOSS_BINARY_CROSS_ENTROPY && i < data->rows * width; i++)
    if (truth->targets[i] < 0 || truth->targets[i] > 1)
      return FAIL(MINNOW_BAD_DATA,
                  "%s, row %zu, column %zu (counted from 1): binary cross-entropy needs targets "
                  "from 0 to 1; save classes as a 1-D array of integers, or use --loss mse",
                  mn_truth_name(data), i / width + 1, i % width + 1);
  return MINNOW_OK;
}

Status mn_truth_take(Truth *truth, const minnow_model *model, const minnow_data *data) {
  if (!target_columns(data))
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels or targets", mn_data_name(data));
  return model->classes.count ? take_labels(truth, &model->classes, data)
                              : take_targets(truth, &model->net, data);
}

Status mn_truth_spell_out(Truth *truth, size_t rows, size_t outputs) {
  TRY(mn_host_fits((double)rows * (double)outputs * sizeof(float), "a target for each class"));
  TRY(ALLOCATE(truth->made_targets, rows * outputs));
  for (size_t row = 0; row < rows; row++)
    for (size_t o = 0; o < outputs; o++)
      truth->made_targets[row * outputs + o] = class_target(truth->labels[row], o, outputs);
  truth->targets = truth->made_targets;
  return MINNOW_OK;
}

Status mn_truth_balance(Truth *truth, const minnow_data *data, const Holdout *holdout,
                        size_t classes) {
  const Holdout all = {.training = data->rows};
  size_t *counts, present = 0;
  if (holdout->is_fold)
    holdout = &all;
  TRY(ALLOCATE(truth->weights, data->rows));
  TRY(ALLOCATE(counts, classes));
  for (size_t i = 0; i < holdout->training; i++)
    present += !counts[truth->labels[training_row(holdout, i)]]++;
  for (size_t row = 0; row < data->rows; row++) {
    double weight =
        (double)holdout->training / (double)(present * max_size(counts[truth->labels[row]], 1));
    truth->weights[row] = (float)(data->weights ? weight * data->weights[row] : weight);
  }
  free(counts);
  return MINNOW_OK;
}

void mn_truth_release(Truth *truth) {
  free(truth->labels);
  free(truth->made_targets);
  free(truth->weights);
}
