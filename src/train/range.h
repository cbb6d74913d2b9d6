/* Notes on rows that are not on the scale that a model knows. */
#ifndef MN_RANGE_H
#define MN_RANGE_H

#include "train/engine.h"

/* `set` holds the inputs of `data`, as the engine's member is to scale them. */
void mn_warn_of_other_scales(const Engine *engine, const minnow_data *data, const Dataset *set);

#endif
