/* Whether rows have the shape that a net takes. */
#ifndef MN_SHAPE_H
#define MN_SHAPE_H

#include "data/data.h"

/* With a table's text columns spread out as a model's `schema` has them. */
Shape mn_data_shape(const minnow_data *data, const Schema *schema);
/* Axes of size 1 do not count: 1x3x20 and 3x20x1 hold the same numbers in the same order. */
bool mn_same_axes(Shape one, Shape other);
/* Flat rows fit any image of their size, and the reverse. `who` is as in "the model takes". */
Status mn_check_fit(const minnow_data *data, const Schema *schema, Shape wanted, const char *who);

#endif
