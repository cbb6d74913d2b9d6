/* Spots inputs in other units than the training rows': a net answers those too, with nonsense. */
#include "train/range.h"

#include <math.h>

enum {
  SAMPLE_ROWS = 64,
  FAR_DEVIATIONS = 20,
  FAR_ONE_IN = 50,   /* inputs: a few of an image's rarely lit pixels are far out in any row */
  PIXEL_INPUTS = 64, /* from this many on, */
  PIXEL_MEAN = 16,   /* with a mean as high as this, they may well have been pixels */
};

static bool took_pixels(const minnow_model *model) {
  const Scaling *scaling = &model->scaling;
  for (size_t i = 0; model->net.features >= PIXEL_INPUTS && i < scaling->groups; i++)
    if (scaling->mean[i] >= PIXEL_MEAN)
      return true;
  return scaling->divisor != 1;
}

static bool are_fractions(const Dataset *set) {
  float largest = 0;
  for (size_t i = 0; i < set->rows * set->features && largest <= 1; i++)
    largest = fmaxf(largest, ((const float *)set->inputs)[i]);
  return largest > 0 && largest <= 1;
}

/* In most of some rows that are spread evenly through the set. */
static bool is_far(const Member *member, const Dataset *set, size_t input) {
  size_t rows = min_size(set->rows, SAMPLE_ROWS), far = 0;
  for (size_t i = 0; i < rows; i++) {
    float raw = element_at(set->inputs, set->element, i * set->rows / rows * set->features + input);
    far += fabsf(raw - member->shifts[input]) * member->scales[input] > FAR_DEVIATIONS;
  }
  return 2 * far > rows;
}

static Phrase input_text(const Schema *schema, size_t input) {
  size_t end = 0;
  for (size_t i = 0; i < schema->input_count; i++)
    if ((end += field_width(&schema->inputs[i])) > input)
      return mn_column_text(&schema->inputs[i].about);
  return mn_column_text(&(minnow_column){.position = input + 1});
}

void mn_warn_of_other_scales(const Engine *engine, const minnow_data *data, const Dataset *set) {
  const minnow_model *model = engine->model;
  if (set->element == MINNOW_FLOAT32 && !data->pixels && !engine->origins && took_pixels(model) &&
      are_fractions(set))
    mn_note(engine->options,
            "no value of %s is above 1, but the model takes larger ones, such as pixels from 0 to "
            "255, and scales them itself",
            mn_data_name(data));
  size_t far = 0, first = 0;
  for (size_t i = 0; engine->member.shifts && i < set->features; i++)
    if (is_far(&engine->member, set, i) && !far++)
      first = i;
  size_t columns = model->schema.input_count ? model->schema.input_count : set->features;
  if (far && far >= columns / FAR_ONE_IN)
    mn_note(engine->options,
            "%s%s of %s lie%s far outside the range of the training rows, so the answers mean "
            "little; check that the units are the same",
            input_text(&model->schema, first).text, far > 1 ? " and others" : "",
            mn_data_name(data), far > 1 ? "" : "s");
}
