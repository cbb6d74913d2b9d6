/* Chooses the units of the integers that go into an int8 export and come out of it. */
#include "export/int8.h"

#include <stdlib.h>

/* A power of ten that gives the range six or seven digits, so that int32 has room for numbers a
 * hundred times larger. A narrow range far from 0 is counted from a round origin, if it `may_move`.
 */
static Unit unit_for(Range range, bool may_move) {
  const double width = range.high - range.low;
  Unit unit = {.step = 1e-3};
  if (may_move && width > 0 && fmax(range.low, -range.high) > 300 * width) {
    const double rounding = pow(10, ceil(log10(width)));
    unit.origin = rounding * round(range.low / rounding);
  }
  const double reach = fmax(range.high - unit.origin, unit.origin - range.low);
  if (reach > 0)
    unit.step = pow(10, ceil(log10(reach)) - 7);
  return unit;
}

/* That of one channel of values[rows][shape]. */
static Range channel_range(const double *values, size_t rows, Shape shape, size_t channel) {
  const size_t places = shape_places(shape);
  Range range = EMPTY_RANGE;
  for (size_t row = 0; row < rows; row++)
    for (size_t place = 0; place < places; place++)
      widen(&range, values[(row * shape.channels + channel) * places + place]);
  return range;
}

/* The training rows' statistics serve where there are any, since no one wild cell moves them far.
 */
static Status find_input_units(const Export *export, const Sample *sample) {
  const minnow_model *net = export->nets;
  const Scaling *scaling = &net->scaling;
  const size_t variables = mn_variable_count(&net->schema, net->net.features);
  Range *ranges;
  TRY(ALLOCATE(ranges, export->input.channels));
  for (size_t c = 0; c < export->input.channels; c++)
    ranges[c] =
        scaling->mean ? EMPTY_RANGE : channel_range(sample->cells, sample->rows, export->input, c);
  EACH_VARIABLE (variable, &net->schema, scaling->mean ? variables : 0) {
    const size_t group = scaling_group(scaling, variable.feature, net->net.features);
    for (int side = -4; side <= 4 && !is_text(variable); side += 8)
      widen(&ranges[variable.column / shape_places(export->input)],
            scaling->mean[group] + side * scaling->deviation[group]);
  }
  for (size_t c = 0; c < export->input.channels; c++) {
    const Field *field = net->schema.input_count ? &export->model->schema.inputs[c] : NULL;
    const bool whole = export->int8->takes_bytes || (field && field->about.categorical);
    export->int8->input_units[c] = whole                     ? (Unit){.step = 1}
                                   : field && field->is_date ? (Unit){.step = 60}
                                                             : unit_for(ranges[c], true);
  }
  free(ranges);
  return MINNOW_OK;
}

Status mn_int8_find_units(const Export *export, const Sample *sample, const minnow_data *data) {
  Int8Model *int8 = export->int8;
  bool any_exp = false, any_probability = false;
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++) {
    any_exp |= link_of(net) == LINK_EXP;
    any_probability |= link_of(net) == LINK_SOFTMAX || link_of(net) == LINK_SIGMOID;
  }
  int8->takes_bytes = !export->model->schema.input_count && !data->cells &&
                      (export->nets->scaling.divisor == 255 || data->element == MINNOW_UINT8);
  TRY(ALLOCATE(int8->input_units, export->input.channels));
  TRY(ALLOCATE(int8->output_units, export->output.channels));
  for (size_t c = 0; c < export->output.channels; c++)
    int8->output_units[c] =
        any_probability
            ? (Unit){.step = 1. / INT8_CERTAIN}
            : unit_for(channel_range(sample->answers, sample->rows, export->output, c), !any_exp);
  return find_input_units(export, sample);
}
