/* The indexing of a convolution's or a pool's window. A place is y * width + x, in the image or in
 * the result, and a tap is the same within the window. Coordinates are unsigned, so one above or to
 * the left of the image wraps round and fails the same test as one beyond it. */
#ifndef MN_WINDOW_H
#define MN_WINDOW_H

#include "math/tables.h"

/* The place in the image that a tap of the result's place reads, or -1 in the padding. */
FORMULA int place_read(Window window, unsigned out_place, unsigned tap) {
  const unsigned height = window.height, width = window.width;
  const unsigned y =
      out_place / window.out_width * window.stride_y + tap / window.size_x - window.pad_y;
  const unsigned x =
      out_place % window.out_width * window.stride_x + tap % window.size_x - window.pad_x;
  return y < height && x < width ? (int)(y * width + x) : -1;
}

/* The place in the result that reads the image at a row and column with that tap, or -1. */
FORMULA int reader_at(Window window, unsigned row, unsigned column, unsigned tap) {
  const unsigned height = window.out_height, width = window.out_width;
  const unsigned y = row + window.pad_y - tap / window.size_x;
  const unsigned x = column + window.pad_x - tap % window.size_x;
  const unsigned out_y = y / window.stride_y, out_x = x / window.stride_x;
  const int hit = y == out_y * window.stride_y && x == out_x * window.stride_x;
  return hit && out_y < height && out_x < width ? (int)(out_y * width + out_x) : -1;
}

FORMULA int place_reading(Window window, unsigned place, unsigned tap) {
  return reader_at(window, place / window.width, place % window.width, tap);
}

/* Where number `at` of a matrix [down][across] lies once that is transposed. */
FORMULA int transposed_index(int at, int down, int across) {
  return at % across * down + at / across;
}

#endif
