/* The training options, in a backend's terms. */
#ifndef MN_SETTINGS_H
#define MN_SETTINGS_H

#include "backend/backend.h"
#include "model/options.h"

/* Sets the batch, shuffle, rule, seed and optimiser for the member's training rows, as at the
 * first step. Refuses options that do not go together. */
Status mn_read_settings(const minnow_options *options, Job *job, Member *member);

#endif
