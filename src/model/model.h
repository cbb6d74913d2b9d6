/* A model: a net, its weights, and what turns raw rows into inputs and outputs into answers. */
#ifndef MN_MODEL_H
#define MN_MODEL_H

#include "model/encoding.h"
#include "model/options.h"
#include "model/run.h"

#include <pthread.h>

/* scaled = (raw - mean[group]) / deviation[group] if there are means; else raw / divisor. A row
 * falls into equal groups: one for each of its numbers, or one for each channel of an image. */
typedef struct {
  double divisor; /* 255 for pixels, else 1 */
  size_t groups;
  double *mean, *deviation;
  /* [ranged]: each variable's range over the training rows, for flat inputs with no encoding, which
   * would hold it. It is 0 to 0 for text and dates. No prediction depends on it. */
  size_t ranged;
  double *lowest, *highest;
} Scaling;

/* The group of number `index` in a row of `width`. */
static inline size_t scaling_group(const Scaling *scaling, size_t index, size_t width) {
  return index * scaling->groups / width;
}

/* What a group is divided by. */
static inline double scaling_spread(const Scaling *scaling, size_t group) {
  return scaling->mean ? scaling->deviation[group] : scaling->divisor;
}

/* The two values that all training targets took, as a logic gate's do. Equal if there are none. */
typedef struct {
  float low, high;
} Levels;

/* An output above this counts as the higher level. */
static inline float levels_middle(Levels levels) {
  float middle = (float)(((double)levels.low + levels.high) / 2);
  return middle < levels.high ? middle : levels.low; /* no float may lie between them */
}

struct minnow_model {
  minnow_options options;  /* "layers", "no-bias", "shape" and "loss" always say what the net is */
  json_t *foreign_options; /* those of a later release that its weights came about by, or NULL */
  Net net;
  float *parameters; /* [net.parameter_count] */
  /* Its arrays come as N,H,W,C or N,T,C. That bears only on reading them: its rows are C,H,W. */
  bool channels_last;
  Scaling scaling, target_scaling;
  Encoding encoding;
  bool *never_negative; /* [net.outputs]: which are predicted as 0 at the least; or NULL */
  bool log_targets;     /* target_scaling is that of the targets' logarithms */
  LossArguments loss_arguments;
  double *mean_counts; /* [net.outputs], of the rows that a model of counts was made for; or NULL */
  float *whitening;    /* the frozen parameters that were fitted when it was made; or NULL */
  Schema schema;
  /* In the order of the outputs, or two for a lone output, which stands for the later one. None if
   * it predicts targets. */
  Names classes;
  /* If there is one: the least probability at which that one of two classes is taken. */
  bool has_threshold;
  float threshold;
  size_t threshold_class;
  Levels levels;
  uint64_t fitted_split; /* a hash of the rows that were held out when it was made; 0 once it is
                            trained, or if it is loaded */
  uint64_t init_hash;    /* of the weights that it took from a file when it was made; else 0 */
  Run run;
  pthread_mutex_t run_lock; /* held while training changes the run, and while it is saved */
  int64_t epochs_done;
  /* The format of the file that it was loaded from, or 1 if it resumes a checkpoint of format 1;
   * 0 once it begins a new run. It reads its inputs as that format did, and is saved in it. */
  int format;
  char *metadata; /* what minnow_model_metadata last handed out */
  /* See ensemble.h. */
  minnow_model *members; /* [member_count]; NULL for one net */
  size_t member_count;
  const minnow_model *ensemble; /* that it is a member of, or NULL */
};

/* The options whose device, threads and observer it predicts with. */
static inline const minnow_options *outer_options(const minnow_model *model) {
  return &(model->ensemble ? model->ensemble : model)->options;
}

/* Whether its outputs are its own features: see prepare/autoencoder.h. */
static inline bool is_autoencoder(const minnow_model *model) {
  return mn_option_flag(&(model->members ? model->members : model)->options, OPTION_AUTOENCODER);
}

/* Gives it zeroed means and deviations. */
Status mn_scaling_allocate(Scaling *scaling, size_t groups);
/* Gives a model that has none the scaling of another's inputs and targets, and its mean counts. */
Status mn_scaling_copy(minnow_model *model, const minnow_model *from);
/* Makes its `never_negative` that of another model. */
Status mn_floors_copy(minnow_model *model, const minnow_model *from);

/* A net's outputs are [target][level] under a loss with levels. */
static inline size_t outputs_per_target(const minnow_model *model) {
  return max_size(model->loss_arguments.quantiles, 1);
}
static inline size_t target_count(const minnow_model *model) {
  return model->net.outputs / outputs_per_target(model);
}
/* What pointwise_loss takes for an output, if the loss has an argument. */
static inline float output_argument(const minnow_model *model, size_t output) {
  return (float)model->loss_arguments.values[output % outputs_per_target(model)];
}
/* The index of the level nearest 0.5, which stands for a target's prediction; else 0. */
size_t mn_median_level(const minnow_model *model);

/* Starting weights for `net`, which is the model's or another for the same targets. For counts, the
 * last bias is the logarithm of their mean, which small steps would take an age to reach. */
void mn_model_draw(const minnow_model *model, const Net *net, Start start, uint64_t seed,
                   float *parameters);

/* Records its net in the options, and fixes those of MINNOW_GROUP_NET. */
Status mn_model_settle(minnow_model *model);
/* Parses `layers` into a net for the model's encoding, allocates zeroed parameters and settles it.
 */
Status mn_model_shape(minnow_model *model, const char *layers, NetSpec spec);
/* Fills a zeroed `copy` with all of one net's model but its run. */
Status mn_model_copy(minnow_model *copy, const minnow_model *model);
/* The tensor of that name, or NULL. Moves *model on to the member that has it. */
const Tensor *mn_model_find(const minnow_model **model, const char *name);

/* Makes the schema's targets say whether they are classes. */
void mn_model_mark_targets(minnow_model *model);

static inline Shape output_shape(const Net *net) {
  return net->layers[net->layer_count - 1].out;
}

/* Whether it only slides windows over an image, and scales it by channel if at all. */
bool mn_model_takes_any_size(const minnow_model *model);

/* How many classes a net can tell apart. */
static inline size_t class_capacity(const Net *net) {
  return net->loss == LOSS_BINARY_CROSS_ENTROPY && net->outputs == 1 ? 2 : net->outputs;
}

/* The index of the first value that is not finite, or `count`. */
size_t mn_first_not_finite(const float *values, size_t count);

#endif
