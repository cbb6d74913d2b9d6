/* The option "augment". */
#ifndef MN_MODEL_AUGMENT_H
#define MN_MODEL_AUGMENT_H

#include "math/augment.h"
#include "model/model.h"

/* Reads it from a model's options. Fails unless it suits the net. */
Status mn_augment_of(const minnow_model *model, Augment *augment);

#endif
