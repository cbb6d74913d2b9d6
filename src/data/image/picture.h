/* One image file, and the pixels that it holds. */
#ifndef MN_PICTURE_H
#define MN_PICTURE_H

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
  Shape shape; /* of the values, with 1 or 3 channels */
  bool deep;   /* it is 16-bit grey: each value is two bytes, the high one first */
  Orientation orientation;

  uint8_t *values; /* [height][width][channels] */
} Picture;

/* Reads the file and its header. `picture` starts zeroed but for `as_stored`, and is to be released
 * even after a failure. */
Status mn_picture_open(Picture *picture, Stream *file);
/* The shape that decoding will leave. */
Shape mn_picture_upright_shape(const Picture *picture);
/* Sets the values, upright and opaque. */
Status mn_picture_decode(Picture *picture);
/* Fills planes[shape] with the values, converted to 1 or 3 channels and resized. The picture's own
 * may be left grey. */
Status mn_picture_fit(Picture *picture, Shape shape, minnow_element element, void *planes);
void mn_picture_release(Picture *picture);

/* ---- Between picture.c and the formats ---- */

static inline size_t picture_pixel_bytes(const Picture *picture) {
  return picture->deep ? 2 : picture->shape.channels;
}

static inline bool is_exif(const uint8_t *bytes, size_t size) {
  return size >= EXIF_MARK_SIZE && !memcmp(bytes, EXIF_MARK, EXIF_MARK_SIZE);
}

/* They read the header, and then the values if `decode`, or else the orientation. */
Status mn_png_read(Picture *picture, bool decode);
Status mn_jpeg_read(Picture *picture, bool decode);
/* Sets the orientation from EXIF data, with or without its mark. What is unclear is upright. */
Status mn_picture_read_exif(Picture *picture, const uint8_t *bytes, size_t size);
Status mn_picture_turn_upright(Picture *picture);
/* Fails if the shape is past the limit, or would need a larger file than there is. */
Status mn_picture_check(const Picture *picture, double least_size);
/* Makes room for the values. */
Status mn_picture_allocate(Picture *picture, size_t pixel_bytes);
/* The failures of a format's library. */
Status mn_picture_damaged(const Picture *picture, const char *cause);
Status mn_picture_out_of_memory(const Picture *picture);

#endif
