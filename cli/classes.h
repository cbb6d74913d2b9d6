/* How a classifier does on each class, and which it confuses. */
#ifndef MINNOW_CLASSES_H
#define MINNOW_CLASSES_H

#include "names.h"

/* How many rows are of a class that the classifier does not know. */
size_t unknown_rows(const minnow_evaluation *evaluation);
/* Adds the figures of the classes, as with_key does. */
json_t *with_classes(json_t *event, const minnow_model *model, const minnow_evaluation *evaluation);
void print_classes(const minnow_model *model, const minnow_evaluation *evaluation);

#endif
