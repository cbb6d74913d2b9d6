/* Loads an image file for its format's decoder, and holds it to the limits. */
#include "data/image/image.h"

#include "base/host.h"
#include "data/content.h"

#include <stdlib.h>

Status mn_image_damaged(const Image *image, const char *cause) {
  return BAD(image, " is cut off or damaged (%s); remove it, or " AGAIN, cause);
}

Status mn_image_out_of_memory(const Image *image) {
  return FAIL(MINNOW_NO_MEMORY, "out of memory while decoding %s", image->path);
}

Status mn_image_check(const Image *image, double least_size) {
  Shape shape = image->shape;
  if (shape_places(shape) > MAX_PIXELS)
    return BAD(image, ": its header claims %zux%zu pixels; the limit is %zu in all", shape.height,
               shape.width, MAX_PIXELS);
  if (least_size > (double)image->size)
    return mn_image_damaged(image, "its header claims more pixels than it can hold");
  return MINNOW_OK;
}

Status mn_image_allocate(Image *image, size_t pixel_bytes) {
  size_t bytes = shape_places(image->shape) * pixel_bytes;
  if (bytes > MAX_FEATURES) /* asking costs more than decoding a small image */
    TRY(mn_host_fits((double)bytes, image->path));
  return ALLOCATE(image->values, bytes) ? mn_image_out_of_memory(image) : MINNOW_OK;
}

Status mn_image_open(Image *image, Stream *file) {
  image->path = file->path;
  Content content = mn_content(file);
  image->jpeg = content.kind == CONTENT_JPEG;
  if (content.kind == CONTENT_TEXT || content.kind == CONTENT_UNKNOWN)
    return mn_image_damaged(image, "it starts like neither PNG nor JPEG");
  if (content.kind != CONTENT_PNG && !image->jpeg)
    return BAD(image, " is %s; %s", content.what,
               content.cure ? content.cure : "move it away from the images");
  TRY(mn_stream_read_rest(file, &image->bytes, &image->size));
  return (image->jpeg ? mn_jpeg_read : mn_png_read)(image, false);
}

Status mn_image_decode(Image *image) {
  TRY((image->jpeg ? mn_jpeg_read : mn_png_read)(image, true));
  return mn_image_apply_orientation(image);
}

void mn_image_release(Image *image) {
  free(image->bytes);
  free(image->values);
}
