/* Decodes PNG through libpng, to the values that Pillow gives: no gamma, and what is transparent
 * composited over grey. */
#include "data/image/picture.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { BACKGROUND = 128 }; /* of 255: both black and white strokes stand out from it */

typedef struct {
  Picture *picture;
  size_t offset;
  bool starved; /* an allocation failed */
} Decoder;

static void give_bytes(png_structp png, png_bytep bytes, size_t size) {
  Decoder *decoder = png_get_io_ptr(png);
  if (size > decoder->picture->size - decoder->offset)
    png_error(png, "it ends too early");
  memcpy(bytes, decoder->picture->bytes + decoder->offset, size);
  decoder->offset += size;
}

static void *allocate(png_structp png, png_alloc_size_t size) {
  void *memory = malloc(size);
  ((Decoder *)png_get_mem_ptr(png))->starved |= !memory;
  return memory;
}

static void on_error(png_structp png, const char *message) {
  mn_picture_damaged(((Decoder *)png_get_error_ptr(png))->picture, message);
  png_longjmp(png, 1);
}

/* Those that it can carry on from leave the pixels whole. */
static void on_warning(png_structp png, const char *message) {
  (void)png, (void)message;
}

static Status read_header(png_structp png, png_infop info, Picture *picture) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* all that are optional */
  png_read_info(png, info);
  int type = png_get_color_type(png, info), depth = png_get_bit_depth(png, info);
  picture->shape = (Shape){type & PNG_COLOR_MASK_COLOR ? 3 : 1, png_get_image_height(png, info),
                           png_get_image_width(png, info)};
  picture->deep = type == PNG_COLOR_TYPE_GRAY && depth == 16;
  double bits = (double)shape_places(picture->shape) * png_get_channels(png, info) * depth;
  return mn_picture_check(picture, bits / 8 / DEFLATE_RATIO);
}

/* An eXIf chunk may follow the pixels, and libpng would have to inflate them all to reach it. A
 * chunk is its data's length, its type, the data, and a CRC of those two. */
static Status read_orientation(Picture *picture) {
  enum { SIGNATURE = 8, FIELD = 4, FRAME = 3 * FIELD };
  for (size_t at = SIGNATURE, length; at + FRAME <= picture->size; at += FRAME + length) {
    const uint8_t *type = picture->bytes + at + FIELD;
    length = png_get_uint_32(type - FIELD);
    if (length > picture->size - at - FRAME || !memcmp(type, "IEND", FIELD))
      break;
    if (memcmp(type, "eXIf", FIELD) != 0)
      continue;
    if (crc32_z(0, type, FIELD + length) != png_get_uint_32(type + FIELD + length))
      return mn_picture_damaged(picture, "eXIf: CRC error");
    return mn_picture_read_exif(picture, type + FIELD, length);
  }
  return MINNOW_OK;
}

static Status read_values(png_structp png, png_infop info, Picture *picture) {
  size_t pixel_bytes = picture_pixel_bytes(picture);
  TRY(mn_picture_allocate(picture, pixel_bytes));
  png_set_expand(png);
  png_uint_16 level = picture->deep ? BACKGROUND * 257 : BACKGROUND;
  png_color_16 background = {.red = level, .green = level, .blue = level, .gray = level};
  if (picture->as_stored)
    png_set_strip_alpha(png);
  else
    png_set_background_fixed(png, &background, PNG_BACKGROUND_GAMMA_SCREEN, 0, PNG_FP_1);
  if (!picture->deep)
    png_set_strip_16(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; pass++)
    for (size_t row = 0; row < picture->shape.height; row++)
      png_read_row(png, picture->values + row * picture->shape.width * pixel_bytes, NULL);
  png_read_end(png, NULL);
  return MINNOW_OK;
}

static Status run(png_structp png, png_infop info, Picture *picture, bool decode) {
  if (setjmp(png_jmpbuf(png)))
    return MINNOW_BAD_DATA;
  TRY(read_header(png, info, picture));
  if (decode)
    return read_values(png, info, picture);
  return picture->as_stored ? MINNOW_OK : read_orientation(picture);
}

Status mn_png_read(Picture *picture, bool decode) {
  Decoder decoder = {.picture = picture};
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &decoder, on_error, on_warning,
                                             &decoder, allocate, NULL);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &decoder, give_bytes);
  Status status = info ? run(png, info, picture, decode) : MINNOW_NO_MEMORY;
  png_destroy_read_struct(&png, &info, NULL);
  return decoder.starved ? mn_picture_out_of_memory(picture) : status;
}
