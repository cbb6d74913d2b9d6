/* Test-time augmentation: the views of each image that predictions are averaged over. */
#include "predict/predict.h"

#include "model/augment.h"

bool mn_takes_views(const minnow_model *model) {
  return mn_option_flag(outer_options(model), OPTION_TTA);
}

Status mn_list_views(const minnow_model *model, ImageView views[MOST_VIEWS], size_t *count) {
  Augment augment = {0};
  if (mn_takes_views(model))
    TRY(mn_augment_of(model->members ? model->members : model, &augment));
  if (mn_takes_views(model) && !augment.flip && !augment.shift)
    return FAIL(MINNOW_BAD_USAGE, "--tta averages over the flips and shifts that the model trained "
                                  "with, and it has none; leave it out, or train with --augment");
  const int half = (augment.shift + 1) / 2, moves[] = {0, half, -half};
  *count = 0;
  for (int move = 0; move < (half ? 3 : 1); move++)
    for (int flipped = 0; flipped <= augment.flip; flipped++)
      views[(*count)++] =
          (ImageView){.flipped = flipped, .down = moves[move], .right = moves[move]};
  return MINNOW_OK;
}

/* Copies `count` numbers that lie `step` apart. Constants for that and `size` let it be vectorised.
 */
static inline void copy_run(char *restrict to, const char *restrict from, ptrdiff_t count,
                            ptrdiff_t step, ptrdiff_t size) {
  for (ptrdiff_t i = 0; i < count; i++)
    memcpy(to + i * size, from + i * step * size, (size_t)size);
}

/* A line of the view is a run of one line of the image, between repeats of its two ends. */
static inline void view_lines(ImageView view, Shape image, size_t rows, ptrdiff_t size,
                              const char *from, char *to) {
  const int height = (int)image.height, width = (int)image.width;
  const int first = held_within(view.right, width);
  const int end = held_within(view.right + width - 1, width) + 1;
  for (size_t plane = 0; plane < rows * image.channels; plane++, from += size * height * width)
    for (int y = 0; y < height; y++, to += size * width) {
      const char *run = from + size * place_viewed(view, height, width, y, first);
      copy_run(to, run, first, 0, size);
      if (view.flipped)
        copy_run(to + size * first, run, end - first, -1, size);
      else
        copy_run(to + size * first, run, end - first, 1, size);
      copy_run(to + size * end, to + size * (end - 1), width - end, 0, size);
    }
}

void mn_take_view(ImageView view, Shape image, size_t rows, minnow_element element,
                  const void *from, void *to) {
  if (element == MINNOW_UINT8)
    view_lines(view, image, rows, 1, from, to);
  else
    view_lines(view, image, rows, sizeof(float), from, to);
}
