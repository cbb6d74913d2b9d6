/* What rows are read for, when that is known: a model, or the training set of a test set. */
#ifndef MN_GUIDE_H
#define MN_GUIDE_H

#include "data/data.h"

typedef struct {
  const Schema *schema; /* the columns to find; NULL unless it was made from a table */
  Shape input;          /* of one row, with text columns spread out if it is a model's */
  bool any_size;        /* only the channels of `input` are fixed */
  bool channels_last;   /* arrays come so, unless an option or their shape says otherwise */
  size_t targets;       /* in a row; 1 for classes */
  const Names *classes; /* NULL unless the rows are classified */
  const Scaling *target_scaling; /* a model's, or NULL */
  bool log_targets;              /* that scaling is of their logarithms */
  bool autoencoder;              /* the rows are their own targets */
  bool format_1;                 /* it is a model of that format */
} Guide;

Guide mn_model_guide(const minnow_model *model);
Guide mn_training_guide(const minnow_data *train);

#endif
