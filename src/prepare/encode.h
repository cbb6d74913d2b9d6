/* Turns rows of any kind of data into the numbers that a model takes as its features, before
 * scaling. */
#ifndef MN_ENCODE_H
#define MN_ENCODE_H

#include "data/data.h"

/* Reads rows as a net's inputs, one at a time. Start from zeroes, and close it whatever happens. */
typedef struct {
  const minnow_data *data;
  const Schema *schema;     /* the model's, if it and the data are both of a table; else NULL */
  int32_t **places;         /* for each text column: which of its inputs a category sets, or < 0 */
  const Encoding *encoding; /* if set, what it marks as missing stays NaN */
  size_t width;
  double *row; /* [width] */
} Encoder;

/* A row's value of one of a model's variables. That of text is as the table's cell has it. */
static inline double variable_value(const minnow_data *data, size_t row, Variable variable) {
  if (data->cells) {
    double cell = raw_input(data, row, variable.column);
    return is_date_part(variable) ? date_part(cell, (int)variable.part) : cell;
  }
  size_t at = row * data->features + variable.feature;
  return raw_input(data, row, variable.feature) + (data->residuals ? data->residuals[at] : 0);
}

/* Sets *places to which of a model's field's inputs each found category sets, or to < 0; for free()
 * even after a failure. */
Status mn_place_categories(const Field *field, const Names *found, int32_t **places);

/* `schema` is a model's, and may be empty or NULL. */
Status mn_encoder_open(Encoder *encoder, const Schema *schema, const minnow_data *data);
/* A row's inputs, valid until the next call. A missing cell is NaN if there is no schema to impute
 * it. */
const double *mn_encoder_row(Encoder *encoder, size_t row);
void mn_encoder_close(Encoder *encoder);

/* Whether a group's mean is so large beside its deviation that it comes off in double precision. */
bool mn_is_far(const Scaling *scaling, size_t group);
/* Whether one net's targets are centred in double precision where they have a large offset. */
static inline bool centres_targets(const minnow_model *model) {
  return model->target_scaling.mean && model->levels.low == model->levels.high &&
         model->format != 1 && !model->log_targets;
}
/* Whether a net centres its targets so, and some target has such an offset. */
bool mn_has_far_targets(const minnow_model *model);
/* Sets *origins to what to subtract from each input before it is rounded to float32, for free(); or
 * to NULL if the data has no digits that rounding would lose. */
Status mn_find_origins(const minnow_model *model, const minnow_data *data, double **origins);
bool mn_has_origins(const minnow_model *model, const minnow_data *data);
/* Fills inputs[data->rows][the model's features], and tells the observer of `options` about unseen
 * categories. Each of the last three may be NULL. */
Status mn_encode(const minnow_model *model, const minnow_data *data, const double *origins,
                 const minnow_options *options, float *inputs);
/* A view of some rows' inputs, which is not to be freed. */
Status mn_data_part(const minnow_data *data, size_t first, size_t rows, minnow_data *part);

/* shape.c */
/* The shape of a row, with a table's text columns one-hot as a model's `schema` has them. */
Shape mn_data_shape(const minnow_data *data, const Schema *schema);
/* Whether two shapes agree but for axes of size 1, as 1x3x20 and 3x20x1 do. */
bool mn_same_axes(Shape one, Shape other);
/* Fails unless the rows have the `wanted` shape. Flat rows fit any image of their size, and the
 * reverse. `who` is as in "the model takes". */
Status mn_check_fit(const minnow_data *data, const Schema *schema, Shape wanted, const char *who);

#endif
