/* An autoencoder: a model whose targets are its own features, in the order of model/encoding.h. */
#ifndef MN_AUTOENCODER_H
#define MN_AUTOENCODER_H

#include "prepare/create.h"

/* A category's flag is divided by this, as a standardised flag of even odds would be. The wrong
 * category then costs what a number does that is 2.8 deviations out, however rare the category. */
#define FLAG_DEVIATION 0.5

/* autoencoder.c */
/* Makes a new model an autoencoder if its parent is one, and gives it its default loss. */
Status mn_autoencoder_settle(minnow_options *options, const Origin *origin);
/* As mn_task_choose. */
Status mn_autoencoder_shape(minnow_model *model, const char *layers, NetSpec spec);
/* Corrects the fitted scaling of the targets that are flags of categories. */
void mn_autoencoder_scale_flags(minnow_model *model);

/* own_targets.c */
/* As mn_find_target_origins. */
Status mn_own_target_origins(const minnow_model *model, const minnow_data *data, double **origins);
/* Fills targets[data->rows][features], less any `origins`. */
Status mn_own_targets(const minnow_model *model, const minnow_data *data, const double *origins,
                      float *targets);

#endif
