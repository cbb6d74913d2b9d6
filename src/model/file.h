/* The model file, and any other file of weights. Loading and saving are in the public header. */
#ifndef MN_FILE_H
#define MN_FILE_H

#include "model/model.h"
#include "model/safetensors.h"

/* file.c */
/* Sets *model to the model in `path`, or to NULL if that is a sound safetensors file without
 * minnow's metadata, such as PyTorch writes. An ensemble is refused. */
Status mn_model_load_if_ours(const char *path, minnow_model **model);

/* Sets *format to that of a model or of either kind of checkpoint; to 0 for any other file. */
Status mn_file_format(const char *path, int *format);
/* Fills a group that the file matches, and fails unless its values are finite. */
Status mn_weights_read(Safetensors *file, Group group);

/* weights.c */
/* Copies the tensors of any safetensors file into parameters[net->parameter_count]. A missing,
 * extra, misshapen or non-finite tensor is MINNOW_BAD_DATA with its name. */
Status mn_weights_load(const char *path, const Net *net, float *parameters);
/* How many channels its first weights read, if they are a convolution's. Else 0, also for a file
 * that is not sound. */
size_t mn_weights_channels(const char *path);
/* Fills a zeroed net that bare weights fit. `spec` may lack an input, if that is flat, and
 * outputs. Release the net even after a failure. */
Status mn_weights_fit(const char *path, const char *layers, NetSpec spec, Net *net);

#endif
