/* What a run's checkpoint may replace. minnow_output_check, in the public header, is the rest. */
#ifndef MN_OVERWRITE_H
#define MN_OVERWRITE_H

#include "model/model.h"

/* Fails if the option "checkpoint" names a file that cannot be written or must not be replaced. An
 * earlier state of `run`, which may be NULL, may be replaced. */
Status mn_check_checkpoint(const minnow_options *options, const Run *run);

#endif
