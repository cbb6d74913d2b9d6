/* The model file as a source of starting weights. Loading and saving are in the public header. */
#ifndef MN_FILE_H
#define MN_FILE_H

#include "model/model.h"

/* Sets *model to the model in `path`, or to NULL if that is a sound safetensors file without
 * minnow's metadata, such as PyTorch writes. An ensemble is refused. */
Status mn_model_load_if_ours(const char *path, minnow_model **model);

/* Copies the tensors of any safetensors file into parameters[net->parameter_count]. A missing,
 * extra, misshapen or non-finite tensor is MINNOW_BAD_DATA with its name. */
Status mn_weights_load(const char *path, const Net *net, float *parameters);
/* How many channels its first weights read, if they are a convolution's. Else 0, also for a file
 * that is not sound. */
size_t mn_weights_channels(const char *path);
/* Sets *format to that of a model or of either kind of checkpoint; to 0 for any other file. */
Status mn_file_format(const char *path, int *format);

#endif
