/* Converts and resizes an image, as Pillow's convert and then its resize with BILINEAR do. */
#include "data/image/image.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ITU-R 601 luma in 16 bits of fraction, in place. */
static void make_grey(Image *image) {
  const uint8_t *rgb = image->values;
  for (size_t i = 0; i < shape_places(image->shape); i++, rgb += 3)
    image->values[i] = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
  image->shape.channels = 1;
}

/* The weights of the old pixels in a new one, along one axis. Shrinking widens the filter, so
 * that every old pixel counts (antialiasing). */
typedef struct {
  double centre, slope;
  size_t first, end;
} TriangleFilter;

static TriangleFilter filter_at(size_t place, size_t from, size_t to) {
  double scale = (double)from / (double)to, reach = scale > 1 ? scale : 1;
  double centre = ((double)place + 0.5) * scale - 0.5, first = centre - reach + 1;
  return (TriangleFilter){centre, 1 / reach, first > 0 ? (size_t)first : 0,
                          min_size((size_t)(centre + reach + 1), from)};
}

static float weight_at(TriangleFilter filter, size_t place) {
  return (float)(1 - fabs((double)place - filter.centre) * filter.slope);
}

/* Fills line[width][channels] with a new row, at the old width and from 0 to 255. */
static void blend_rows(const Image *image, TriangleFilter filter, float *restrict line) {
  size_t count = image->shape.width * image->shape.channels;
  float total = 0;
  memset(line, 0, count * sizeof *line);
  for (size_t row = filter.first; row < filter.end; row++) {
    const uint8_t *values = image->values + row * count * (image->sixteen_bit ? 2 : 1);
    float weight = weight_at(filter, row);
    total += weight;
    if (image->sixteen_bit)
      for (size_t i = 0; i < count; i++)
        line[i] += weight * (float)(values[2 * i] << 8 | values[2 * i + 1]);
    else
      for (size_t i = 0; i < count; i++)
        line[i] += weight * (float)values[i];
  }
  total *= image->sixteen_bit ? 257 : 1;
  for (size_t i = 0; i < count; i++)
    line[i] /= total;
}

static float blend_columns(const float *line, size_t stride, TriangleFilter filter) {
  float sum = 0, total = 0;
  for (size_t column = filter.first; column < filter.end; column++) {
    sum += weight_at(filter, column) * line[column * stride];
    total += weight_at(filter, column);
  }
  return sum / total;
}

Status mn_image_resize(Image *image, Shape shape, minnow_element element, void *planes) {
  if (image->shape.channels > shape.channels)
    make_grey(image);
  Shape own = image->shape;
  float *line;
  TRY(ALLOCATE(line, own.width * own.channels));
  for (size_t row = 0; row < shape.height; row++) {
    blend_rows(image, filter_at(row, own.height, shape.height), line);
    for (size_t channel = 0; channel < shape.channels; channel++) {
      const float *from = line + channel % own.channels;
      size_t place = (channel * shape.height + row) * shape.width;
      for (size_t column = 0; column < shape.width; column++, place++) {
        float value =
            own.width == shape.width
                ? from[column * own.channels]
                : blend_columns(from, own.channels, filter_at(column, own.width, shape.width));
        uint8_t rounded = (uint8_t)(value + 0.5F); /* NOLINT(bugprone-incorrect-roundings) */
        if (element == MINNOW_UINT8)
          ((uint8_t *)planes)[place] = rounded;
        else
          ((float *)planes)[place] = image->sixteen_bit ? value : (float)rounded;
      }
    }
  }
  free(line);
  return MINNOW_OK;
}
