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

/* Each value has a byte, or two at 16 bits. Entry i of a palette is (i, 2i, 3i); the first is
 * clear, and the second has an alpha of 51. `clear` is the one transparent colour of a grey or RGB
 * image, or NULL. */
static inline void write_keyed_png(const char *path, PngKind kind, const void *values,
                                   png_color_16 *clear) {
  write_text(path, "");
  FILE *file = fopen(path, "wb");
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  png_init_io(png, file);
  png_set_IHDR(png, info, kind.width, kind.height, kind.depth, kind.type, kind.interlace, 0, 0);
  png_set_gAMA(png, info, 1);
  if (kind.type == PNG_COLOR_TYPE_PALETTE) {
    png_set_PLTE(png, info, (png_color[]){{0, 0, 0}, {1, 2, 3}, {2, 4, 6}, {3, 6, 9}}, 4);
    png_set_tRNS(png, info, (png_byte[]){0, 51}, 2, NULL);
  }
  if (clear)
    png_set_tRNS(png, info, NULL, 0, clear);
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

static inline void write_png(const char *path, PngKind kind, const void *values) {
  write_keyed_png(path, kind, values, NULL);
}

static inline void write_grey(const char *path, unsigned height, unsigned width,
                              const void *values) {
  write_png(path, (PngKind){height, width, PNG_COLOR_TYPE_GRAY, 8, 0}, values);
}

/* blocks[down][across][channels] are the colours of squares of 8x8 pixels. There are 1, 3 or 4
 * channels. */
static inline void write_jpeg_blocks(const char *path, unsigned down, unsigned across,
                                     unsigned channels, const uint8_t *blocks, bool progressive) {
  write_text(path, "");
  FILE *file = fopen(path, "wb");
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, file);
  jpeg.image_height = 8 * down;
  jpeg.image_width = 8 * across;
  jpeg.input_components = (int)channels;
  jpeg.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (progressive)
    jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  uint8_t *row = malloc(jpeg.image_width * channels);
  while (jpeg.next_scanline < jpeg.image_height) {
    for (size_t i = 0; i < jpeg.image_width * channels; i++)
      row[i] =
          blocks[(jpeg.next_scanline / 8 * across + i / channels / 8) * channels + i % channels];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  free(row);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  fclose(file);
}

/* 16x16 pixels of one colour. */
static inline void write_jpeg(const char *path, unsigned channels, const uint8_t *colour,
                              bool progressive) {
  uint8_t blocks[4 * 4];
  for (size_t i = 0; i < 4 * channels; i++)
    blocks[i] = colour[i % channels];
  write_jpeg_blocks(path, 2, 2, channels, blocks, progressive);
}

/* Puts `size` bytes into a file at `place`, which if negative counts from the end. */
static inline void insert_bytes(const char *path, long place, const void *bytes, size_t size) {
  size_t old_size;
  uint8_t *old = read_file(path, &old_size);
  size_t before = (size_t)(place < 0 ? (long)old_size + place : place);
  FILE *file = fopen(path, "wb");
  fwrite(old, 1, before, file);
  fwrite(bytes, 1, size, file);
  fwrite(old + before, 1, old_size - before, file);
  assert_int_equal(fclose(file), 0);
  free(old);
}

/* EXIF with one tag, the orientation: a big-endian short, or a little-endian long. */
enum { EXIF_SIZE = 26 };
static inline void make_exif(uint8_t exif[EXIF_SIZE], int orientation, bool big_endian) {
  memcpy(exif,
         big_endian ? "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\0\0\0\0\0\0"
                    : "II*\0\10\0\0\0\1\0\22\1\4\0\1\0\0\0\0\0\0\0\0\0\0",
         EXIF_SIZE);
  exif[18 + big_endian] = (uint8_t)orientation;
}

/* The EXIF comes after another segment of its kind, as it may after XMP. */
static inline void orient_jpeg(const char *path, int orientation, bool big_endian) {
  uint8_t segments[16 + EXIF_SIZE] = "\xFF\xE1\0\4xy\xFF\xE1\0\42Exif";
  make_exif(segments + 16, orientation, big_endian);
  insert_bytes(path, 2, segments, sizeof segments);
}

static inline void orient_png(const char *path, int orientation, bool after_the_pixels) {
  enum { IHDR_END = 33, IEND_SIZE = 12 };
  uint8_t chunk[12 + EXIF_SIZE] = {0, 0, 0, EXIF_SIZE, 'e', 'X', 'I', 'f'};
  make_exif(chunk + 8, orientation, true);
  png_save_uint_32(chunk + 8 + EXIF_SIZE, (uint32_t)crc32(0, chunk + 4, 4 + EXIF_SIZE));
  insert_bytes(path, after_the_pixels ? -IEND_SIZE : IHDR_END, chunk, sizeof chunk);
}

#endif
