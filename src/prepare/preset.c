/* The preset "table": when it is taken unasked, and those of its defaults that follow the data. The
 * rest are in model/options.c and fit_encoding.c. */
#include "prepare/create.h"

bool mn_is_tabular(const minnow_options *options, const minnow_data *data) {
  bool pixels = data->pixels || (data->element == MINNOW_UINT8 && !data->small_bytes);
  return !mn_option_given(options, OPTION_SHAPE) && (data->cells || (!data->shape[0] && !pixels));
}

/* A larger batch is quicker, but a small table would then have too few steps in an epoch. */
static const char *batch_for(size_t rows) {
  return rows > 10000 ? "256" : rows > 3000 ? "128" : "64";
}

Status mn_preset_settle(minnow_options *options, const minnow_data *data) {
  if (mn_wants_table_preset(options) && mn_is_tabular(options, data))
    TRY(mn_option_set(options, OPTION_PRESET, "table"));
  if (has_table_preset(options) && !mn_option_given(options, OPTION_BATCH))
    TRY(mn_option_set(options, OPTION_BATCH, batch_for(data->rows - data->validation_rows)));
  return MINNOW_OK;
}

const char *mn_preset_layers(void) {
  return "dense(128) gelu dense(128) gelu dense(128) gelu dense";
}
