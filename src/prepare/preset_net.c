/* The presets' nets. */
#include "prepare/create.h"

#include <stdio.h>

enum {
  LAST_SIDE = 4,    /* pools halve an image or a sequence until it is no larger */
  SMALL_SIDE = 32,  /* a larger image starts with half the filters */
  WORKING_SIDE = 96 /* a larger image is first cut into patches */
};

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

static char *add_sequence_stages(char *end, size_t length) {
  for (size_t filters = 32; length > LAST_SIDE; filters = 64) {
    const size_t pool = length > 64 ? 4 : 2;
    end += sprintf(end, "conv1d(%zu,5,pad=same) maxpool1d(%zu) batchnorm relu ", filters, pool);
    length /= pool;
  }
  return end;
}

const char *mn_preset_layers(const minnow_options *options, Shape input, PresetLayers *room) {
  if (has_table_preset(options))
    return "dense(128) gelu dense(128) gelu dense(128) gelu dense";
  char *end = is_image(input) ? add_image_stages(room->text, input)
                              : add_sequence_stages(room->text, input.width);
  sprintf(end, "dropout(0.2) dense");
  return room->text;
}
