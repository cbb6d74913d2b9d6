/* Turns a table, or rows of features, into the cells that a device encodes. */
#include "prepare/cells.h"

bool mn_takes_cells(const minnow_model *model, const minnow_data *data) {
  enum { FEW_FEATURES = 128 };
  if (model->encoding.count)
    return true;
  return data->cells && model->schema.input_count && !follows_format_1(&model->options) &&
         model->net.features > max_size(FEW_FEATURES, 2 * data->features);
}

/* The category of `width` one-hot features from `first` on: -1 if all are 0, NaN if missing. */
static float category_at(const void *features, minnow_element element, size_t first, size_t width) {
  float category = -1;
  for (size_t i = 0; i < width; i++) {
    const float feature = element_at(features, element, first + i);
    if (feature == 1)
      return (float)i;
    category = feature != 0 ? NAN : category;
  }
  return category;
}

static void fill_rows(const minnow_model *model, const Encoder *encoder, const double *origins,
                      float *cells) {
  const minnow_data *data = encoder->data;
  const size_t count = mn_variable_count(&model->schema, model->net.features);
  for (size_t row = 0; row < data->rows; row++) {
    EACH_VARIABLE (variable, &model->schema, count) {
      const double value = variable.width || data->cells ? variable_value(data, row, variable) : 0;
      if (!is_text(variable))
        *cells++ = (float)(origins ? value - origins[variable.feature] : value);
      else if (!data->cells)
        *cells++ = category_at(data->inputs, data->element, row * data->features + variable.feature,
                               variable.width);
      else
        *cells++ =
            isnan(value) ? NAN : fmaxf((float)encoder->places[variable.column][(size_t)value], -1);
    }
  }
}

Status mn_cells_fill(const minnow_model *model, const Schema *codebook, const minnow_data *data,
                     const double *origins, float *cells) {
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, codebook ? codebook : &model->schema, data);
  if (!status)
    fill_rows(model, &encoder, origins, cells);
  mn_encoder_close(&encoder);
  return status;
}

void mn_cells_of_features(const minnow_model *model, const float *features, size_t rows,
                          float *cells) {
  for (size_t row = 0; row < rows; row++, features += model->net.features)
    EACH_VARIABLE (variable, &model->schema, model->encoding.count) {
      *cells++ = is_text(variable)
                     ? category_at(features, MINNOW_FLOAT32, variable.feature, variable.width)
                     : features[variable.feature];
    }
}
