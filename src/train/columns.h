/* What a new model learns of a table's columns from its training rows. */
#ifndef MN_COLUMNS_H
#define MN_COLUMNS_H

#include "train/holdout.h"

/* Gives the model the data's columns, with their categories and what stands for a missing cell. */
Status mn_columns_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout);

#endif
