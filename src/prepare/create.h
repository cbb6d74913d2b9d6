/* The stages of making a model for some data: its columns, task, scaling and starting weights. A
 * sweep calls them apart, as its nets share the fitted preprocessing. */
#ifndef MN_CREATE_H
#define MN_CREATE_H

#include "prepare/holdout.h"

/* What a model is made from. */
typedef struct {
  const minnow_data *data;
  const char *file;           /* of the starting weights, or NULL */
  const minnow_model *parent; /* that file, if it is a minnow model */
} Origin;

/* task.c: both complete `spec` and shape the model by it. mn_task_choose goes by the data, and
 * picks a net if `layers` is NULL; mn_task_inherit goes by the parent. */
Status mn_task_choose(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec);
Status mn_task_inherit(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec);

/* create.c */
/* Sets *parent to the model in the file that "init" names; NULL for bare weights or no file. */
Status mn_origin_load(const char *file, minnow_model **parent);

/* Both make a model whose weights are all zero; free it even after a failure. mn_model_fit fits the
 * preprocessing, and mn_model_fit_like copies it from a model that was fitted to the same rows. */
Status mn_model_fit(const minnow_options *options, const Origin *origin, minnow_model **model);
Status mn_model_fit_like(const minnow_options *options, const Origin *origin,
                         const minnow_model *fitted, minnow_model **model);

/* Gives a model the weights that "init" asks for. */
Status mn_model_start_weights(minnow_model *model);

/* columns.c */
/* Gives the model the data's columns, with their categories and what stands for a missing cell. */
Status mn_columns_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout);

/* fit_encoding.c */
#define BINS_BY_SIZE SIZE_MAX
/* What the options ask of an encoding. All zero for none. */
typedef struct {
  size_t bins;
  size_t one_hot; /* the most categories that are not embedded; 0 for any number */
  bool indicators, clips;
} EncodingKind;

EncodingKind mn_encoding_kind(const minnow_options *options);
/* The preset's bins for each of a table's `numbers`. */
size_t mn_usual_bins(size_t rows, size_t numbers);
/* Once the model has its columns. If the encoding clips, this fits the inputs' scaling too. */
Status mn_encoding_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout);
Status mn_encoding_inherit(minnow_model *model, const Origin *origin);
/* The data's inputs that can have bins: all but its columns of text. */
size_t mn_count_binnable(const minnow_data *data);
/* Notes each encoding that is asked for and that no column of the data can have. */
void mn_note_idle_encodings(const minnow_options *options, const minnow_data *data);

/* scaling.c */
/* Whether a deviation is more than a double's rounding, and one that float32 can invert. */
static inline bool is_spread(double deviation, double mean) {
  return deviation >= fmax(fabs(mean) * 1e-14, 1e-37);
}
/* Gives a zeroed `spread` the mean and deviation of each group of values[rows][width], over the
 * training rows. The deviation of a constant group is 0. */
Status mn_measure_spread(Scaling *spread, const float *values, size_t width, const Holdout *holdout,
                         size_t groups);

/* Which scaling a net takes. Nets of one kind get the same scaling from the same rows. */
typedef struct {
  bool pixels, target_pixels;         /* the inputs, or the targets, are divided by 255 */
  size_t input_groups, target_groups; /* that are standardised, or 0 */
  bool by_column; /* the inputs in a column of the image share a mean and a deviation */
  bool robust;    /* the targets are, by their median and quartiles */
} ScalingKind;

/* Both take weights from a file to have been trained on a scaling that is not known. The second
 * sets the scaling of inputs and targets, and the targets' levels. */
ScalingKind mn_scaling_kind(const minnow_model *model, const minnow_data *data);
Status mn_scaling_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout);
/* Lets a model predict below 0 for each output that has such a target among targets[rows][outputs],
 * from which the origins were subtracted. Either may be NULL. */
void mn_lift_floors(minnow_model *model, const float *targets, const double *origins,
                    const minnow_data *data);
/* Keeps the scaling that the starting weights were trained with. */
Status mn_scaling_inherit(minnow_model *model, const minnow_model *parent);

/* whitening.c: the first two set model->whitening, if the net has that layer and no file gives its
 * weights. They come after the scaling. The second needs a model that whitens alike. */
Status mn_whitening_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout);
Status mn_whitening_copy(minnow_model *model, const minnow_model *fitted);
bool mn_whiten_alike(const minnow_model *one, const minnow_model *other);

/* leaks.c */
/* Warns of each input of a table, or of a narrow array, that all but determines the target. */
Status mn_note_leaks(const minnow_model *model, const minnow_data *data);

#endif
