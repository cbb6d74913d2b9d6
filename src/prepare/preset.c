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

/* A class is a noisy target, which a net would soon learn by heart from useless inputs. The
 * penalty's size suits Adam's steps. */
static bool wants_l1(const minnow_options *options, const minnow_data *data) {
  const int loss = mn_option_loss(options);
  return !data->targets && (loss == NO_LOSS || !is_regression(loss)) &&
         !mn_option_is(options, OPTION_TARGET_SCALE, "log") &&
         !mn_option_is(options, OPTION_OPTIMIZER, "sgd");
}

Status mn_preset_settle(minnow_options *options, const minnow_data *data) {
  if (mn_wants_table_preset(options) && mn_is_tabular(options, data))
    TRY(mn_option_set(options, OPTION_PRESET, "table"));
  if (!has_table_preset(options))
    return MINNOW_OK;
  if (!mn_option_given(options, OPTION_L1) && wants_l1(options, data))
    TRY(mn_option_set(options, OPTION_L1, "0.1"));
  return mn_option_given(options, OPTION_BATCH)
             ? MINNOW_OK
             : mn_option_set(options, OPTION_BATCH, batch_for(data->rows - data->validation_rows));
}

const char *mn_preset_layers(void) {
  return "dense(128) gelu dense(128) gelu dense(128) gelu dense";
}
