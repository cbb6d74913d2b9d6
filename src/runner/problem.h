/* A problem: one net's model and its sets of rows, put into a backend's terms for a runner. It
 * never changes the model. */
#ifndef MN_PROBLEM_H
#define MN_PROBLEM_H

#include "model/fold.h"
#include "prepare/cells.h"
#include "prepare/targets.h"
#include "runner/runner.h"

enum { MAX_SETS = 2 };

typedef enum {
  SET_PREDICTED, /* needs no labels or targets */
  SET_SCORED,
  SET_TRAINING, /* can be scored too; adding it reads the training options */
} SetRole;

/* Start from zeroes, and close it whatever happens, after any runner that it started. */
typedef struct {
  const minnow_model *model;
  const minnow_options *options; /* the settings, device and observer: at first the model's */
  FoldedNet folded; /* what the graph is of, if the problem only predicts and has batchnorms */
  Graph graph;
  Member member; /* its `parameters` are the weights that go with the graph */
  Job job;       /* a population of one */
  size_t set_count;
  Dataset sets[MAX_SETS];
  Targets targets[MAX_SETS];
  float *encoded[MAX_SETS]; /* a set's inputs, unless the data's own will do */
  const Backend *uploader;  /* that holds copies of the sets; or NULL */
  Holdout holdout;          /* of the training set */
  /* Large offsets that are subtracted from every set's inputs, and targets, in double precision; or
   * NULL. The flags say that they have been looked for. */
  double *origins, *target_origins;
  double inlier_share; /* of the loss that early stopping monitors: see mn_measure_inliers */
  bool centred, targets_centred;
  float *input_factors, *target_factors; /* what the member's shifts and scales point into */
  Rules rules;                           /* if its sets are cells, */
  const Schema *codebook;                /* and how those number their categories: see cells.h */
} Problem;

/* problem.c */
Status mn_problem_open(Problem *problem, const minnow_model *model);
/* Opens it only to predict, score and derive, with its batchnorms folded. */
Status mn_problem_open_folded(Problem *problem, const minnow_model *model);
/* Opens it only to predict the outputs of the layer with that number. */
Status mn_problem_open_layer(Problem *problem, const minnow_model *model, size_t layer);
void mn_problem_close(Problem *problem);
/* These two find the origins from `data`, and the first also whether the sets are to be cells.
 * Otherwise the first set that is added decides. */
Status mn_problem_centre(Problem *problem, const minnow_data *data);
Status mn_problem_centre_targets(Problem *problem, const minnow_data *data);
/* Splits the data into the member's training and held-out rows, as adding a training set does. */
Status mn_problem_hold_out(Problem *problem, const minnow_data *data);
Status mn_problem_add_set(Problem *problem, const minnow_data *data, SetRole role);
void mn_problem_drop_last_set(Problem *problem);

static inline size_t steps_per_epoch(const Problem *problem) {
  return divide_up(problem->member.training, problem->job.batch);
}
Workload mn_problem_training_workload(const Problem *problem);
/* Chooses the device and the plan, and emits MINNOW_EVENT_START. */
Status mn_problem_choose(Problem *problem, Workload workload, Choice *choice);
/* Copies the sets to a device, in place of any earlier copies. */
Status mn_problem_upload(Problem *problem, const Device *device);
/* Does both of those, and starts a zeroed runner with the model's weights. If there is a run,
 * it has that one's weights, moments and average instead. */
Status mn_problem_start(Problem *problem, Workload workload, const Run *run, Runner *runner);

/* A row's input, scaled or encoded as the graph's value 0 has it. */
double mn_problem_input(const Problem *problem, const Dataset *set, size_t row, size_t input);

/* range.c */
/* Warns if the inputs of `data`, or of some of its rows, are not on the scale of the training rows.
 */
void mn_warn_of_other_scales(const Problem *problem, const minnow_data *data, SetRole role);

/* transforms.c */
/* Both give a member its shifts and scales, which point into *factors; that is for free(). The
 * second sets all that a member needs to train on targets, unless the loss takes labels. */
Status mn_member_scale_inputs(Member *member, const minnow_model *model, float **factors);
Status mn_member_scale_targets(Member *member, const minnow_model *model, float **factors);
/* Turns raw outputs[rows][width] into predictions in place: probabilities, or the targets' own
 * units less any target_origins. Each target's quantiles are sorted. */
void mn_outputs_to_predictions(const Problem *problem, float *outputs, size_t rows);
/* The same, and fills exact[rows][width] with the digits that a large offset costs float32. */
void mn_outputs_to_exact(const Problem *problem, float *outputs, size_t rows, double *exact);
/* Where sorting puts an output, given a row's raw outputs[width]. */
size_t mn_sorted_place(const Problem *problem, const float *outputs, size_t output);
/* d prediction / d raw output, given the prediction. Under a softmax the caller must still subtract
 * the term that all outputs share. */
float mn_prediction_slope(const Problem *problem, size_t output, float prediction);
/* Fails if a prediction is not finite, as finite inputs and weights can still overflow. `first` is
 * the number of the first row. */
Status mn_check_predictions(const float *predictions, size_t rows, size_t width, size_t first);

#endif
