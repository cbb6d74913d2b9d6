/* The presets: when each is taken unasked, and those of its defaults that follow the data. The rest
 * are in model/options.c, fit_encoding.c and default_net.c. */
#include "prepare/preset.h"

#include "prepare/encode.h"
#include "prepare/settings.h"

#include <stdio.h>

/* The weight decay, in twentieths. */
enum { LEAST_DECAY = 2, AUTOENCODER_DECAY = 6, MOST_DECAY = 60, DECAY_OF_ONE_ROW = 8000 };
enum { STRIP_RATIO = 3 }; /* of its sides */

bool mn_is_tabular(const minnow_options *options, const minnow_data *data) {
  bool pixels = data->pixels || (data->element == MINNOW_UINT8 && !data->small_bytes);
  return !mn_option_given(options, OPTION_SHAPE) && (data->cells || (!data->shape[0] && !pixels));
}

/* A larger batch is quicker, but few rows would then have too few steps in an epoch. */
static const char *batch_for(const minnow_options *options, size_t rows) {
  if (has_image_preset(options))
    return rows > 3000 ? "128" : "32";
  return rows > 10000 ? "256" : rows > 3000 ? "128" : "64";
}

bool mn_learns_classes(const minnow_options *options, const minnow_data *data) {
  const int loss = mn_option_loss(options);
  return loss == NO_LOSS ? !data->targets && !mn_option_flag(options, OPTION_AUTOENCODER)
                         : takes_labels(loss) || takes_probabilities(loss);
}

/* A class is a noisy target, which a net would soon learn by heart and be too sure of. The decay is
 * as from a fixed prior, which weighs less against more rows. An autoencoder's decay keeps it
 * from learning rare rows. */
static void choose_penalties(minnow_options *options, const minnow_data *data, size_t rows) {
  const bool autoencoder = mn_option_flag(options, OPTION_AUTOENCODER);
  const bool classes = mn_learns_classes(options, data);
  const size_t by_rows = classes ? (DECAY_OF_ONE_ROW + rows / 2) / max_size(rows, 1) : 0;
  const size_t decay =
      autoencoder ? AUTOENCODER_DECAY : min_size(max_size(by_rows, LEAST_DECAY), MOST_DECAY);
  sprintf(options->penalties.decay.text, "%zu.%02zu", decay / 20, decay % 20 * 5);
  options->penalties.l1 = classes ? (Phrase){"0.05"} : (Phrase){"0"};
}

/* Huber's loss is mse for ordinary errors, so it changes little but what a wild target does. */
static Status resist_wild_targets(minnow_options *options, const minnow_data *data) {
  size_t row;
  if (mn_option_given(options, OPTION_LOSS) || mn_option_flag(options, OPTION_AUTOENCODER) ||
      mn_option_is(options, OPTION_TARGET_SCALE, "log") || mn_option_init_file(options) ||
      !mn_find_wild_target(data, &row))
    return MINNOW_OK;
  const RowName name = target_row_name(data, row);
  mn_note(options,
          "the target of row %zu of %s lies so far from the others that it would outweigh them "
          "all, so the loss is huber; if it is real and must count in full, give --loss mse",
          name.number, name.file);
  return mn_option_set(options, OPTION_LOSS, "huber");
}

static Shape row_shape(const minnow_options *options, const minnow_data *data) {
  return mn_option_given(options, OPTION_SHAPE) ? mn_option_shape(options, OPTION_SHAPE)
                                                : mn_data_shape(data, &data->schema);
}

static bool has_classes(const minnow_options *options, const minnow_data *data) {
  return data->labels && !mn_option_regresses(options) &&
         !mn_option_flag(options, OPTION_AUTOENCODER);
}

/* A small shift changes no image's class. It might change a target, or the class of a sequence,
 * which may lie in where something is. A long strip of one channel may be a sequence of many. */
static bool may_shift(const minnow_options *options, const minnow_data *data, Shape shape) {
  const bool strip = shape.channels == 1 && max_size(shape.height, shape.width) >=
                                                STRIP_RATIO * min_size(shape.height, shape.width);
  return is_image(shape) && !strip && has_classes(options, data) &&
         shape_size(shape) == data->features;
}

static bool suits_convolutions(Shape shape) {
  return is_image(shape) || is_sequence(shape) || is_sequence_in_columns(shape);
}

static Status settle_images(minnow_options *options, const minnow_data *data) {
  const Shape shape = row_shape(options, data);
  if (!suits_convolutions(shape))
    return FAIL(
        MINNOW_BAD_USAGE,
        "--preset images is for images of at least %dx%d and sequences of at least %d, but a "
        "row of %s is %s; leave it out, or give --shape",
        LEAST_SIDE, LEAST_SIDE, LEAST_STEPS, mn_data_name(data), mn_shape_text(shape).text);
  options->penalties.decay = (Phrase){"0.05"};
  options->penalties.l1 = (Phrase){"0"};
  if (mn_option_given(options, OPTION_AUGMENT) || !may_shift(options, data, shape))
    return MINNOW_OK;
  Phrase augment;
  sprintf(augment.text, "shift(%zu)", min_size(shape.height, shape.width) / LEAST_SIDE);
  return mn_option_set(options, OPTION_AUGMENT, augment.text);
}

Status mn_preset_settle(minnow_options *options, const minnow_data *data) {
  const size_t rows = rows_to_split(options, data);
  const Shape shape = row_shape(options, data);
  if (mn_wants_table_preset(options) && mn_is_tabular(options, data))
    TRY(mn_option_set(options, OPTION_PRESET, "table"));
  else if (!mn_option_given(options, OPTION_PRESET) && mn_wants_default_net(options) &&
           !mn_option_flag(options, OPTION_AUTOENCODER) && suits_convolutions(shape))
    TRY(mn_option_set(options, OPTION_PRESET, "images"));
  if (!has_preset(options))
    return MINNOW_OK;
  if (has_table_preset(options)) {
    TRY(resist_wild_targets(options, data));
    choose_penalties(options, data, rows);
  } else {
    TRY(settle_images(options, data));
  }
  return mn_option_given(options, OPTION_BATCH)
             ? MINNOW_OK
             : mn_option_set(options, OPTION_BATCH, batch_for(options, rows));
}
