/* What the parts of minnow_check share. Each part looks at one thing, and tells the observer of a
 * fault, or that it passed, or why it cannot say. */
#ifndef MN_CHECK_H
#define MN_CHECK_H

#include "check/sample.h"

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  Engine engine; /* what minnow_train would run, and where; it is never loaded */
  const minnow_options *options;
  const Net *net;
  Device device; /* whose steps are examined */
  Sample sample;
  double planned_steps; /* of the training run that the options describe */
  double start_gain;    /* of the model's own weights; see mn_sample_gain */
  double best_gain;     /* of any trial on the sample; NaN until there has been one */
  bool loaded;          /* the weights come from a file or from training */
  const char *topic;    /* of the part that is running */
  double progress;
  size_t faults;
} Check;

/* A net with this gain does its job, however odd its inputs or units look. */
#define WORKING_GAIN 0.75
/* Less than this can come of fitting noise. */
#define REAL_GAIN 0.1

/* check.c */
Status mn_check_open(Check *check, const minnow_model *model, const minnow_data *data);
void mn_check_close(Check *check);

/* The parts. */
Status mn_check_gradients(Check *check);
Status mn_check_targets(Check *check);
Status mn_check_inputs(Check *check);
Status mn_check_order(Check *check);
Status mn_check_linearity(Check *check);
Status mn_check_symmetry(Check *check);
Status mn_check_units(Check *check);
Status mn_check_rate(Check *check);
Status mn_check_overfit(Check *check);

/* linearity.c */
/* Whether nothing bends the signal from the first weights to the last weights or pool. */
bool mn_is_linear(const Net *net);
/* For a linear net, once the rates have been tried. */
Status mn_check_linear_fit(Check *check);

/* report.c. Each fails with MINNOW_STOPPED if the observer asks for that. */
Status mn_found(Check *check, const char *kind, const char *format, ...) PRINTF_LIKE(3, 4);
Status mn_passed(const Check *check, const char *format, ...) PRINTF_LIKE(2, 3);
Status mn_undecided(const Check *check, const char *format, ...) PRINTF_LIKE(2, 3);
Status mn_report_gap(const Check *check, const Tensor *tensor, double gap);
Status mn_report_progress(const Check *check);

typedef struct {
  char text[MESSAGE_SIZE / 2];
} Cure;
/* The option --layers, with the `removed` layers from `index` on replaced by `added`. */
Cure mn_cure_layers(const Check *check, size_t index, size_t removed, const char *added);
/* What to add to a cure that cannot go with loaded weights. */
const char *mn_cure_afresh(const Check *check);

/* The first layer with weights from `index` on, or layer_count. */
static inline size_t next_weighted(const Net *net, size_t index) {
  while (index < net->layer_count && net->layers[index].weights == NO_TENSOR)
    index++;
  return index;
}

static inline bool is_hidden(const Net *net, size_t index) {
  return next_weighted(net, index + 1) < net->layer_count;
}

#endif
