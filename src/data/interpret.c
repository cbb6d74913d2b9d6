/* Passes a program's table through the table reader. */
#include "data/interpret.h"

#include "data/table/table.h"

Status mn_interpret(const minnow_data *frame, const Request *request, minnow_data **data) {
  Stream name = {.path = request->path};
  Table *table = NULL;
  TRY(ALLOCATE(*data, 1));
  Status status = mn_table_open_frame(request, frame, &name, &table);
  if (!status)
    status = mn_table_read(table, SIZE_MAX, *data);
  mn_table_close(table);
  return mn_data_or_none(status, data);
}

minnow_status minnow_data_interpret(const minnow_data *table, const minnow_model *model,
                                    const minnow_options *options, minnow_data **data) {
  NEED_OUT(data);
  NEED(table);
  TRY(mn_data_check_own_table(table));
  if (model && !model->schema.input_count)
    return FAIL(MINNOW_BAD_USAGE, "the model was not made from a table, so it has no columns");
  Guide guide = model ? mn_model_guide(model) : (Guide){0};
  bool truth = has_targets(options, table);
  return mn_interpret(table,
                      &(Request){.path = mn_data_name(table),
                                 .purpose = truth ? MINNOW_FOR_TRAINING : MINNOW_FOR_PREDICTION,
                                 .for_test = model != NULL,
                                 .options = options_for(model, options),
                                 .guide = model ? &guide : NULL},
                      data);
}
