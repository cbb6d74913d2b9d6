/* The caller's own validation rows, as the last rows of the training set. */
#ifndef MN_VALIDATION_H
#define MN_VALIDATION_H

#include "data/data.h"

/* Fails unless a test or validation set has rows and targets of the training set's size. `what` is
 * "test" or "validation". */
Status mn_check_alike(const minnow_data *train, const minnow_data *other, const char *what);
/* Appends the rows of `validation`, which has the data's columns. A failure changes nothing. */
Status mn_append_validation(minnow_data *data, const minnow_data *validation);

#endif
