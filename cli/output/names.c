/* Counts and labels a model's classes, columns and layers, which the API gives one by one. */
#include "output/names.h"

size_t class_count(const minnow_model *model) {
  size_t count = 0;
  while (minnow_model_class(model, count))
    count++;
  return count;
}

size_t input_count(const minnow_model *model) {
  size_t count = 0;
  while (minnow_model_input(model, count))
    count++;
  return count;
}

size_t outputs_per_target(const minnow_model *model) {
  size_t count = 1;
  while (minnow_model_quantile(model, count))
    count++;
  return count;
}

size_t target_count(const minnow_model *model) {
  return minnow_model_outputs(model) / outputs_per_target(model);
}

size_t last_layer(const minnow_model *model) {
  size_t last = 0;
  while (minnow_model_layer(model, last + 1))
    last++;
  return last;
}

const char *target_name(const minnow_model *model, size_t index) {
  const minnow_column *target = minnow_model_target(model, index);
  return target ? target->name : NULL;
}

json_t *target_names_json(const minnow_model *model) {
  json_t *names = json_array();
  bool named = false;
  for (size_t i = 0; minnow_model_target(model, i); i++) {
    const char *name = target_name(model, i);
    named |= name != NULL;
    names = with_item(names, name ? text_json(name) : json_null());
  }
  if (named)
    return names;
  json_decref(names);
  return NULL;
}

static Label column_label(const minnow_column *column, size_t index, int width) {
  char number[32];
  snprintf(number, sizeof number, column ? "column %zu" : "%zu", column ? column->position : index);
  return label(column && column->name ? column->name : number, width);
}

Label class_label(const void *model, size_t index, int width) {
  return label(minnow_model_class(model, index), width);
}

Label input_label(const void *model, size_t index, int width) {
  return column_label(minnow_model_input(model, index), index, width);
}

Label feature_name(const minnow_model *model, size_t index, int width) {
  static const char *const parts[] = {"month", "weekday", "hour"};
  Label found = {0};
  size_t feature = 0;
  for (size_t i = 0; minnow_model_input(model, i); i++) {
    const Label name = input_label(model, i, width);
    const char *category;
    if (minnow_model_input_is_date(model, i)) {
      for (size_t part = 0; part < COUNT(parts); part++)
        if (feature++ == index)
          found = label_of("%s (%s)", name.text, parts[part]);
    } else if (minnow_model_input(model, i)->categorical) {
      for (size_t at = 0; (category = minnow_model_category(model, i, at)); at++)
        if (feature++ == index)
          found = label_of("%s=%s", name.text, category);
    } else if (feature++ == index) {
      found = name;
    }
  }
  /* An array has no columns, and the API does not say which column has a pool of categories. */
  return feature == minnow_model_features(model) ? label(found.text, width) : (Label){0};
}

Label target_label(const void *model, size_t index, int width) {
  if (!minnow_model_is_autoencoder(model))
    return column_label(minnow_model_target(model, index), index, width);
  const Label name = feature_name(model, index, width);
  return *name.text ? name : column_label(NULL, index, width);
}

int widest(const minnow_model *model, size_t count, Namer *name, int least) {
  for (size_t i = 0; i < count; i++) {
    int width = name(model, i, NAME_COLUMN).width;
    least = width > least ? width : least;
  }
  return least;
}
