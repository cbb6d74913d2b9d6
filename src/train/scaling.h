/* What a new model learns from its training rows before any step: how to scale them. */
#ifndef MN_SCALING_H
#define MN_SCALING_H

#include "train/holdout.h"

/* Gives a zeroed `spread` the mean and deviation of each group of values[rows][width], over the
 * training rows. The deviation of a constant group is 0. */
Status mn_measure_spread(Scaling *spread, const float *values, size_t width, const Holdout *holdout,
                         size_t groups);

/* Nets for which this is the same get the same scaling from the same rows. */
typedef struct {
  bool pixels, target_pixels;         /* the inputs, or the targets, are divided by 255 */
  size_t input_groups, target_groups; /* that are standardised, or 0 */
} ScalingKind;

/* `foreign_weights` were trained on a scaling that is not known. */
ScalingKind mn_scaling_kind(const minnow_model *model, const minnow_data *data,
                            bool foreign_weights);
/* Sets the scaling of inputs and targets, and the targets' levels. */
Status mn_scaling_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout,
                      bool foreign_weights);
/* Keeps the scaling that the starting weights were trained with. */
Status mn_scaling_inherit(minnow_model *model, const minnow_model *parent);

#endif
