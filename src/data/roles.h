/* What arrays mean as the inputs, the labels or targets, and the weights, groups and times of a set
 * of rows. */
#ifndef MN_ROLES_H
#define MN_ROLES_H

#include "data/array.h"
#include "data/request.h"

/* Checks that measured arrays can be inputs and their labels, which may be NULL, and settles the
 * order of their axes. */
Status mn_pair_arrays(Array *inputs, Array *labels, const Request *request);
/* The memory that reading takes for each row. */
size_t mn_label_bytes(const Array *labels);

/* These fill in `data`, which has its count of rows and is to be freed even after a failure. The
 * inputs may come in parts; the others are read whole. */
Status mn_read_inputs(Array *inputs, minnow_data *data);
Status mn_read_labels(Array *labels, const minnow_options *options, minnow_data *data);
Status mn_read_weights(Array *weights, const char *inputs, minnow_data *data);
Status mn_read_groups(Array *groups, minnow_data *data);
Status mn_read_times(Array *times, minnow_data *data);

#endif
