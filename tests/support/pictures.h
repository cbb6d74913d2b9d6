/* Writes PNG and JPEG files for tests. */
#ifndef MN_TESTS_PICTURES_H
#define MN_TESTS_PICTURES_H

#include "support/files.h"

#include <jpeglib.h>
#include <png.h>

typedef struct {
  unsigned height, width;
  int type, depth, interlace; /* as libpng names them */
} PngKind;

/* Each value has a byte, or two at 16 bits. Entry i of a palette is (i, 2i, 3i), and see-through.
 */
static inline void write_png(const char *path, PngKind kind, const void *values) {
  write_text(path, "");
  FILE *file = fopen(path, "wb");
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  png_init_io(png, file);
  png_set_IHDR(png, info, kind.width, kind.height, kind.depth, kind.type, kind.interlace, 0, 0);
  png_set_gAMA(png, info, 1);
  if (kind.type == PNG_COLOR_TYPE_PALETTE) {
    png_set_PLTE(png, info, (png_color[]){{0, 0, 0}, {1, 2, 3}, {2, 4, 6}, {3, 6, 9}}, 4);
    png_set_tRNS(png, info, (png_byte[4]){0}, 4, NULL);
  }
  png_write_info(png, info);
  png_set_packing(png);
  size_t row_bytes = kind.width * png_get_channels(png, info) * (kind.depth == 16 ? 2 : 1);
  for (int pass = png_set_interlace_handling(png); pass > 0; pass--)
    for (size_t row = 0; row < kind.height; row++)
      png_write_row(png, (const uint8_t *)values + row * row_bytes);
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  fclose(file);
}

static inline void write_grey(const char *path, unsigned height, unsigned width,
                              const void *values) {
  write_png(path, (PngKind){height, width, PNG_COLOR_TYPE_GRAY, 8, 0}, values);
}

/* 16x16 pixels of one colour, which has 1, 3 or 4 channels. */
static inline void write_jpeg(const char *path, int channels, const uint8_t *colour,
                              bool progressive) {
  write_text(path, "");
  FILE *file = fopen(path, "wb");
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, file);
  jpeg.image_width = jpeg.image_height = 16;
  jpeg.input_components = channels;
  jpeg.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (progressive)
    jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  uint8_t row[16 * 4];
  for (int i = 0; i < 16 * channels; i++)
    row[i] = colour[i % channels];
  while (jpeg.next_scanline < 16)
    jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  fclose(file);
}

#endif
