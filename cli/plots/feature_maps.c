/* Draws feature maps as a PNG picture: a band for each row of the data, its channels side by side.
 * A channel has one scale in all bands, so a filter that an input does not excite stays dark. */
#include "plots/plots.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>

/* In pixels. */
enum { GAP = 4, BAND_GAP = 12, MAP_SIDE = 56, THINNEST = 8, LINE_WIDTH = 2048 };
enum { MOST_PIXELS = 1 << 25, FEWEST_ACROSS = 8 };

typedef struct {
  unsigned char red, green, blue;
} Pixel;
static const Pixel BACKGROUND = {MAPS_BACKGROUND};

typedef struct {
  size_t channels, height, width;
  size_t zoom;           /* pixels along the side of one value */
  size_t across;         /* maps in a line of a band */
  size_t step_x, step_y; /* from one map to the next */
  size_t band_step, picture_width;
} Layout;

static size_t larger(size_t a, size_t b) {
  return a > b ? a : b;
}

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

static Layout lay_out(const minnow_layer *layer) {
  Layout at = {.channels = layer->shape[0], .height = layer->shape[1], .width = layer->shape[2]};
  size_t length = larger(at.height, at.width), breadth = smaller(at.height, at.width);
  at.zoom = larger(larger(MAP_SIDE / length, 1), smaller(THINNEST / breadth, LINE_WIDTH / length));
  at.step_x = at.width * at.zoom + GAP;
  at.step_y = at.height * at.zoom + GAP;
  size_t lines = (at.channels - 1) / larger(LINE_WIDTH / at.step_x, FEWEST_ACROSS) + 1;
  at.across = (at.channels - 1) / lines + 1;
  at.band_step = lines * at.step_y - GAP + BAND_GAP;
  at.picture_width = at.across * at.step_x + GAP;
  return at;
}

size_t maps_capacity(const minnow_layer *layer) {
  Layout at = lay_out(layer);
  return larger(smaller(MOST_PIXELS / at.picture_width / at.band_step, MOST_BANDS), 1);
}

/* From black at the channel's least value to white at its greatest. */
static void draw_channel(const Layout *at, const float *outputs, size_t rows, size_t channel,
                         Pixel *picture) {
  size_t area = at->height * at->width;
  double low = INFINITY, high = -INFINITY;
  for (size_t row = 0; row < rows; row++)
    for (size_t i = 0; i < area; i++) {
      double value = outputs[(row * at->channels + channel) * area + i];
      low = fmin(low, value), high = fmax(high, value);
    }
  double scale = high > low ? 255 / (high - low) : 0;
  for (size_t row = 0; row < rows; row++) {
    const float *map = outputs + (row * at->channels + channel) * area;
    size_t top = GAP + row * at->band_step + channel / at->across * at->step_y;
    Pixel *corner = picture + top * at->picture_width + GAP + channel % at->across * at->step_x;
    for (size_t y = 0; y < at->height * at->zoom; y++)
      for (size_t x = 0; x < at->width * at->zoom; x++) {
        unsigned char grey =
            (unsigned char)lrint((map[y / at->zoom * at->width + x / at->zoom] - low) * scale);
        corner[y * at->picture_width + x] = (Pixel){grey, grey, grey};
      }
  }
}

minnow_status write_maps(FILE *stream, const minnow_layer *layer, const float *outputs,
                         size_t rows) {
  Layout at = lay_out(layer);
  size_t width = at.picture_width, height = rows * at.band_step - BAND_GAP + 2 * (size_t)GAP;
  if (larger(width, height) > PNG_USER_WIDTH_MAX || width * height > INT32_MAX / sizeof(Pixel))
    return fail(MINNOW_BAD_USAGE,
                "a picture of %zu by %zu pixels is too large to draw; name a .npy file", width,
                height);
  Pixel *picture = malloc(width * height * sizeof *picture);
  if (!picture)
    return out_of_memory();
  for (size_t i = 0; i < width * height; i++)
    picture[i] = BACKGROUND;
  for (size_t channel = 0; channel < at.channels; channel++)
    draw_channel(&at, outputs, rows, channel, picture);
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)width,
                     .height = (png_uint_32)height,
                     .format = PNG_FORMAT_RGB};
  bool written = png_image_write_to_stdio(&image, stream, false, picture, 0, NULL);
  free(picture);
  if (written || ferror(stream)) /* which its owner reports */
    return MINNOW_OK;
  return fail(MINNOW_WRITE_FAILED, "cannot make the picture: %s", image.message);
}
