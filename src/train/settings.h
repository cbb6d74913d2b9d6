/* The training options, in a backend's terms. */
#ifndef MN_SETTINGS_H
#define MN_SETTINGS_H

#include "backend/backend.h"
#include "model/options.h"

/* Sets the batch, shuffle, rule, seed and optimiser for the member's training rows, as at the
 * first step. Refuses options that do not go together. */
Status mn_read_settings(const minnow_options *options, Job *job, Member *member);
/* The part of that which also holds for a sweep as a whole. */
Status mn_check_saving(const minnow_options *options);
/* Refuses a net that the host could not train on any device, before time is spent on its weights.
 */
Status mn_check_room_to_train(const minnow_options *options, size_t parameters);

#endif
