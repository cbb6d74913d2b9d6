/* Decodes JPEG through libjpeg, to the values that Pillow gives. */
#include "data/image/image.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

enum {
  EXIF_MARKER = JPEG_APP0 + 1, /* which XMP shares */
  MOST_PIXELS_A_BYTE = 8 * 128 /* Huffman codes take a bit at least for each block of 64 */
};

typedef struct {
  struct jpeg_decompress_struct jpeg;
  struct jpeg_error_mgr errors;
  Image *image;
  Status status;
  jmp_buf escape;
} Decoder;

static void on_error(j_common_ptr jpeg) {
  Decoder *decoder = (Decoder *)jpeg;
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
    decoder->status = mn_image_out_of_memory(decoder->image);
  else if (jpeg->err->msg_code == JERR_BAD_PRECISION || jpeg->err->msg_code == JERR_SOF_UNSUPPORTED)
    decoder->status = BAD(decoder->image, ": %s; convert it to PNG or to 8-bit JPEG", message);
  else
    decoder->status = mn_image_damaged(decoder->image, message);
  longjmp(decoder->escape, 1);
}

/* libjpeg only warns where pixels are lost, and makes up the rest. Levels from 0 up are traces. */
static void on_message(j_common_ptr jpeg, int level) {
  int code = jpeg->err->msg_code;
  bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                  code == JWRN_NOT_SEQUENTIAL || code == JWRN_EXTRANEOUS_DATA;
  if (level < 0 && !harmless)
    on_error(jpeg);
}

/* In place. The inks are stored inverted, as Adobe's programs do it. */
static void cmyk_to_rgb(uint8_t *values, size_t pixels) {
  for (size_t pixel = 0; pixel < pixels; pixel++) {
    unsigned white = values[4 * pixel + 3];
    for (size_t channel = 0; channel < 3; channel++)
      values[3 * pixel + channel] = (uint8_t)((values[4 * pixel + channel] * white + 127) / 255);
  }
}

static Status read_orientation(j_decompress_ptr jpeg, Image *image) {
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
    if (is_exif(marker->data, marker->data_length))
      return mn_image_read_exif(image, marker->data, marker->data_length);
  return MINNOW_OK;
}

static Status read_image(j_decompress_ptr jpeg, Image *image, bool decode) {
  jpeg_create_decompress(jpeg);
  jpeg_mem_src(jpeg, image->bytes, image->size);
  if (!decode && !image->as_stored)
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
  jpeg_read_header(jpeg, TRUE);
  size_t components = (size_t)jpeg->num_components;
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return BAD(image, " has %zu channels; convert it to grey or RGB", components);
  image->shape = (Shape){components == 1 ? 1 : 3, jpeg->image_height, jpeg->image_width};
  size_t pixels = shape_places(image->shape);
  TRY(mn_image_check(image, jpeg->arith_code ? 0 : (double)pixels / MOST_PIXELS_A_BYTE));
  if (!decode)
    return read_orientation(jpeg, image);
  TRY(mn_image_allocate(image, components));
  jpeg_start_decompress(jpeg);
  while (jpeg->output_scanline < jpeg->output_height) {
    JSAMPROW row = image->values + jpeg->output_scanline * image->shape.width * components;
    jpeg_read_scanlines(jpeg, &row, 1);
  }
  jpeg_finish_decompress(jpeg);
  if (jpeg->out_color_space == JCS_CMYK)
    cmyk_to_rgb(image->values, pixels);
  return MINNOW_OK;
}

static void run(Decoder *decoder, bool decode) {
  if (!setjmp(decoder->escape))
    decoder->status = read_image(&decoder->jpeg, decoder->image, decode);
}

Status mn_jpeg_read(Image *image, bool decode) {
  Decoder decoder = {.image = image};
  decoder.jpeg.err = jpeg_std_error(&decoder.errors);
  decoder.errors.error_exit = on_error;
  decoder.errors.emit_message = on_message;
  run(&decoder, decode);
  jpeg_destroy_decompress(&decoder.jpeg);
  return decoder.status;
}
