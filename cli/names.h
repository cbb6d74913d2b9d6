/* Counts and names a model's classes, input columns and targets. */
#ifndef MINNOW_NAMES_H
#define MINNOW_NAMES_H

#include "report.h"

size_t class_count(const minnow_model *model);
/* Of a table's columns; 0 for a model of other data. */
size_t input_count(const minnow_model *model);
size_t last_layer(const minnow_model *model);
/* NULL if it has none. */
const char *target_name(const minnow_model *model, size_t index);
/* A list of them; NULL if none has a name. */
json_t *target_names_json(const minnow_model *model);
Namer class_label, input_label, target_label;
/* The width of a table's column for these names. */
int widest(const minnow_model *model, size_t count, Namer *name, int least);

#endif
