/* Rows with the same inputs. One that is trained on gives its copies' answers away. */
#ifndef MN_COPIES_H
#define MN_COPIES_H

#include "data/data.h"

/* Sets *groups to [rows] numbers that are equal for the copies that a split must keep together, or
 * to NULL if there are none. They belong to the data. */
Status mn_find_copies(const minnow_data *data, const int32_t **groups);

#endif
