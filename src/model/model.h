/* A model: a net, its weights, and what turns raw rows into inputs and outputs into classes. */
#ifndef MN_MODEL_H
#define MN_MODEL_H

#include "model/net.h"
#include "model/options.h"

/* input = (raw - mean[feature]) / deviation[feature] if there are means; else raw / divisor. */
typedef struct {
  double divisor; /* 255 for pixels, else 1 */
  double *mean, *deviation;
} Scaling;

/* Names in the order of the net's outputs. Each is allocated, and none is there twice. */
typedef struct {
  char **names;
  size_t count;
} Classes;

struct minnow_model {
  minnow_options options; /* "layers", "no-bias" and "loss" always say what the net is */
  Net net;
  float *parameters; /* [net.parameter_count] */
  Scaling scaling;
  Classes classes;
  int64_t epochs_done;
  char *metadata; /* what minnow_model_metadata last handed out */
};

void mn_classes_release(Classes *classes);

/* Parses `layers` into the model's net, allocates zeroed parameters, records the net in the
 * options and fixes those of MINNOW_GROUP_NET. */
Status mn_model_shape(minnow_model *model, const char *layers, size_t features, size_t classes,
                      bool bias);

/* The index of the first value that is not finite, or `count`. */
size_t mn_first_not_finite(const float *values, size_t count);

#endif
