/* Image files as rows of one shape. */
#ifndef MN_IMAGE_SET_H
#define MN_IMAGE_SET_H

#include "data/image/image.h"
#include "data/image/listing.h"

typedef struct {
  const Request *request;
  Listing listing;
  Image single; /* if a file was named, which as a pipe can be read only once */
  Shape shape;  /* of every row */
  minnow_element element;
} ImageSet;

/* Reads the header of `file`, or if that is NULL those in the request's folder, and chooses the
 * shape. `images` starts zeroed, and is to be closed even after a failure. */
Status mn_image_set_open(ImageSet *images, const Request *request, Stream *file);
/* Gives `data`, which has its count of rows, the images from `first` on. */
Status mn_image_set_read(ImageSet *images, size_t first, minnow_data *data);
void mn_image_set_close(ImageSet *images);

#endif
