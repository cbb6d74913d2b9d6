/* What an evaluation tells about a net that has just been trained. */
#ifndef MN_EVALUATE_H
#define MN_EVALUATE_H

#include "data/data.h"

/* Tells the observer of `options` if one net never predicts some class of the rows, of which it
 * gets about the share `error` wrong. It is only advice, so a failure is passed over. */
void mn_note_unpredicted(const minnow_model *model, const minnow_options *options,
                         const char *device, const minnow_data *data, double error);

#endif
