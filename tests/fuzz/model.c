/* Fuzzes the model file. The parts: a table to read for the model, and the model's file. */
#include "fuzz.h"

void fuzz(Bytes input) {
  const char *table = as_file(FIRST_FILE, next_part(&input));
  const char *path = as_file_with_header(SECOND_FILE, input, (Bytes){"", 0}, 8);
  minnow_model *model;
  minnow_data *data;
  REQUIRE(accepted(minnow_model_load(path, &model)) == !!model);
  if (!model)
    return;
  check_model(model);
  if (model->schema.input_count &&
      accepted(minnow_data_read(table, MINNOW_FOR_PREDICTION, model, NULL, &data))) {
    check_data(data);
    free(encoded(model, data));
    minnow_data_free(data);
  }
  minnow_model_free(model);
}
