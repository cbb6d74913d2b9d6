/* Image files as rows of one shape. */
#ifndef MN_ALBUM_H
#define MN_ALBUM_H

#include "data/image/listing.h"
#include "data/image/picture.h"

typedef struct {
  const Request *request;
  Listing listing;
  Picture lone; /* if a file was named, which as a pipe can be read only once */
  Shape shape;  /* of every row */
  minnow_element element;
} Album;

/* Reads the header of `file`, or if that is NULL those in the request's folder, and settles the
 * shape. `album` starts zeroed, and is to be closed even after a failure. */
Status mn_album_open(Album *album, const Request *request, Stream *file);
/* Gives `data`, which has its count of rows, the images from `first` on. */
Status mn_album_read(Album *album, size_t first, minnow_data *data);
void mn_album_close(Album *album);

#endif
