/* The nets that a model gets when it is given no layers. */
#include "prepare/preset.h"

#include <stdio.h>

enum {
  LAST_SIDE = 4,    /* pools halve an image or a sequence until it is no larger */
  SMALL_SIDE = 32,  /* a larger image starts with half the filters */
  WORKING_SIDE = 96 /* a larger image is first cut into patches */
};

enum {
  /* On fewer rows than these, a second layer fits the noise before the classes or targets. */
  FEW_ROWS_OF_CLASSES = 1000,
  FEW_ROWS = 5000,
};

static const char *layers_without_preset(NetSpec spec, size_t rows) {
  if (is_image(spec.input))
    return "conv(16,3) relu maxpool(2) conv(32,3) relu maxpool(2) dense";
  if (!is_regression(spec.loss))
    return rows < FEW_ROWS_OF_CLASSES ? "dense(128) relu dense"
                                      : "dense(128) relu dense(128) relu dropout(0.2) dense";
  if (rows < FEW_ROWS && loss_argument(spec.loss) == ARGUMENT_LEVELS)
    return "dense(128) relu dense"; /* quantiles would widen to cover the noise of dropout */
  return rows < FEW_ROWS ? "dense(128) relu dropout(0.05) dense"
                         : "dense(64) silu dense(64) silu dense";
}

/* The pool comes before the norm, which then has a quarter of the work. */
static char *add_image_stages(char *end, Shape image) {
  size_t side = min_size(image.height, image.width);
  const size_t patch =
      min_size(divide_up(max_size(image.height, image.width), WORKING_SIDE), side / LEAST_SIDE);
  if (patch > 1)
    end += sprintf(end, "conv(16,%zu,stride=%zu) batchnorm relu ", patch, patch), side /= patch;
  const bool colour = image.channels > 1;
  const size_t first = side > SMALL_SIDE ? 16 : 32, most = colour ? 128 : 64;
  for (size_t filters = first; side > LAST_SIDE; side /= 2, filters = min_size(2 * filters, most)) {
    end += sprintf(end, "conv(%zu,3,pad=same) maxpool(2) batchnorm relu ", filters);
    if (colour && filters >= 64)
      end += sprintf(end, "conv(%zu,3,pad=same) batchnorm relu ", filters);
  }
  return end;
}

/* `columns` is 0 for a sequence. For one in columns, 2-D layers do what the 1-D ones would: the
 * first window spans all the columns, and leaves one. */
static char *add_sequence_stages(char *end, size_t length, size_t columns) {
  for (size_t filters = 32; length > LAST_SIDE; filters = 64, columns = min_size(columns, 1)) {
    const size_t pool = length > 64 ? 4 : 2;
    end += columns ? sprintf(end, "conv(%zu,5x%zu,pad=2x0) maxpool(%zux1)", filters, columns, pool)
                   : sprintf(end, "conv1d(%zu,5,pad=same) maxpool1d(%zu)", filters, pool);
    end = stpcpy(end, " batchnorm relu ");
    length /= pool;
  }
  return end;
}

const char *mn_default_layers(const minnow_options *options, NetSpec spec, size_t rows,
                              DefaultLayers *room) {
  const Shape input = spec.input;
  if (!has_preset(options))
    return layers_without_preset(spec, rows);
  if (has_table_preset(options))
    return "dense(128) gelu dense(128) gelu dense(128) gelu dense";
  char *end = is_image(input)      ? add_image_stages(room->text, input)
              : is_sequence(input) ? add_sequence_stages(room->text, input.width, 0)
                                   : add_sequence_stages(room->text, input.height, input.width);
  sprintf(end, "dropout(0.2) dense");
  return room->text;
}
