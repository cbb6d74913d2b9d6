/* Spots inputs in other units than the training rows': a net answers those too, with nonsense. */
#include "runner/problem.h"

#include <math.h>

enum {
  SAMPLE_ROWS = 64,
  FAR_DEVIATIONS = 20,
  FAR_ONE_IN = 50,   /* inputs must be far, as a few rarely lit pixels are in any image */
  PIXEL_INPUTS = 64, /* inputs or more, */
  PIXEL_MEAN = 16,   /* one with a mean this high, may well have been pixels */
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

/* Whether an input is far outside the training range in most of an evenly spaced sample of rows. */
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

void mn_warn_of_other_scales(const Problem *problem, const minnow_data *data, const Dataset *set) {
  const minnow_model *model = problem->model;
  if (set->element == MINNOW_FLOAT32 && !data->pixels && !problem->origins && took_pixels(model) &&
      are_fractions(set))
    mn_note(problem->options,
            "no value of %s is above 1, but the model takes larger ones, such as pixels from 0 to "
            "255, and scales them itself",
            mn_data_name(data));
  size_t far = 0, first = 0;
  for (size_t i = 0; problem->member.shifts && i < set->features; i++)
    if (is_far(&problem->member, set, i) && !far++)
      first = i;
  size_t columns = model->schema.input_count ? model->schema.input_count : set->features;
  if (far && far >= columns / FAR_ONE_IN)
    mn_note(problem->options,
            "%s%s of %s lie%s far outside the range of the training rows, so the answers mean "
            "little; check that the units are the same",
            input_text(&model->schema, first).text, far > 1 ? " and others" : "",
            mn_data_name(data), far > 1 ? "" : "s");
}
