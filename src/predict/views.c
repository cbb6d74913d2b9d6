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

void mn_take_view(ImageView view, Shape image, size_t rows, size_t size, const void *from,
                  void *to) {
  const int height = (int)image.height, width = (int)image.width;
  const size_t places = shape_places(image);
  for (size_t plane = 0; plane < rows * image.channels; plane++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        const size_t at = plane * places + (size_t)(y * width + x);
        const size_t seen = plane * places + (size_t)place_viewed(view, height, width, y, x);
        if (size == 1)
          ((uint8_t *)to)[at] = ((const uint8_t *)from)[seen];
        else
          memcpy((char *)to + at * size, (const char *)from + seen * size, size);
      }
}
