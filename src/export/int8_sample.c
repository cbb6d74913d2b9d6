/* Draws the calibration rows, and leaves out the few that would spoil the ranges for the rest. */
#include "export/int8.h"

#include <stdlib.h>

enum {
  FEWEST_ROWS = 100, /* below which later rows often lie beyond the ranges */
  WILD_ONE_IN = 100, /* rows may be wild, or else one */
  WILD_FACTOR = 16,  /* times the reach of the others, which would cost them half of their bits */
};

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
  part.scattered = count < data->rows;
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

static size_t most_wild(const Sample *sample) {
  return max_size(sample->rows / WILD_ONE_IN, 1);
}

/* Marks the rows that take a net's inputs far beyond those of nearly all others. */
static Status mark_wild_rows(const Sample *sample, const Int8Net *net, size_t width, bool *wild) {
  const size_t rows = sample->rows;
  double *reaches;
  TRY(ALLOCATE(reaches, 2 * rows));
  double *sorted = reaches + rows;
  for (size_t row = 0; row < rows; row++)
    sorted[row] = reaches[row] = mn_int8_reach(net, sample->cells + row * width);
  qsort(sorted, rows, sizeof *sorted, compare_doubles);
  const double usual = fmax(sorted[rows - 1 - most_wild(sample)], net->model->scaling.mean ? 1 : 0);
  for (size_t row = 0; row < rows; row++)
    wild[row] |= usual > 0 && reaches[row] > WILD_FACTOR * usual;
  free(reaches);
  return MINNOW_OK;
}

static void drop_rows(Sample *sample, const Export *export, const minnow_data *data,
                      const bool *wild) {
  const size_t width = shape_size(export->input), outputs = export->model->net.outputs;
  const size_t drawn = sample->rows;
  size_t kept = 0, first = 0;
  for (size_t row = 0; row < drawn; row++) {
    if (wild[row] && kept == row)
      first = data->first_row + sampled_row(row, drawn, data->rows);
    memmove(sample->cells + kept * width, sample->cells + row * width, width * sizeof(double));
    memmove(sample->answers + kept * outputs, sample->answers + row * outputs,
            outputs * sizeof(double));
    kept += !wild[row];
  }
  sample->rows = kept;
  if (kept < drawn)
    mn_note(outer_options(export->model),
            "int8 is calibrated without %zu row%s of %s (%srow %zu), whose inputs reach over %d "
            "times as far as the others'; it will be wrong for such rows",
            drawn - kept, plural(drawn - kept), mn_data_name(data),
            drawn - kept > 1 ? "the first is " : "", first + 1, WILD_FACTOR);
}

Status mn_int8_vet_sample(Sample *sample, const Export *export, const minnow_data *data) {
  bool *wild;
  TRY(ALLOCATE(wild, sample->rows));
  if (sample->rows < FEWEST_ROWS)
    mn_note(outer_options(export->model),
            "int8 takes its ranges from only %zu row%s, so other rows may agree far less; give at "
            "least %d",
            sample->rows, plural(sample->rows), FEWEST_ROWS);
  Status status = MINNOW_OK;
  const bool has_enough = sample->rows > export->net_count * most_wild(sample);
  for (size_t i = 0; !status && has_enough && i < export->net_count; i++)
    status = mark_wild_rows(sample, &export->int8->nets[i], shape_size(export->input), wild);
  if (!status)
    drop_rows(sample, export, data, wild);
  free(wild);
  return status;
}
