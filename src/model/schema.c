/* Copies and frees schemas, and shows a model's to the caller. */
#include "model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t mn_schema_width(const Schema *schema) {
  size_t width = 0;
  for (size_t i = 0; i < schema->input_count; i++)
    width += field_width(&schema->inputs[i]);
  return width;
}

void mn_model_mark_targets(minnow_model *model) {
  for (size_t i = 0; i < model->schema.target_count; i++)
    model->schema.targets[i].about.categorical = model->classes.count;
}

Phrase mn_column_text(const minnow_column *column) {
  Phrase phrase;
  if (column->name)
    snprintf(phrase.text, sizeof phrase.text, "column \"%.86s\"", mn_excerpt(column->name).text);
  else
    snprintf(phrase.text, sizeof phrase.text, "column %zu", column->position);
  return phrase;
}

void mn_count_in_column(ColumnCounts *counts, const minnow_column *column, size_t count) {
  enum { SHOWN = 6 };
  if (!count)
    return;
  char *end = counts->text + counts->shown_end;
  size_t room = sizeof counts->text - counts->shown_end;
  counts->total += count;
  if (++counts->columns <= SHOWN)
    counts->shown_end += (size_t)snprintf(end, room, "%s%zu in %s", counts->shown_end ? ", " : "",
                                          count, mn_column_text(column).text);
  else
    snprintf(end, room, " and the rest in %zu more", counts->columns - SHOWN);
}

bool mn_same_column(const minnow_column *one, const minnow_column *other) {
  return one->categorical == other->categorical &&
         (one->name && other->name ? !strcmp(one->name, other->name) : !one->name == !other->name);
}

Status mn_column_copy(minnow_column *copy, const minnow_column *column) {
  char *name = NULL;
  if (column->name)
    TRY(mn_format(&name, "%s", column->name));
  *copy = *column;
  copy->name = name;
  return MINNOW_OK;
}

static Status copy_columns(Field **copies, size_t *copied, const Field *fields, size_t count) {
  TRY(ALLOCATE(*copies, count));
  *copied = count;
  for (size_t i = 0; i < count; i++) {
    TRY(mn_column_copy(&(*copies)[i].about, &fields[i].about));
    (*copies)[i].percent = fields[i].percent;
    (*copies)[i].is_date = fields[i].is_date;
    (*copies)[i].order = fields[i].order;
  }
  return MINNOW_OK;
}

Status mn_schema_copy_columns(Schema *copy, const Schema *schema) {
  copy->columns = schema->columns;
  copy->decimal = schema->decimal;
  TRY(mn_names_copy(&copy->missing, &schema->missing));
  TRY(copy_columns(&copy->inputs, &copy->input_count, schema->inputs, schema->input_count));
  return copy_columns(&copy->targets, &copy->target_count, schema->targets, schema->target_count);
}

Status mn_schema_copy(Schema *copy, const Schema *schema) {
  TRY(mn_schema_copy_columns(copy, schema));
  for (size_t i = 0; i < schema->input_count; i++) {
    const Field *field = &schema->inputs[i];
    TRY(mn_names_copy(&copy->inputs[i].categories, &field->categories));
    TRY(mn_names_copy(&copy->inputs[i].pooled, &field->pooled));
    if (field->means) {
      TRY(ALLOCATE(copy->inputs[i].means, field_width(field)));
      memcpy(copy->inputs[i].means, field->means, field_width(field) * sizeof *field->means);
    }
  }
  return MINNOW_OK;
}

void mn_schema_take_targets(Schema *schema, Schema *from) {
  Schema former = *schema;
  schema->targets = from->targets;
  schema->target_count = from->target_count;
  schema->columns = schema->input_count + schema->target_count;
  from->targets = former.targets;
  from->target_count = former.target_count;
}

void mn_field_release(Field *field) {
  free((char *)field->about.name);
  mn_names_release(&field->categories);
  mn_names_release(&field->pooled);
  free(field->means);
}

static void release_fields(Field *fields, size_t count) {
  for (size_t i = 0; fields && i < count; i++)
    mn_field_release(&fields[i]);
  free(fields);
}

void mn_schema_release(Schema *schema) {
  release_fields(schema->inputs, schema->input_count);
  release_fields(schema->targets, schema->target_count);
  mn_names_release(&schema->missing);
  *schema = (Schema){0};
}

size_t minnow_model_columns(const minnow_model *model) {
  return model->schema.columns;
}

const minnow_column *minnow_model_input(const minnow_model *model, size_t index) {
  return index < model->schema.input_count ? &model->schema.inputs[index].about : NULL;
}

bool minnow_model_input_is_date(const minnow_model *model, size_t index) {
  return index < model->schema.input_count && model->schema.inputs[index].is_date;
}

const minnow_column *minnow_model_target(const minnow_model *model, size_t index) {
  return index < model->schema.target_count ? &model->schema.targets[index].about : NULL;
}

const char *minnow_model_category(const minnow_model *model, size_t input, size_t index) {
  const Field *field = input < model->schema.input_count ? &model->schema.inputs[input] : NULL;
  return field && index < field->categories.count ? field->categories.names[index] : NULL;
}

bool mn_same_categories(const Schema *one, const Schema *other) {
  bool same = true;
  for (size_t i = 0; same && i < one->input_count; i++)
    same = mn_same_names(&one->inputs[i].categories, &other->inputs[i].categories) &&
           mn_same_names(&one->inputs[i].pooled, &other->inputs[i].pooled);
  return same;
}
