/* The calls of backend.h under the plans `fused`, `streamed` and `tiled`: each is one launch for
 * many members. */
#ifndef MN_TILES_LAUNCH_H
#define MN_TILES_LAUNCH_H

#include "backend/cuda/card.h"

/* Fits a forward pass to the job's net, for rows of that element. Returns NULL, or why only the
 * walk can score and predict. Which kernel it is follows from the net alone, so that a row's bits
 * do not depend on the rows beside it. */
const char *mn_tiles_fit_pass(const Device *device, const Job *job, minnow_element element,
                              Resident *resident);
/* What the kernels for steps and for a pass need of layout.extra. Either may be zeroed. */
size_t mn_tiles_bytes(const Job *job, const Resident *steps, const Resident *pass);

/* Steps change only the padded copy of the members' state. This brings the first `arrays` of
 * layout.state up to date, under any plan. If the caller is to change it, they must be all. */
Status mn_tiles_settle(Card *card, size_t arrays, bool changing);

Status mn_tiles_run(Card *card, uint64_t epoch, size_t first, size_t count);
PassLauncher mn_tiles_launch_pass;

#endif
