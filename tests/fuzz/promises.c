/* What must hold of any data and any model that the library accepts. */
#include "fuzz.h"

#include <math.h>

enum { MOST_NUMBERS = 1 << 16 }; /* in a net that is run; a larger one only costs time */

static bool all_finite(const float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!isfinite(values[i]))
      return false;
  return true;
}

static void check_names(const Names *names, bool distinct) {
  for (size_t i = 0; i < names->count; i++) {
    json_t *text = json_string(names->names[i]); /* NULL unless it is UTF-8 */
    REQUIRE(text);
    json_decref(text);
    REQUIRE(!distinct || !i || strcmp(names->names[i - 1], names->names[i]));
  }
}

static void check_cells(const minnow_data *data) {
  REQUIRE(data->schema.input_count == data->features);
  for (size_t column = 0; column < data->features; column++) {
    const Field *field = &data->schema.inputs[column];
    check_names(&field->categories, true);
    for (size_t row = 0; row < data->rows; row++) {
      double cell = data->cells[row * data->features + column];
      REQUIRE(!isinf(cell));
      if (field->about.categorical && !isnan(cell))
        REQUIRE(cell >= 0 && cell < (double)field->categories.count && is_int32(cell));
    }
  }
}

void check_data(const minnow_data *data) {
  size_t rows = data->rows;
  REQUIRE(rows && rows <= MAX_ROWS && data->features && data->features <= MAX_FEATURES);
  REQUIRE(!data->shape[0] || data->shape[0] * data->shape[1] * data->shape[2] == data->features);
  if (data->cells)
    check_cells(data);
  else if (data->element == MINNOW_FLOAT32)
    REQUIRE(all_finite(data->inputs, rows * data->features));
  REQUIRE(!data->residuals || all_finite(data->residuals, rows * data->features));
  REQUIRE(!data->labels || !data->targets);
  REQUIRE(all_finite(data->targets, rows * data->target_count));
  for (size_t row = 0; row < rows; row++) {
    REQUIRE(!data->labels || (size_t)data->labels[row] < data->classes.count);
    REQUIRE(!data->weights || (data->weights[row] >= 0 && data->weights[row] <= 2));
  }
  check_names(&data->classes, true);
  check_names(&data->kept, false);
  REQUIRE(data->kept.count == rows * data->kept_names.count);
}

static bool is_small(const minnow_model *model) {
  const Net *net = &model->net;
  for (size_t i = 0; i < model->member_count; i++)
    if (!is_small(&model->members[i]))
      return false;
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    const Window *window = &layer->window;
    double padded = (double)window->channels * (window->height + 2. * window->pad_y) *
                    (window->width + 2. * window->pad_x);
    double work = (double)layer->about.outputs * fmax((double)window->size_y * window->size_x, 1);
    if (fmax(fmax(padded, work), (double)layer->about.inputs) > MOST_NUMBERS)
      return false;
  }
  return true;
}

/* A row of zeros is refused, or comes out finite and as one of the classes. */
static void check_runs(const minnow_model *model) {
  static float inputs[MOST_NUMBERS], outputs[MOST_NUMBERS];
  const Net *net = &model->net;
  minnow_predictor *predictor;
  REQUIRE(!minnow_predictor_create(model, &predictor));
  if (accepted(minnow_predictor_run(predictor, inputs, 1, outputs))) {
    REQUIRE(all_finite(outputs, net->outputs));
    REQUIRE(!model->classes.count || minnow_model_decide(model, outputs) < model->classes.count);
  }
  minnow_predictor_free(predictor);
}

void check_model(const minnow_model *model) {
  REQUIRE(model->members || all_finite(model->parameters, model->net.parameter_count));
  for (size_t i = 0; model->members && i < model->member_count; i++)
    REQUIRE(model->members[i].net.features <= model->net.features);
  size_t width = 0;
  for (size_t i = 0; i < model->schema.input_count; i++)
    width += field_width(&model->schema.inputs[i]);
  REQUIRE(!model->schema.input_count || width == model->net.features);

  const char *saved = as_file(SAVED_FILE, (Bytes){"", 0});
  const char *again = as_file(SAVED_AGAIN, (Bytes){"", 0});
  minnow_model *loaded;
  REQUIRE(!minnow_model_save(model, saved));
  REQUIRE(!minnow_model_load(saved, &loaded));
  REQUIRE(!minnow_model_save(loaded, again));
  REQUIRE(same_files(saved, again));
  if (is_small(loaded))
    check_runs(loaded);
  minnow_model_free(loaded);
}

minnow_model *model_of(const char *path, minnow_options *options, minnow_data **data) {
  minnow_model *model = NULL;
  REQUIRE(accepted(minnow_data_read(path, MINNOW_FOR_TRAINING, NULL, options, data)) == !!*data);
  if (!*data)
    return NULL;
  check_data(*data);
  REQUIRE((*data)->labels || (*data)->targets);
  REQUIRE(accepted(minnow_model_create(options, *data, &model)) == !!model);
  return model;
}

float *encoded(const minnow_model *model, const minnow_data *data) {
  size_t count = data->rows * model->net.features;
  float *inputs;
  REQUIRE(!ALLOCATE(inputs, count));
  if (accepted(minnow_model_encode(model, data, 0, data->rows, inputs))) {
    REQUIRE(model->members || all_finite(inputs, count)); /* its missing cells stay NaN */
    return inputs;
  }
  free(inputs);
  return NULL;
}

/* The reader finds in `path` the rows that were trained on. */
static void check_streamed(minnow_model *model, const minnow_data *data, const char *path) {
  minnow_reader *reader;
  minnow_data *part, *end;
  REQUIRE(!minnow_options_set(minnow_model_options(model), "labels", NULL));
  REQUIRE(!minnow_reader_open(path, model, NULL, &reader));
  REQUIRE(!minnow_reader_next(reader, &part) && part && part->rows == data->rows);
  REQUIRE(!minnow_reader_next(reader, &end) && !end);
  check_data(part);
  float *wanted = encoded(model, data), *found = encoded(model, part);
  REQUIRE(wanted && found);
  REQUIRE(!memcmp(wanted, found, data->rows * model->net.features * sizeof *found));
  free(wanted);
  free(found);
  minnow_data_free(part);
  minnow_reader_free(reader);
}

void check_arrays(Bytes words, const char *inputs, const char *labels) {
  minnow_options *options = options_from(words);
  minnow_data *data;
  REQUIRE(!minnow_options_set(options, "labels", labels));
  minnow_model *model = model_of(inputs, options, &data);
  if (model) {
    check_model(model);
    check_streamed(model, data, inputs);
  }
  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
}
