/* Rows as they were read: raw inputs, and labels that know nothing of any model. */
#ifndef MN_DATA_H
#define MN_DATA_H

#include "base/element.h"
#include "model/model.h"

struct minnow_data {
  size_t rows, features; /* both at least 1, and within the limits */
  minnow_element element;
  const void *inputs;   /* [rows][features], all finite */
  void *owned;          /* what to free for `inputs`; NULL if they are borrowed */
  size_t coarse_column; /* from 1: the first that float32 rounded by a half or more; else 0 */
  int32_t *labels;      /* [rows], indices into `classes`; NULL if there are none */
  Classes classes;      /* those that occur, sorted as numbers */
  char *files[2];       /* the inputs' and the labels'; NULL where there was none */
  minnow_data *test;
};

/* What messages call it: its file, or "the data". */
const char *mn_data_name(const minnow_data *data);

#endif
