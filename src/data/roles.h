/* What arrays mean as the inputs, the labels or targets, and the weights of a set of rows. */
#ifndef MN_ROLES_H
#define MN_ROLES_H

#include "data/array.h"
#include "data/data.h"

/* Reads measured arrays into `data`, which has no rows yet and is to be freed even after a failure.
 * `labels`, `weights` and `options` may be NULL. */
Status mn_data_from_arrays(Array *inputs, Array *labels, Array *weights,
                           const minnow_options *options, minnow_data *data);

#endif
