/* All that a model file says beside its tensors, as one JSON string: see docs/model-format.md. */
#ifndef MN_METADATA_H
#define MN_METADATA_H

#include "model/model.h"

/* A new string for free(). Equal models give equal text. */
Status mn_metadata_write(const minnow_model *model, bool checkpoint, char **text);

/* Fails if the model, or a checkpoint of it, could not be saved for the size of its header. */
Status mn_metadata_check_size(const minnow_model *model);

/* Fills a zeroed model but for its net and its tensors, and a zeroed `net` with the layers that it
 * is to have. *best is set if it is a checkpoint with best weights. Allocates in proportion to the
 * text. Release both even after a failure. */
Status mn_metadata_read(const char *text, minnow_model *model, Net *net, bool *best);

#endif
