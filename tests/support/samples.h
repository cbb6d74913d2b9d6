/* Writes a small data set in each format that minnow reads. */
#ifndef MN_TESTS_SAMPLES_H
#define MN_TESTS_SAMPLES_H

#include "support/pictures.h"
#include "support/reading.h"

#include <zip.h>

static inline void write_sample_tables(void) {
  write_text("table.csv", "id,size,town,age,kind\n"
                          "r1,1.5,Oslo,30,a\nr2,-2,\"Lake, North\",41,b\nr3,3e2,Oslo,NA,a\n"
                          "r4,4,Rome,25,b\nr5,0.5,,33,a\nr6,7,Oslo,60,b\nr7,8,Rome,18,a\n"
                          "r8,0.12345678901234567890123,Rome,52,b\n");
  write_text("messy.csv", "who,day,size,kind\np,01/02/2024,1.5,Yes\nq,01/03/2024,1.5,yes\n"
                          "r,01/04/2024,-9,no\ns,01/05/2024,2,no\nTotal,,4,no\n");
  write_text("latin.csv.gz",
             "A title\r\nsize;age;town;kind\r\n1,5;3;Troms\xf8;a\r\n2;4;Oslo;b\r\n");
  gzip_in_place("latin.csv.gz");
}

/* Each has four images of 3x3 pixels. */
static inline void write_sample_arrays(void) {
  static const uint8_t pixels[4 * 9] = {1, 2, [9] = 50, [20] = 7, [35] = 255};
  static const double floats[4 * 9] = {0.1, 2, [9] = 1700000000.5, [20] = -7};
  static const uint8_t labels[] = {0, 1, 2, 1};
  write_ordered("x.npy", "<f8", true, "4, 3, 3", floats, sizeof floats);
  write_npy("y.npy", "|u1", "4,", labels, sizeof labels);
  zip_t *archive = zip_open("both.npz", ZIP_CREATE, NULL);
  zip_file_add(archive, "x.npy", zip_source_file(archive, "x.npy", 0, 0), 0);
  zip_file_add(archive, "y.npy", zip_source_file(archive, "y.npy", 0, 0), 0);
  assert_int_equal(zip_close(archive), 0);

  const uint32_t shape[] = {4, 3, 3};
  write_idx("idx/train-images-idx3-ubyte", 8, 3, shape, pixels, sizeof pixels, 1);
  write_idx("idx/train-labels-idx1-ubyte", 8, 1, shape, labels, sizeof labels, 1);
  write_idx("idx/raw/t10k-images-idx3-ubyte.gz", 8, 3, shape, pixels, sizeof pixels, 1);
  write_idx("idx/raw/t10k-labels-idx1-ubyte", 8, 1, shape, labels, sizeof labels, 1);
  gzip_in_place("idx/raw/t10k-images-idx3-ubyte.gz");
}

static inline void write_sample_images(void) {
  static const uint8_t values[] = {0, 1, 2, 3, 2, 1};
  write_grey("images/cat/1.png", 2, 3, values);
  write_png("images/cat/2.png", (PngKind){3, 2, PNG_COLOR_TYPE_PALETTE, 2, PNG_INTERLACE_ADAM7},
            values);
  write_jpeg("images/dog/1.jpg", 1, (const uint8_t[]){90}, false);
  write_jpeg("images/dog/2.jpg", 3, (const uint8_t[]){200, 100, 50}, true);
  orient_png("images/cat/1.png", 6, true);
  orient_jpeg("images/dog/1.jpg", 6, true);
  write_text("images/dog/notes.txt", "a stray");
}

#endif
