/* Classes that have names: the text in an array, or the subfolders that hold images. */
#ifndef MN_CLASSES_H
#define MN_CLASSES_H

#include "data/array.h"
#include "data/data.h"

/* Sets *label to the place of text[length] among the classes so far. */
Status mn_classes_add(NameSet *classes, const char *text, size_t length, int32_t *label);
/* Hands them over to `data`, sorted, and renumbers its labels. */
Status mn_classes_finish(NameSet *classes, minnow_data *data);
/* Gives `data` the labels and classes of an array of text, with one column. */
Status mn_classes_read(Array *array, minnow_data *data);

#endif
