/* Brings a picture to a shape, as Pillow's convert and then its resize with BILINEAR do. */
#include "data/image/picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ITU-R 601 luma in 16 bits of fraction, in place. */
static void make_grey(Picture *picture) {
  const uint8_t *rgb = picture->values;
  for (size_t i = 0; i < shape_places(picture->shape); i++, rgb += 3)
    picture->values[i] = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
  picture->shape.channels = 1;
}

/* The weights of the old pixels in a new one, along one axis. Shrinking widens the tent, so that
 * every old pixel counts. */
typedef struct {
  double centre, slope;
  size_t first, end;
} Tent;

static Tent tent_over(size_t place, size_t from, size_t to) {
  double scale = (double)from / (double)to, reach = scale > 1 ? scale : 1;
  double centre = ((double)place + 0.5) * scale - 0.5, first = centre - reach + 1;
  return (Tent){centre, 1 / reach, first > 0 ? (size_t)first : 0,
                min_size((size_t)(centre + reach + 1), from)};
}

static float weight_at(Tent tent, size_t place) {
  return (float)(1 - fabs((double)place - tent.centre) * tent.slope);
}

/* Fills line[width][channels] with a new row, at the old width and from 0 to 255. */
static void blend_rows(const Picture *picture, Tent tent, float *restrict line) {
  size_t count = picture->shape.width * picture->shape.channels;
  float total = 0;
  memset(line, 0, count * sizeof *line);
  for (size_t row = tent.first; row < tent.end; row++) {
    const uint8_t *values = picture->values + row * count * (picture->deep ? 2 : 1);
    float weight = weight_at(tent, row);
    total += weight;
    if (picture->deep)
      for (size_t i = 0; i < count; i++)
        line[i] += weight * (float)(values[2 * i] << 8 | values[2 * i + 1]);
    else
      for (size_t i = 0; i < count; i++)
        line[i] += weight * (float)values[i];
  }
  total *= picture->deep ? 257 : 1;
  for (size_t i = 0; i < count; i++)
    line[i] /= total;
}

static float blend_columns(const float *line, size_t stride, Tent tent) {
  float sum = 0, total = 0;
  for (size_t column = tent.first; column < tent.end; column++) {
    sum += weight_at(tent, column) * line[column * stride];
    total += weight_at(tent, column);
  }
  return sum / total;
}

Status mn_picture_fit(Picture *picture, Shape shape, minnow_element element, void *planes) {
  if (picture->shape.channels > shape.channels)
    make_grey(picture);
  Shape own = picture->shape;
  float *line;
  TRY(ALLOCATE(line, own.width * own.channels));
  for (size_t row = 0; row < shape.height; row++) {
    blend_rows(picture, tent_over(row, own.height, shape.height), line);
    for (size_t channel = 0; channel < shape.channels; channel++) {
      const float *from = line + channel % own.channels;
      size_t place = (channel * shape.height + row) * shape.width;
      for (size_t column = 0; column < shape.width; column++, place++) {
        float value =
            own.width == shape.width
                ? from[column * own.channels]
                : blend_columns(from, own.channels, tent_over(column, own.width, shape.width));
        uint8_t rounded = (uint8_t)(value + 0.5F); /* NOLINT(bugprone-incorrect-roundings) */
        if (element == MINNOW_UINT8)
          ((uint8_t *)planes)[place] = rounded;
        else
          ((float *)planes)[place] = picture->deep ? value : (float)rounded;
      }
    }
  }
  free(line);
  return MINNOW_OK;
}
