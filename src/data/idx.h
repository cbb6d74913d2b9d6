/* The reader of IDX, the format of MNIST. */
#ifndef MN_IDX_H
#define MN_IDX_H

#include "data/data.h"

/* Fills the rows and labels of zeroed `data`, which is to be freed even after a failure. `labels`
 * may be NULL. If `labels_option` is not, that is wrong usage, and the message names the option. */
Status mn_idx_read(const char *inputs, const char *labels, const char *labels_option,
                   minnow_data *data);

#endif
