/* Decodes PNG through libpng, to the values that Pillow gives: no gamma, and what is transparent
 * composited over grey. */
#include "data/image/image.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { BACKGROUND = 128 }; /* of 255: both black and white strokes stand out from it */

typedef struct {
  Image *image;
  size_t offset;
  bool no_memory; /* an allocation failed */
} Decoder;

static void give_bytes(png_structp png, png_bytep bytes, size_t size) {
  Decoder *decoder = png_get_io_ptr(png);
  if (size > decoder->image->size - decoder->offset)
    png_error(png, "it ends too early");
  memcpy(bytes, decoder->image->bytes + decoder->offset, size);
  decoder->offset += size;
}

static void *allocate(png_structp png, png_alloc_size_t size) {
  void *memory = malloc(size);
  ((Decoder *)png_get_mem_ptr(png))->no_memory |= !memory;
  return memory;
}

static void on_error(png_structp png, const char *message) {
  mn_image_damaged(((Decoder *)png_get_error_ptr(png))->image, message);
  png_longjmp(png, 1);
}

/* libpng's warnings are ignored, since they leave the pixels whole. */
static void on_warning(png_structp png, const char *message) {
  (void)png, (void)message;
}

static Status read_header(png_structp png, png_infop info, Image *image) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* all that are optional */
  png_read_info(png, info);
  int type = png_get_color_type(png, info), depth = png_get_bit_depth(png, info);
  image->shape = (Shape){type & PNG_COLOR_MASK_COLOR ? 3 : 1, png_get_image_height(png, info),
                         png_get_image_width(png, info)};
  image->sixteen_bit = type == PNG_COLOR_TYPE_GRAY && depth == 16;
  double bits = (double)shape_places(image->shape) * png_get_channels(png, info) * depth;
  return mn_image_check(image, bits / 8 / DEFLATE_RATIO);
}

/* An eXIf chunk may follow the pixels, and libpng would have to inflate them all to reach it. A
 * chunk is its data's length, its type, the data, and a CRC of those two. */
static Status read_orientation(Image *image) {
  enum { SIGNATURE = 8, FIELD = 4, FRAME = 3 * FIELD };
  for (size_t at = SIGNATURE, length; at + FRAME <= image->size; at += FRAME + length) {
    const uint8_t *type = image->bytes + at + FIELD;
    length = png_get_uint_32(type - FIELD);
    if (length > image->size - at - FRAME || !memcmp(type, "IEND", FIELD))
      break;
    if (memcmp(type, "eXIf", FIELD) != 0)
      continue;
    if (crc32_z(0, type, FIELD + length) != png_get_uint_32(type + FIELD + length))
      return mn_image_damaged(image, "eXIf: CRC error");
    return mn_image_read_exif(image, type + FIELD, length);
  }
  return MINNOW_OK;
}

static Status read_values(png_structp png, png_infop info, Image *image) {
  size_t pixel_bytes = image_pixel_bytes(image);
  TRY(mn_image_allocate(image, pixel_bytes));
  png_set_expand(png);
  png_uint_16 level = image->sixteen_bit ? BACKGROUND * 257 : BACKGROUND;
  png_color_16 background = {.red = level, .green = level, .blue = level, .gray = level};
  if (image->as_stored)
    png_set_strip_alpha(png);
  else
    png_set_background_fixed(png, &background, PNG_BACKGROUND_GAMMA_SCREEN, 0, PNG_FP_1);
  if (!image->sixteen_bit)
    png_set_strip_16(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; pass++)
    for (size_t row = 0; row < image->shape.height; row++)
      png_read_row(png, image->values + row * image->shape.width * pixel_bytes, NULL);
  png_read_end(png, NULL);
  return MINNOW_OK;
}

static Status run(png_structp png, png_infop info, Image *image, bool decode) {
  if (setjmp(png_jmpbuf(png)))
    return MINNOW_BAD_DATA;
  TRY(read_header(png, info, image));
  if (decode)
    return read_values(png, info, image);
  return image->as_stored ? MINNOW_OK : read_orientation(image);
}

Status mn_png_read(Image *image, bool decode) {
  Decoder decoder = {.image = image};
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &decoder, on_error, on_warning,
                                             &decoder, allocate, NULL);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &decoder, give_bytes);
  Status status = info ? run(png, info, image, decode) : MINNOW_NO_MEMORY;
  png_destroy_read_struct(&png, &info, NULL);
  return decoder.no_memory ? mn_image_out_of_memory(image) : status;
}
