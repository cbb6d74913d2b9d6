/* EXIF's orientation: reads it through libexif, and turns the pixels upright. */
#include "data/image/image.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <stdlib.h>

enum { MOST_EXIF = 1 << 16 }; /* bytes; libexif looks no farther */

/* Indexed by the value of the Orientation tag. Any other value is taken for upright. */
static const Orientation orientations[] = {
    [2] = {.flip_columns = true},
    [3] = {.flip_columns = true, .flip_rows = true},
    [4] = {.flip_rows = true},
    [5] = {.transpose = true},
    [6] = {.transpose = true, .flip_rows = true},
    [7] = {.transpose = true, .flip_columns = true, .flip_rows = true},
    [8] = {.transpose = true, .flip_columns = true}};

/* IFD 0 is the image's own directory; IFD 1 is its thumbnail's. Some writers store a long. */
static size_t tag_value(ExifData *exif) {
  const ExifEntry *tag = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!tag || (tag->format != EXIF_FORMAT_SHORT && tag->format != EXIF_FORMAT_LONG))
    return 0;
  return unsigned_from(tag->data, exif_format_get_size(tag->format),
                       exif_data_get_byte_order(exif) == EXIF_BYTE_ORDER_MOTOROLA);
}

Status mn_image_read_exif(Image *image, const uint8_t *bytes, size_t size) {
  size = min_size(size, MOST_EXIF);
  size_t added = is_exif(bytes, size) ? 0 : EXIF_MARK_SIZE; /* libexif needs the mark */
  errno = 0;
  uint8_t *marked = malloc(added + size + 1);
  ExifData *exif = marked ? exif_data_new() : NULL;
  if (exif) {
    memcpy(mempcpy(marked, EXIF_MARK, added), bytes, size);
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(exif, marked, (unsigned)(added + size));
  }
  bool no_memory = !exif || errno == ENOMEM; /* libexif drops the tags that it has no room for */
  size_t value = no_memory ? 0 : tag_value(exif);
  image->orientation = orientations[value < COUNT(orientations) ? value : 0];
  exif_data_unref(exif);
  free(marked);
  return no_memory ? mn_image_out_of_memory(image) : MINNOW_OK;
}

Shape mn_image_upright_shape(const Image *image) {
  Shape shape = image->shape;
  if (image->orientation.transpose)
    shape.height = image->shape.width, shape.width = image->shape.height;
  return shape;
}

Status mn_image_apply_orientation(Image *image) {
  Orientation turn = image->orientation;
  if (!turn.transpose && !turn.flip_rows && !turn.flip_columns)
    return MINNOW_OK;
  Shape from = image->shape, to = mn_image_upright_shape(image);
  size_t pixel_bytes = image_pixel_bytes(image);
  uint8_t *stored = image->values;
  image->values = NULL;
  Status status = mn_image_allocate(image, pixel_bytes);
  for (size_t row = 0; !status && row < from.height; row++)
    for (size_t column = 0; column < from.width; column++) {
      size_t y = turn.flip_rows ? from.height - 1 - row : row;
      size_t x = turn.flip_columns ? from.width - 1 - column : column;
      size_t place = turn.transpose ? x * to.width + y : y * to.width + x;
      memcpy(image->values + place * pixel_bytes,
             stored + (row * from.width + column) * pixel_bytes, pixel_bytes);
    }
  free(stored);
  image->shape = to;
  image->orientation = (Orientation){0};
  return status;
}
