/* The preset "table": when it is taken unasked, and those of its defaults that follow the data. The
 * rest are in model/options.c and fit_encoding.c. */
#include "prepare/create.h"

#include <stdio.h>

/* The weight decay, in twentieths. */
enum { LEAST_DECAY = 2, MOST_DECAY = 60, DECAY_OF_ONE_ROW = 8000 };

bool mn_is_tabular(const minnow_options *options, const minnow_data *data) {
  bool pixels = data->pixels || (data->element == MINNOW_UINT8 && !data->small_bytes);
  return !mn_option_given(options, OPTION_SHAPE) && (data->cells || (!data->shape[0] && !pixels));
}

/* A larger batch is quicker, but a small table would then have too few steps in an epoch. */
static const char *batch_for(size_t rows) {
  return rows > 10000 ? "256" : rows > 3000 ? "128" : "64";
}

/* A class is a noisy target, which a net would soon learn by heart and be too sure of. The decay is
 * as from a fixed prior, which weighs less against more rows. */
static void choose_penalties(minnow_options *options, const minnow_data *data, size_t rows) {
  const int loss = mn_option_loss(options);
  const bool classes =
      loss == NO_LOSS ? !data->targets : takes_labels(loss) || takes_probabilities(loss);
  const size_t by_rows = classes ? (DECAY_OF_ONE_ROW + rows / 2) / max_size(rows, 1) : 0;
  const size_t decay = min_size(max_size(by_rows, LEAST_DECAY), MOST_DECAY);
  sprintf(options->penalties.decay.text, "%zu.%02zu", decay / 20, decay % 20 * 5);
  options->penalties.l1 = classes ? (Phrase){"0.05"} : (Phrase){"0"};
}

Status mn_preset_settle(minnow_options *options, const minnow_data *data) {
  const size_t rows = data->rows - data->validation_rows;
  if (mn_wants_table_preset(options) && mn_is_tabular(options, data))
    TRY(mn_option_set(options, OPTION_PRESET, "table"));
  if (!has_table_preset(options))
    return MINNOW_OK;
  choose_penalties(options, data, rows);
  return mn_option_given(options, OPTION_BATCH)
             ? MINNOW_OK
             : mn_option_set(options, OPTION_BATCH, batch_for(rows));
}

const char *mn_preset_layers(void) {
  return "dense(128) gelu dense(128) gelu dense(128) gelu dense";
}
