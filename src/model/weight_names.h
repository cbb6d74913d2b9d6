/* Matches the tensors of another program's file, such as "fc1.weight" or "module.0.weight", to a
 * net's. Messages leave it to the caller to name the file. */
#ifndef MN_WEIGHT_NAMES_H
#define MN_WEIGHT_NAMES_H

#include "model/safetensors.h"

/* Gives the tensors in the file's header the names that they have in `net`, unless they are all
 * numbered as a Sequential's are. Fails if that would take a guess. *fitting is how many of the
 * net's layers the shapes alone can fill, in any order, with each tensor used once. */
Status mn_weights_rename(Safetensors *file, const Net *net, size_t *fitting);
/* Puts the file's tensors, with their shapes, after the current message, and returns `status`. */
Status mn_weights_list(const Safetensors *file, Status status);

#endif
