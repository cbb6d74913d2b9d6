/* Data augmentation: each image of a batch is seen through a view of its own, which follows from
 * the step's key and the image's row in the batch. */
#ifndef MN_AUGMENT_H
#define MN_AUGMENT_H

#include "math/random.h"

/* All zero for none. */
typedef struct {
  int flip;   /* half of the images are mirrored left to right */
  int shift;  /* the most pixels that one moves, down and across; its edges are repeated */
  int cutout; /* the side of a square that becomes 0, whose centre is anywhere in the image */
} Augment;

typedef struct {
  int flipped, down, right;
  int top, left, side; /* of the square that is cut out */
} ImageView;

FORMULA int augments(Augment augment) {
  return augment.flip || augment.shift || augment.cutout;
}

FORMULA int random_below(Key key, Key index, int count) {
  return (int)((random_bits(key, index) >> 32) * (Key)count >> 32);
}

FORMULA ImageView draw_view(Augment augment, Key step_key, Key row, int height, int width) {
  const Key key = random_key(step_key, RANDOM_AUGMENT, 0, row);
  const ImageView view = {augment.flip && random_below(key, 0, 2),
                          random_below(key, 1, 2 * augment.shift + 1) - augment.shift,
                          random_below(key, 2, 2 * augment.shift + 1) - augment.shift,
                          random_below(key, 3, height) - augment.cutout / 2,
                          random_below(key, 4, width) - augment.cutout / 2,
                          augment.cutout};
  return view;
}

FORMULA int held_within(int index, int count) {
  return index < 0 ? 0 : index < count ? index : count - 1;
}

/* The place in the image that the view shows at a row and column, or -1 where it is cut out. */
FORMULA int place_viewed(ImageView view, int height, int width, int y, int x) {
  const int cut =
      y >= view.top && y < view.top + view.side && x >= view.left && x < view.left + view.side;
  const int column = held_within(x - view.right, width);
  return cut ? -1
             : held_within(y - view.down, height) * width +
                   (view.flipped ? width - 1 - column : column);
}

#endif
