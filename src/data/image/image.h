/* One image file, and the pixels that it holds. */
#ifndef MN_IMAGE_H
#define MN_IMAGE_H

#include "data/stream.h"
#include "model/net.h"

#define MAX_PIXELS ((size_t)1 << 28)

/* What starts EXIF data in a JPEG file. */
#define EXIF_MARK "Exif\0"
enum { EXIF_MARK_SIZE = sizeof EXIF_MARK };

/* What brings the stored pixels upright: first the flips, and then the transpose. */
typedef struct {
  bool flip_rows, flip_columns, transpose;
} Orientation;

typedef struct {
  const char *path; /* as messages name it */
  uint8_t *bytes;   /* the whole file */
  size_t size;
  bool jpeg;
  bool as_stored; /* from the caller: EXIF and transparency are to be ignored */

  /* From the header: */
  Shape shape;      /* of the values, with 1 or 3 channels */
  bool sixteen_bit; /* it is 16-bit grey: each value is two bytes, the high one first */
  Orientation orientation;

  uint8_t *values; /* [height][width][channels] */
} Image;

/* Reads the file and its header. `image` starts zeroed but for `as_stored`, and is to be released
 * even after a failure. */
Status mn_image_open(Image *image, Stream *file);
/* The shape that decoding will leave. */
Shape mn_image_upright_shape(const Image *image);
/* Sets the values, upright and opaque. */
Status mn_image_decode(Image *image);
/* Fills planes[shape] with the values, converted to 1 or 3 channels and resized. The image's own
 * may be left grey. */
Status mn_image_resize(Image *image, Shape shape, minnow_element element, void *planes);
void mn_image_release(Image *image);

/* ---- Between image.c and the formats ---- */

static inline size_t image_pixel_bytes(const Image *image) {
  return image->sixteen_bit ? 2 : image->shape.channels;
}

static inline bool is_exif(const uint8_t *bytes, size_t size) {
  return size >= EXIF_MARK_SIZE && !memcmp(bytes, EXIF_MARK, EXIF_MARK_SIZE);
}

/* They read the header, and then the values if `decode`, or else the orientation. */
Status mn_png_read(Image *image, bool decode);
Status mn_jpeg_read(Image *image, bool decode);
/* Sets the orientation from EXIF data, with or without its mark. What is unclear is upright. */
Status mn_image_read_exif(Image *image, const uint8_t *bytes, size_t size);
Status mn_image_apply_orientation(Image *image);
/* Fails if the shape is past the limit, or would need a larger file than there is. */
Status mn_image_check(const Image *image, double least_size);
/* Makes room for the values. */
Status mn_image_allocate(Image *image, size_t pixel_bytes);
/* The failures of a format's library. */
Status mn_image_damaged(const Image *image, const char *cause);
Status mn_image_out_of_memory(const Image *image);

#endif
