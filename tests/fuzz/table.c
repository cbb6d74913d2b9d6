/* Fuzzes tables. The parts: options, a table to train on, and one to predict for (or the same). */
#include "data/table/table.h"
#include "fuzz.h"

/* Read `most_rows` at a time, the table gives what it gave whole. */
static void check_streamed(minnow_model *model, const minnow_data *whole, const char *path,
                           size_t most_rows) {
  size_t features = model->net.features, kept = whole->kept_names.count, done = 0;
  Guide guide = mn_model_guide(model);
  Stream file = {0};
  Request request = {path, MINNOW_FOR_PREDICTION, .options = minnow_model_options(model),
                     .guide = &guide};
  Table *table;
  REQUIRE(!mn_stream_open(&file, path) && !mn_table_open(&request, &file, &table));
  float *wanted = encoded(model, whole);
  for (size_t rows = 1; wanted && rows; done += rows) {
    minnow_data *part;
    REQUIRE(!ALLOCATE(part, 1) && !mn_format(&part->files[0], "%s", path));
    REQUIRE(!mn_table_read(table, most_rows, part));
    rows = part->rows;
    REQUIRE(rows <= most_rows && (rows ? done + rows <= whole->rows : done == whole->rows));
    if (rows) {
      check_data(part);
      float *found = encoded(model, part);
      REQUIRE(found && !memcmp(found, wanted + done * features, rows * features * sizeof *found));
      free(found);
    }
    for (size_t i = 0; i < rows * kept; i++)
      REQUIRE(!strcmp(part->kept.names[i], whole->kept.names[done * kept + i]));
    minnow_data_free(part);
  }
  free(wanted);
  mn_table_close(table);
  mn_stream_close(&file);
}

static void read_for(minnow_model *model, const char *path, minnow_purpose purpose) {
  minnow_data *data;
  if (!accepted(minnow_data_read(path, purpose, model, NULL, &data)))
    return;
  check_data(data);
  if (purpose == MINNOW_FOR_PREDICTION && data->cells)
    check_streamed(model, data, path, 1 + data->rows / 3);
  minnow_data_free(data);
}

/* The columns that were read, as a program would hand them over. */
static void check_as_frame(const minnow_data *data, const minnow_model *model,
                           const minnow_options *options) {
  minnow_data *frame, *interpreted;
  double *cells;
  REQUIRE(!minnow_data_create_table(data->rows, data->features, &frame));
  REQUIRE(!ALLOCATE(cells, data->rows));
  for (size_t i = 0; i < data->features; i++) {
    const Field *field = &data->schema.inputs[i];
    for (size_t row = 0; row < data->rows; row++)
      cells[row] = raw_input(data, row, i);
    accepted(minnow_data_set_column(frame, i, field->about.name, cells,
                                    (const char *const *)field->categories.names,
                                    field->categories.count));
  }
  REQUIRE(!data->labels || !minnow_data_set_labels(frame, data->labels));
  for (int guided = 0; guided < 2; guided++)
    if (accepted(minnow_data_interpret(frame, guided ? model : NULL, options, &interpreted))) {
      check_data(interpreted);
      if (accepted(minnow_data_set_validation(interpreted, frame)))
        REQUIRE(interpreted->validation_rows);
      minnow_data_free(interpreted);
    }
  free(cells);
  minnow_data_free(frame);
}

void fuzz(Bytes input) {
  minnow_options *options = options_from(next_part(&input));
  const char *first = as_file(FIRST_FILE, next_part(&input));
  const char *second = input.size ? as_file(SECOND_FILE, input) : first;
  minnow_data *data;
  minnow_model *model = model_of(first, options, &data);
  if (model) {
    check_model(model);
    float *inputs = encoded(model, data);
    REQUIRE(inputs);
    free(inputs);
    if (data->cells)
      check_as_frame(data, model, options);
    read_for(model, second, MINNOW_FOR_EVALUATION);
    read_for(model, second, MINNOW_FOR_PREDICTION);
  }
  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
}
