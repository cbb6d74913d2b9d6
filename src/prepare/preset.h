/* What a new model gets where its options are silent: a preset, and a net. */
#ifndef MN_PRESET_H
#define MN_PRESET_H

#include "data/data.h"

/* The kinds of row that get convolutions unasked. */
enum { LEAST_SIDE = 16, LEAST_STEPS = 2 * LEAST_SIDE };

static inline bool is_image(Shape shape) {
  return min_size(shape.height, shape.width) >= LEAST_SIDE;
}
/* C x 1 x T, or a row of an array of N,C,T that has too few channels to be an image. */
static inline bool is_sequence(Shape shape) {
  return (shape.height == 1 || (shape.channels == 1 && !is_image(shape))) &&
         shape.width >= LEAST_STEPS;
}
/* 1 x T x C, as a row of an array of N,T,C is without "channels-last". Its numbers stay in that
 * order, as the predictor and the exports take them, and the net takes each column for a channel.
 */
static inline bool is_sequence_in_columns(Shape shape) {
  return shape.channels == 1 && !is_image(shape) && shape.height >= LEAST_STEPS;
}

/* preset.c */
/* Whether the rows are columns, and no images or pixels. */
bool mn_is_tabular(const minnow_options *options, const minnow_data *data);
/* Whether a new net will learn classes or probabilities, and not amounts. */
bool mn_learns_classes(const minnow_options *options, const minnow_data *data);
/* Writes the preset that the options and the data call for into the options, with its batch. */
Status mn_preset_settle(minnow_options *options, const minnow_data *data);

/* wild_targets.c */
/* Whether a few targets lie beyond a wide gap, and hold most of their column's variance. Then sets
 * *row to the first. */
bool mn_find_wild_target(const minnow_data *data, size_t *row);

/* default_net.c */
typedef struct {
  char text[1024]; /* enough for the longest row */
} DefaultLayers;
/* The layers for `rows` training rows, under settled options. They may lie in `room`. */
const char *mn_default_layers(const minnow_options *options, NetSpec spec, size_t rows,
                              DefaultLayers *room);

#endif
