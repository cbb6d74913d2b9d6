/* The metadata's "table": see docs/model-format.md. */
#include "model/json.h"
#include "model/schema.h"

#include <stdlib.h>
#include <string.h>

static const char *const order_names[] = {[DAY_FIRST] = "day",
                                          [MONTH_FIRST] = "month",
                                          [YEAR_FIRST] = "year",
                                          [ORDER_UNKNOWN] = "unknown"};

static json_t *field_to_json(const Field *field) {
  json_t *object = json_pack("{s:s?, s:I}", "name", field->about.name, "position",
                             (json_int_t)field->about.position);
  if (field->percent)
    object = mn_json_set(object, "percent", json_true());
  if (!field->means)
    return object;
  if (field->is_date)
    return mn_json_set(mn_json_set(object, "date_order", json_string(order_names[field->order])),
                       "means", mn_reals_to_json(field->means, DATE_PARTS));
  if (!field->about.categorical)
    return mn_json_set(object, "mean", json_real(field->means[0]));
  object = mn_json_set(object, "categories", mn_names_to_json(&field->categories));
  if (field->pooled.count)
    object = mn_json_set(object, "pooled", mn_names_to_json(&field->pooled));
  return mn_json_set(object, "shares", mn_reals_to_json(field->means, field_width(field)));
}

static json_t *fields_to_json(const Field *fields, size_t count) {
  json_t *array = json_array();
  for (size_t i = 0; array && i < count; i++)
    array = mn_json_append(array, field_to_json(&fields[i]));
  return array;
}

static const char *const decimal_names[] = {[DECIMAL_POINT] = "point", [DECIMAL_COMMA] = "comma"};

json_t *mn_schema_to_json(const Schema *schema) {
  json_t *object = json_pack("{s:I, s:o, s:o}", "columns", (json_int_t)schema->columns, "inputs",
                             fields_to_json(schema->inputs, schema->input_count), "targets",
                             fields_to_json(schema->targets, schema->target_count));
  if (schema->decimal)
    object = mn_json_set(object, "decimal", json_string(decimal_names[schema->decimal]));
  if (schema->missing.count)
    object = mn_json_set(object, "missing", mn_names_to_json(&schema->missing));
  return object;
}

static Status read_pool(json_t *array, Field *field) {
  int32_t *places;
  TRY(mn_names_from_json(array, "category", &field->pooled));
  TRY(ALLOCATE(places, field->pooled.count));
  Status status = mn_names_match(&field->categories, &field->pooled, places);
  for (size_t i = 0; !status && i < field->pooled.count; i++)
    if (places[i] >= 0 && !strcmp(field->categories.names[places[i]], field->pooled.names[i]))
      status = UNSOUND("category \"%s\" is there twice", field->pooled.names[i]);
  free(places);
  return status;
}

static Status read_date(json_t *object, const char *order, Field *field) {
  field->is_date = true;
  while (!order || strcmp(order, order_names[field->order]) != 0)
    if (field->order++ == ORDER_UNKNOWN)
      return UNSOUND("\"date_order\" is none of \"day\", \"month\", \"year\" and \"unknown\"");
  return mn_reals_from_json(json_object_get(object, "means"), "means", DATE_PARTS, false,
                            &field->means);
}

static Status read_input(json_t *object, Field *field) {
  json_t *categories = json_object_get(object, "categories");
  json_t *pooled = json_object_get(object, "pooled"), *mean = json_object_get(object, "mean");
  if (json_object_get(object, "date_order"))
    return read_date(object, json_string_value(json_object_get(object, "date_order")), field);
  field->about.categorical = categories;
  if (!categories) {
    if (!json_is_number(mean) || !mn_fits_float(json_number_value(mean), false))
      return UNSOUND("an input has neither \"categories\" nor a \"mean\" that float32 can hold");
    TRY(ALLOCATE(field->means, 1));
    field->means[0] = json_number_value(mean);
    return MINNOW_OK;
  }
  TRY(mn_names_from_json(categories, "category", &field->categories));
  if (pooled)
    TRY(read_pool(pooled, field));
  return mn_reals_from_json(json_object_get(object, "shares"), "shares", field_width(field), false,
                            &field->means);
}

/* taken[columns] marks the positions that have a field. */
static Status read_column(json_t *object, size_t columns, bool *taken, Field *field) {
  minnow_column *column = &field->about;
  field->percent = json_is_true(json_object_get(object, "percent"));
  json_t *name = json_object_get(object, "name");
  json_int_t position = json_integer_value(json_object_get(object, "position"));
  if (position < 1 || position > (json_int_t)columns || taken[position - 1])
    return UNSOUND("the \"position\" %lld is out of range, or there twice", (long long)position);
  if (!json_is_string(name) && !json_is_null(name))
    return UNSOUND("a column's \"name\" is neither a string nor null");
  taken[position - 1] = true;
  column->position = (size_t)position;
  char *copy = NULL;
  if (json_is_string(name))
    TRY(mn_format(&copy, "%s", json_string_value(name)));
  column->name = copy;
  return MINNOW_OK;
}

static Status read_fields(json_t *inputs, json_t *targets, bool *taken, Schema *schema) {
  TRY(ALLOCATE(schema->inputs, json_array_size(inputs)));
  TRY(ALLOCATE(schema->targets, json_array_size(targets)));
  schema->input_count = json_array_size(inputs);
  schema->target_count = json_array_size(targets);
  for (size_t i = 0; i < schema->input_count; i++) {
    TRY(read_column(json_array_get(inputs, i), schema->columns, taken, &schema->inputs[i]));
    TRY(read_input(json_array_get(inputs, i), &schema->inputs[i]));
  }
  for (size_t i = 0; i < schema->target_count; i++)
    TRY(read_column(json_array_get(targets, i), schema->columns, taken, &schema->targets[i]));
  return MINNOW_OK;
}

static Status read_dialect(json_t *object, Schema *schema) {
  json_t *decimal = json_object_get(object, "decimal");
  json_t *missing = json_object_get(object, "missing");
  for (Decimal mark = DECIMAL_POINT; json_is_string(decimal) && mark <= DECIMAL_COMMA; mark++)
    if (!strcmp(json_string_value(decimal), decimal_names[mark]))
      schema->decimal = mark;
  if (decimal && !schema->decimal)
    return UNSOUND("\"decimal\" is neither \"point\" nor \"comma\"");
  return missing ? mn_names_from_json(missing, "word for a missing cell", &schema->missing)
                 : MINNOW_OK;
}

Status mn_schema_from_json(json_t *object, Schema *schema) {
  json_int_t columns = json_integer_value(json_object_get(object, "columns"));
  json_t *inputs = json_object_get(object, "inputs"), *targets = json_object_get(object, "targets");
  if (columns < 1 || columns > (json_int_t)MAX_COLUMNS)
    return UNSOUND("there are %lld \"columns\"; the limits are 1 and %zu", (long long)columns,
                   MAX_COLUMNS);
  if (!json_array_size(inputs) || !json_is_array(targets))
    return UNSOUND("\"inputs\" or \"targets\" is not a list of columns");
  schema->columns = (size_t)columns;
  TRY(read_dialect(object, schema));
  bool *taken;
  TRY(ALLOCATE(taken, schema->columns));
  Status status = read_fields(inputs, targets, taken, schema);
  free(taken);
  return status;
}
