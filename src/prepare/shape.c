/* Compares the shape of a data set's rows with the one that is wanted. */
#include "prepare/encode.h"

Shape mn_data_shape(const minnow_data *data, const Schema *schema) {
  if (data->cells && schema->input_count)
    return (Shape){.channels = mn_schema_width(schema)};
  return data->shape[0] ? (Shape){.channels = data->shape[0],
                                  .height = data->shape[1],
                                  .width = data->shape[2]}
                        : (Shape){.channels = data->features};
}

static Shape squeezed(Shape shape) {
  if (shape.height == 1)
    shape = (Shape){.channels = shape.channels, .height = shape.width, .width = 1};
  return shape.channels == 1 ? (Shape){.channels = shape.height, .height = shape.width, .width = 1}
                             : shape;
}

bool mn_same_axes(Shape one, Shape other) {
  one = squeezed(one), other = squeezed(other);
  return one.channels == other.channels && one.height == other.height && one.width == other.width;
}

static const char *cure_for_axes(Shape found, Shape wanted) {
  if (found.width == wanted.channels && found.channels == wanted.height)
    return "if the array is N,H,W,C, add --channels-last";
  if (found.height == wanted.channels && found.width == wanted.height)
    return "if the array is N,C,H,W, leave --channels-last out";
  return "put the axes in that order, or save flat rows";
}

Status mn_check_fit(const minnow_data *data, const Schema *schema, Shape wanted, const char *who) {
  Shape found = mn_data_shape(data, schema);
  if (shape_size(found) != shape_size(wanted))
    return FAIL(MINNOW_BAD_DATA, "%s has %zu input%s in a row, but %s %zu%s%s", mn_data_name(data),
                shape_size(found), plural(shape_size(found)), who, shape_size(wanted),
                wanted.height ? ", as " : "", wanted.height ? mn_shape_text(wanted).text : "");
  if (found.height && wanted.height && !mn_same_axes(found, wanted))
    return FAIL(MINNOW_BAD_DATA, "%s has images of %s, but %s %s (channels, height, width); %s",
                mn_data_name(data), mn_shape_text(found).text, who, mn_shape_text(wanted).text,
                cure_for_axes(found, wanted));
  return MINNOW_OK;
}
