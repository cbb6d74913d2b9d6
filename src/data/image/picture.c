/* Loads an image file for its format's decoder, and holds it to the limits. */
#include "data/image/picture.h"

#include "base/host.h"
#include "data/content.h"

#include <stdlib.h>

Status mn_picture_damaged(const Picture *picture, const char *cause) {
  return BAD(picture, " is cut off or damaged (%s); remove it, or " AGAIN, cause);
}

Status mn_picture_out_of_memory(const Picture *picture) {
  return FAIL(MINNOW_NO_MEMORY, "out of memory while decoding %s", picture->path);
}

Status mn_picture_check(const Picture *picture, double least_size) {
  Shape shape = picture->shape;
  if (shape_places(shape) > MAX_PIXELS)
    return BAD(picture, ": its header claims %zux%zu pixels; the limit is %zu in all", shape.height,
               shape.width, MAX_PIXELS);
  if (least_size > (double)picture->size)
    return mn_picture_damaged(picture, "its header claims more pixels than it can hold");
  return MINNOW_OK;
}

Status mn_picture_allocate(Picture *picture, size_t pixel_bytes) {
  size_t bytes = shape_places(picture->shape) * pixel_bytes;
  if (bytes > MAX_FEATURES) /* asking costs more than decoding a small image */
    TRY(mn_host_fits((double)bytes, picture->path));
  return ALLOCATE(picture->values, bytes) ? mn_picture_out_of_memory(picture) : MINNOW_OK;
}

Status mn_picture_open(Picture *picture, Stream *file) {
  picture->path = file->path;
  Content content = mn_content(file);
  picture->jpeg = content.kind == CONTENT_JPEG;
  if (content.kind == CONTENT_TEXT || content.kind == CONTENT_UNKNOWN)
    return mn_picture_damaged(picture, "it starts like neither PNG nor JPEG");
  if (content.kind != CONTENT_PNG && !picture->jpeg)
    return BAD(picture, " is %s; %s", content.what,
               content.cure ? content.cure : "move it away from the images");
  TRY(mn_stream_read_rest(file, &picture->bytes, &picture->size));
  return (picture->jpeg ? mn_jpeg_read : mn_png_read)(picture, false);
}

Status mn_picture_decode(Picture *picture) {
  TRY((picture->jpeg ? mn_jpeg_read : mn_png_read)(picture, true));
  return mn_picture_turn_upright(picture);
}

void mn_picture_release(Picture *picture) {
  free(picture->bytes);
  free(picture->values);
}
