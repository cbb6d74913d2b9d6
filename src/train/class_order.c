/* Tries both orders of the classes on a sample of the rows. */
#include "train/train.h"

#include "model/file.h"

#include <stdlib.h>

enum { SAMPLE_ROWS = 256 };

static int by_bytes(const void *first, const void *second) {
  return strcmp(*(char *const *)first, *(char *const *)second);
}

/* Counts the sampled rows that are right under the model's order, and under `other`. */
static Status count_hits(const minnow_model *model, const minnow_data *data, const Names *other,
                         size_t hits[2]) {
  size_t rows = min_size(data->rows, SAMPLE_ROWS);
  float *inputs;
  TRY(ALLOCATE(inputs, data->features + model->net.outputs));
  float *outputs = inputs + data->features;
  minnow_predictor *predictor;
  Status status = minnow_predictor_create(model, &predictor);
  for (size_t i = 0; !status && i < rows; i++) {
    size_t row = i * data->rows / rows;
    for (size_t at = 0; at < data->features; at++)
      inputs[at] = (float)raw_input(data, row, at);
    status = minnow_predictor_run(predictor, inputs, 1, outputs);
    const char *label = data->classes.names[data->labels[row]];
    size_t answer = minnow_model_decide(model, outputs);
    hits[0] += !strcmp(label, model->classes.names[answer]);
    hits[1] += !strcmp(label, other->names[answer]);
  }
  minnow_predictor_free(predictor);
  free(inputs);
  return status;
}

static Status try_order(minnow_model *model, const Origin *origin, Names *as_text) {
  const minnow_data *data = origin->data;
  size_t hits[2] = {0};
  TRY(mn_weights_load(origin->file, &model->net, model->parameters));
  TRY(count_hits(model, data, as_text, hits));
  memset(model->parameters, 0, model->net.parameter_count * sizeof *model->parameters);
  bool text = hits[1] >= hits[0];
  if (text) {
    Names numeric = model->classes;
    model->classes = *as_text, *as_text = numeric;
  }
  mn_note(&model->options,
          "the weights name no classes, so the outputs stand for the folders %s; that gets %zu of "
          "%zu sampled rows right, and the order %s gets %zu",
          text ? "in torchvision's order, 0, 1, 10, 11, 2" : "in the order of their numbers",
          hits[text], min_size(data->rows, SAMPLE_ROWS),
          text ? "of their numbers" : "of torchvision", hits[!text]);
  return MINNOW_OK;
}

Status mn_settle_class_order(minnow_model *model, const Origin *origin) {
  if (!origin->file || origin->parent || !origin->data->from_folders ||
      follows_format_1(&model->options))
    return MINNOW_OK;
  Names as_text = {0};
  Status status = mn_names_copy(&as_text, &model->classes);
  if (!status)
    qsort(as_text.names, as_text.count, sizeof *as_text.names, by_bytes);
  if (!status && !mn_same_names(&as_text, &model->classes))
    status = try_order(model, origin, &as_text);
  mn_names_release(&as_text);
  return status;
}
