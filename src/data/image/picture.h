/* One image file, and the pixels that it holds. */
#ifndef MN_PICTURE_H
#define MN_PICTURE_H

#include "data/stream.h"
#include "model/net.h"

#define MAX_PIXELS ((size_t)1 << 28)

typedef struct {
  const char *path; /* as messages name it */
  uint8_t *bytes;   /* the whole file */
  size_t size;
  bool jpeg;

  /* From the header: */
  Shape shape; /* 1 or 3 channels */
  bool deep;   /* it is 16-bit grey: each value is two bytes, the high one first */

  uint8_t *values; /* [height][width][channels] */
} Picture;

/* Reads the file and its header. `picture` starts zeroed, and is to be released even after a
 * failure. */
Status mn_picture_open(Picture *picture, Stream *file);
/* Sets the values. */
Status mn_picture_decode(Picture *picture);
/* Fills planes[shape] with the values, converted to 1 or 3 channels and resized. The picture's own
 * may be left grey. */
Status mn_picture_fit(Picture *picture, Shape shape, minnow_element element, void *planes);
void mn_picture_release(Picture *picture);

/* ---- Between picture.c and the formats ---- */

/* They read the header, and the values if `decode`. */
Status mn_png_read(Picture *picture, bool decode);
Status mn_jpeg_read(Picture *picture, bool decode);
/* Fails if the shape is past the limit, or would need a larger file than there is. */
Status mn_picture_check(const Picture *picture, double least_size);
/* Makes room for the values. */
Status mn_picture_allocate(Picture *picture, size_t pixel_bytes);
/* The failures of a format's library. */
Status mn_picture_damaged(const Picture *picture, const char *cause);
Status mn_picture_out_of_memory(const Picture *picture);

#endif
