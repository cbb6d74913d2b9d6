/* Counts and names a model's classes, input columns and targets. */
#ifndef MINNOW_NAMES_H
#define MINNOW_NAMES_H

#include "output/report.h"

size_t class_count(const minnow_model *model);
size_t target_count(const minnow_model *model);
/* A quantile loss has an output for each of its levels; any other has one. */
size_t outputs_per_target(const minnow_model *model);
/* Of a table's columns; 0 for a model of other data. */
size_t input_count(const minnow_model *model);
size_t last_layer(const minnow_model *model);
/* NULL if that target has no name. */
const char *target_name(const minnow_model *model, size_t index);
/* A list of the targets' names; NULL if none has one. */
json_t *target_names_json(const minnow_model *model);
Namer class_label, input_label, target_label;
/* The width of a table's column for these names. */
int widest(const minnow_model *model, size_t count, Namer *name, int least);
/* An autoencoder's output is a feature: "mass", "sex=male" or "sold (month)". Empty if unknown. */
Label feature_name(const minnow_model *model, size_t index, int width);

#endif
