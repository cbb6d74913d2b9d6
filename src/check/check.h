/* What the parts of minnow_check share. Each part looks at one thing, and tells the observer of a
 * fault, or that it passed, or why it cannot say. */
#ifndef MN_CHECK_H
#define MN_CHECK_H

#include "check/sample.h"

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  Problem problem; /* what minnow_train would run; it is never started */
  const minnow_options *options;
  const Net *net;
  Device device; /* whose steps are examined */
  Sample sample;
  double planned_steps; /* of the training run that the options describe */
  double start_skill;   /* of the model's own weights; see mn_sample_skill */
  double best_skill;    /* of any trial on the sample; NaN until there has been one */
  bool loaded;          /* the weights come from a file or from training */
  const char *topic;    /* of the part that is running */
  double progress;
  size_t faults;
} Check;

/* A net with this skill does its job, however odd its inputs or units look. */
#define WORKING_SKILL 0.75
/* Less skill than this can come of fitting noise. */
#define REAL_SKILL 0.1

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
/* Whether the net is linear from its first matmul or residual block to its last matmul, pool or
 * block. */
bool mn_is_linear(const Net *net);
/* Checks whether a linear net is enough for the data, once the rates have been tried. */
Status mn_check_linear_fit(Check *check);

/* report.c. Each fails with MINNOW_STOPPED if the observer asks for that. */
Status mn_report(const Check *check, minnow_event_kind kind, const char *finding,
                 const char *format, ...) PRINTF_LIKE(4, 5);
#define FOUND(check, ...) ((check)->faults++, mn_report(check, MINNOW_EVENT_FINDING, __VA_ARGS__))
#define PASSED(check, ...) mn_report(check, MINNOW_EVENT_PASSED, NULL, __VA_ARGS__)
#define UNDECIDED(check, ...) mn_report(check, MINNOW_EVENT_UNDECIDED, NULL, __VA_ARGS__)
Status mn_report_progress(const Check *check);

typedef struct {
  char text[MESSAGE_SIZE / 2];
} Cure;
/* The option --layers, with the `removed` layers from `first` on replaced by `added`. A residual
 * block that this would leave empty goes too. */
Cure mn_cure_layers(const Check *check, const Layer *first, size_t removed, const char *added);
/* What to add to a cure that cannot go with loaded weights. */
const char *mn_cure_afresh(const Check *check);

/* The first dense layer or convolution from `layer` on, or the end of the layers. */
static inline const Layer *next_matmul(const Net *net, const Layer *layer) {
  while (layer < net->layers + net->layer_count && !is_matmul(layer))
    layer++;
  return layer;
}

static inline bool is_hidden(const Net *net, const Layer *layer) {
  return next_matmul(net, layer + 1) < net->layers + net->layer_count;
}

/* The least and the greatest of some values. */
typedef struct {
  double low, high;
} Range;

/* targets.c: the values that a softmax or an activation can give; all numbers for other layers. */
Range mn_layer_range(const Layer *layer);

/* trial.c: copies of the net that the check experiments on. They form one population, so a GPU
 * compiles once for all. */
enum { MOST_MEMBERS = 8 };

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  const Sample *sample;
  Dataset data; /* the sample's */
  Member members[MOST_MEMBERS];
  Runner runner;
} Trial;

/* Describes training on the check's device, with the user's own settings. The runner's job and
 * `members` may be changed after. */
void mn_trial_open(Trial *trial, const Check *check, const Sample *sample, size_t members);
/* Sets *steps to how many each member gets: as many as the plan's fixed estimate fits into a
 * moment, within the bounds; or 0 if even the fewest would take too long or too much memory. */
Status mn_trial_afford(Trial *trial, size_t fewest, size_t most, size_t *steps);
/* Starts the runner, with the model's weights in every member. */
Status mn_trial_start(Trial *trial);
/* Opens and starts one that only predicts the scored rows, at most `pass_rows` at a time. It is on
 * the cpu, where a new graph costs no compilation. */
Status mn_trial_start_on_host(Trial *trial, const Check *check, const Graph *graph,
                              size_t pass_rows);
void mn_trial_close(Trial *trial);

/* Goes back to the first step, and gives every member zero moments and the parameters that begin
 * the runner's `state`. */
Status mn_trial_restart(Trial *trial);
/* Takes the next `steps` steps, and polls between calls. */
Status mn_trial_run(Trial *trial, size_t steps);
/* Fills skills[members]; see mn_sample_skill. */
Status mn_trial_skills(Trial *trial, double *skills);

#endif
