/* The stages of minnow_model_create, for a sweep, whose many nets share what is fitted. */
#ifndef MN_CREATE_H
#define MN_CREATE_H

#include "train/task.h"

/* Sets *parent to the model in the file that "init" names; NULL for bare weights or no file. */
Status mn_origin_load(const char *file, minnow_model **parent);

/* Both make a model whose weights are all zero. Free it even after a failure. The second takes its
 * columns, scaling and levels from one that was fitted to the same rows. */
Status mn_model_fit(const minnow_options *options, const Origin *origin, minnow_model **model);
Status mn_model_fit_like(const minnow_options *options, const Origin *origin,
                         const minnow_model *fitted, minnow_model **model);

/* Gives it the weights that "init" asks for. */
Status mn_model_start_weights(minnow_model *model, const Origin *origin);

#endif
