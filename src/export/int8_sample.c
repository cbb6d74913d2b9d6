/* Draws the calibration rows, and chooses the units of the integers that go in and come out. */
#include "export/int8.h"

#include <stdlib.h>

/* One row of each of `count` equal stretches, at a place that follows no period of the data. */
static size_t sampled_row(size_t index, size_t count, size_t rows) {
  const uint64_t first = (uint64_t)index * rows / count, end = ((uint64_t)index + 1) * rows / count;
  return (size_t)(first + (((uint32_t)(index * 0x9e3779b9U) * (end - first)) >> 32));
}

/* Sets *copy to the sampled rows of one of the data's arrays, if it has that one. */
static Status gather(void **copy, const void *array, size_t element, const minnow_data *data,
                     size_t count) {
  const size_t size = data->features * element;
  if (!array)
    return MINNOW_OK;
  char *rows = *copy = mn_allocate(count, size);
  if (!rows)
    return MINNOW_NO_MEMORY;
  for (size_t i = 0; i < count; i++)
    memcpy(rows + i * size, (const char *)array + sampled_row(i, count, data->rows) * size, size);
  return MINNOW_OK;
}

static Status fill_cells(Sample *sample, const Export *export, const minnow_data *data,
                         Encoder *encoder) {
  const size_t width = shape_size(export->input);
  if (!data->cells && (export->has_text || export->has_dates))
    return FAIL(MINNOW_BAD_USAGE, "the model takes text or dates, so calibrate it on a table");
  TRY(mn_encoder_open(encoder, &export->model->schema, data));
  TRY(ALLOCATE(sample->cells, sample->rows * width));
  for (size_t at = 0; at < sample->rows * width; at++) {
    const int32_t *places = encoder->places ? encoder->places[at % width] : NULL;
    const size_t row = sampled_row(at / width, sample->rows, data->rows), column = at % width;
    const double cell = raw_input(data, row, column) +
                        (data->residuals ? data->residuals[row * width + column] : 0);
    sample->cells[at] = places && !isnan(cell) ? places[(size_t)cell] : cell;
  }
  return MINNOW_OK;
}

Status mn_int8_take_sample(Sample *sample, const Export *export, const minnow_data *data) {
  const size_t count = sample->rows = min_size(data->rows, MOST_CALIBRATION_ROWS);
  void *inputs = NULL, *cells = NULL, *residuals = NULL;
  Encoder encoder = {0};
  Status status = gather(&inputs, data->inputs, element_size(data->element), data, count);
  if (!status)
    status = gather(&cells, data->cells, sizeof *data->cells, data, count);
  if (!status)
    status = gather(&residuals, data->residuals, sizeof *data->residuals, data, count);
  minnow_data part = *data;
  part.rows = part.expected_rows = count;
  part.inputs = inputs;
  part.cells = cells;
  part.residuals = residuals;
  if (!status)
    status = ALLOCATE(sample->answers, count * export->model->net.outputs);
  if (!status)
    status = minnow_predict_double(export->model, &part, 0, count, sample->answers);
  if (!status)
    status = fill_cells(sample, export, data, &encoder);
  mn_encoder_close(&encoder);
  free(inputs);
  free(cells);
  free(residuals);
  return status;
}

/* A power of ten that gives the range six or seven digits, so that int32 has room for numbers a
 * hundred times larger. A narrow range far from 0 is counted from a round origin, if it `may_move`.
 */
static Unit unit_for(Range range, bool may_move) {
  const double width = range.high - range.low;
  Unit unit = {.step = 1e-3};
  if (may_move && width > 0 && fmax(range.low, -range.high) > 300 * width) {
    const double rounding = pow(10, ceil(log10(width)));
    unit.origin = rounding * round(range.low / rounding);
  }
  const double reach = fmax(range.high - unit.origin, unit.origin - range.low);
  if (reach > 0)
    unit.step = pow(10, ceil(log10(reach)) - 7);
  return unit;
}

/* That of one channel of values[rows][shape]. */
static Range channel_range(const double *values, size_t rows, Shape shape, size_t channel) {
  const size_t places = shape_places(shape);
  Range range = EMPTY_RANGE;
  for (size_t row = 0; row < rows; row++)
    for (size_t place = 0; place < places; place++)
      widen(&range, values[(row * shape.channels + channel) * places + place]);
  return range;
}

/* The training rows' statistics serve where there are any, since no one wild cell moves them far.
 */
static Status find_input_units(const Export *export, const Sample *sample) {
  const minnow_model *net = export->nets;
  const Scaling *scaling = &net->scaling;
  const size_t variables = mn_variable_count(&net->schema, net->net.features);
  Range *ranges;
  TRY(ALLOCATE(ranges, export->input.channels));
  for (size_t c = 0; c < export->input.channels; c++)
    ranges[c] =
        scaling->mean ? EMPTY_RANGE : channel_range(sample->cells, sample->rows, export->input, c);
  EACH_VARIABLE (variable, &net->schema, scaling->mean ? variables : 0) {
    const size_t group = scaling_group(scaling, variable.feature, net->net.features);
    for (int side = -4; side <= 4 && !is_text(variable); side += 8)
      widen(&ranges[variable.column / shape_places(export->input)],
            scaling->mean[group] + side * scaling->deviation[group]);
  }
  for (size_t c = 0; c < export->input.channels; c++) {
    const Field *field = net->schema.input_count ? &export->model->schema.inputs[c] : NULL;
    const bool whole = export->int8->takes_bytes || (field && field->about.categorical);
    export->int8->input_units[c] = whole                     ? (Unit){.step = 1}
                                   : field && field->is_date ? (Unit){.step = 60}
                                                             : unit_for(ranges[c], true);
  }
  free(ranges);
  return MINNOW_OK;
}

Status mn_int8_find_units(const Export *export, const Sample *sample, const minnow_data *data) {
  Int8Model *int8 = export->int8;
  bool any_exp = false, any_probability = false;
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++) {
    any_exp |= link_of(net) == LINK_EXP;
    any_probability |= link_of(net) == LINK_SOFTMAX || link_of(net) == LINK_SIGMOID;
  }
  int8->takes_bytes = !export->model->schema.input_count && !data->cells &&
                      (export->nets->scaling.divisor == 255 || data->element == MINNOW_UINT8);
  TRY(ALLOCATE(int8->input_units, export->input.channels));
  TRY(ALLOCATE(int8->output_units, export->output.channels));
  for (size_t c = 0; c < export->output.channels; c++)
    int8->output_units[c] =
        any_probability
            ? (Unit){.step = 1. / INT8_CERTAIN}
            : unit_for(channel_range(sample->answers, sample->rows, export->output, c), !any_exp);
  return find_input_units(export, sample);
}
