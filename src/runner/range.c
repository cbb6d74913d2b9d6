/* Spots inputs that are unlike the training rows': a net answers those too, with nonsense. */
#include "runner/problem.h"

#include <math.h>
#include <stdio.h>

enum {
  SAMPLE_ROWS = 64,
  FAR_DEVIATIONS = 20,
  FAR_ONE_IN = 50,   /* inputs must be far, as a few rarely lit pixels are in any image */
  PIXEL_INPUTS = 64, /* inputs or more, */
  PIXEL_MEAN = 16,   /* one with a mean this high, may well have been pixels */
};

/* Beyond either end of the training rows' range, where an encoding soon levels off. */
#define FAR_RANGES 0.5

static bool took_pixels(const minnow_model *model) {
  const Scaling *scaling = &model->scaling;
  for (size_t i = 0; model->net.features >= PIXEL_INPUTS && i < scaling->groups; i++)
    if (scaling->mean[i] >= PIXEL_MEAN)
      return true;
  return scaling->divisor != 1;
}

static bool are_fractions(const minnow_data *data) {
  double largest = 0;
  for (size_t i = 0; i < data->rows * data->features && largest <= 1; i++)
    largest = fmax(largest, raw_input(data, 0, i));
  return largest > 0 && largest <= 1;
}

static bool is_far_from(double value, double low, double high) {
  const double margin = FAR_RANGES * (high - low) + 1e-6 * fabs(low);
  return value < low - margin || value > high + margin;
}

/* A model that does not know the range goes by the deviation. */
static bool is_far(const minnow_model *model, const minnow_data *data, size_t row,
                   Variable variable) {
  const Scaling *scaling = &model->scaling;
  if (is_text(variable) || is_date_part(variable))
    return false;
  const double value = variable_value(data, row, variable);
  if (model->encoding.count) {
    const Coding *coding = &model->encoding.codings[variable.index];
    return is_far_from(value, coding->low, coding->high);
  }
  if (scaling->ranged)
    return is_far_from(value, scaling->lowest[variable.index], scaling->highest[variable.index]);
  const size_t group = scaling_group(scaling, variable.feature, model->net.features);
  return fabs(value - scaling->mean[group]) > FAR_DEVIATIONS * scaling->deviation[group];
}

static Phrase variable_text(Variable variable) {
  return mn_column_text(variable.field ? &variable.field->about
                                       : &(minnow_column){.position = variable.column + 1});
}

/* Warns if some inputs are far in most of an evenly spaced sample of rows, and says whether it did.
 */
static bool warn_of_far_columns(const Problem *problem, const minnow_data *data, size_t variables) {
  const size_t rows = min_size(data->rows, SAMPLE_ROWS);
  size_t columns = 0;
  Variable first = {0};
  EACH_VARIABLE (variable, &problem->model->schema, variables) {
    size_t far = 0;
    for (size_t i = 0; i < rows; i++)
      far += is_far(problem->model, data, i * data->rows / rows, variable);
    if (2 * far > rows && !columns++)
      first = variable;
  }
  if (!columns || columns < variables / FAR_ONE_IN)
    return false;
  mn_note(problem->options,
          "%s%s of %s lie%s far outside the range of the training rows, so the answers mean "
          "little; check that the units are the same",
          variable_text(first).text, columns > 1 ? " and others" : "", mn_data_name(data),
          columns > 1 ? "" : "s");
  return true;
}

static void note_far_rows(const Problem *problem, const minnow_data *data, size_t variables) {
  size_t count = 0, first_row = 0;
  Variable first = {0};
  for (size_t row = 0; row < data->rows; row++)
    EACH_VARIABLE (variable, &problem->model->schema, variables) {
      if (!is_far(problem->model, data, row, variable))
        continue;
      if (!count++)
        first = variable, first_row = data->first_row + row;
      break;
    }
  if (!count)
    return;
  char message[MESSAGE_SIZE];
  snprintf(
      message, sizeof message,
      "%zu row%s of %s lie%s far outside the range of the training rows, so %s little: %s %zu, "
      "in %s",
      count, plural(count), mn_data_name(data), count == 1 ? "s" : "",
      count == 1 ? "its answer means" : "their answers mean",
      count == 1 ? "row" : "the first is row", first_row + 1, variable_text(first).text);
  mn_emit(problem->options,
          &(minnow_event){
              .kind = MINNOW_EVENT_NOTE, .message = message, .topic = "far-rows", .count = count});
}

/* A time alone counts as on the first day of 1970, and a date alone as at midnight. */
static void note_lacking_parts(const Problem *problem, const minnow_data *data) {
  const minnow_model *model = problem->model;
  EACH_VARIABLE (variable, &model->schema, data->cells ? model->encoding.count : 0) {
    const bool hour = variable.part == PART_HOUR;
    if (!is_date_part(variable) || variable.part == PART_MONTH ||
        is_unused_part(variable, &model->encoding.codings[variable.index]))
      continue;
    size_t known = 0, lacking = 0;
    for (size_t row = 0; row < data->rows; row++) {
      const double seconds = raw_input(data, row, variable.column);
      known += !isnan(seconds);
      lacking += hour ? fmod(seconds, DAY_SECONDS) == 0 : seconds >= 0 && seconds < DAY_SECONDS;
    }
    if (known && lacking == known)
      mn_note(problem->options,
              "%s of %s has no %s, though the training rows had; it is taken for %s",
              variable_text(variable).text, mn_data_name(data), hour ? "time of day" : "date",
              hour ? "midnight" : "1 January 1970");
  }
}

void mn_warn_of_other_scales(const Problem *problem, const minnow_data *data, SetRole role) {
  const minnow_model *model = problem->model;
  if (!problem->options || !problem->options->observer)
    return;
  if (data->element == MINNOW_FLOAT32 && !data->pixels && !problem->origins && took_pixels(model) &&
      are_fractions(data))
    mn_note(problem->options,
            "no value of %s is above 1, but the model takes larger ones, such as pixels from 0 to "
            "255, and scales them itself",
            mn_data_name(data));
  note_lacking_parts(problem, data);
  const size_t variables = mn_variable_count(&model->schema, model->net.features);
  const bool ranged = model->scaling.ranged || model->encoding.count;
  if ((model->scaling.mean || ranged) && !warn_of_far_columns(problem, data, variables) &&
      role != SET_TRAINING && !data->scattered && (model->schema.input_count || ranged))
    note_far_rows(problem, data, variables);
}
