/* Where a sliding window is. A place is y * width + x, in the image or in the result, and a tap is
 * the same within the window. */
#ifndef MN_WINDOW_H
#define MN_WINDOW_H

#include "formulas/kinds.h"

/* The place in the image that a tap of the result's place reads, or -1 in the padding. */
FORMULA int place_read(Window window, int out_place, int tap) {
  const int y = out_place / window.out_width * window.stride_y + tap / window.size_x - window.pad_y;
  const int x = out_place % window.out_width * window.stride_x + tap % window.size_x - window.pad_x;
  return y >= 0 && y < window.height && x >= 0 && x < window.width ? y * window.width + x : -1;
}

/* The place in the result that reads the image's place with that tap, or -1 if none does. */
FORMULA int place_reading(Window window, int place, int tap) {
  const int y = place / window.width + window.pad_y - tap / window.size_x;
  const int x = place % window.width + window.pad_x - tap % window.size_x;
  const int out_y = y / window.stride_y, out_x = x / window.stride_x;
  const int read = y >= 0 && y == out_y * window.stride_y && out_y < window.out_height && x >= 0 &&
                   x == out_x * window.stride_x && out_x < window.out_width;
  return read ? out_y * window.out_width + out_x : -1;
}

#endif
