/* A model set to work on a device, as a population of one. It never changes the model. */
#ifndef MN_ENGINE_H
#define MN_ENGINE_H

#include "backend/backend.h"
#include "train/choice.h"
#include "train/stopping.h"
#include "train/truth.h"

enum { MAX_SETS = 2 };

typedef enum {
  SET_PREDICTED, /* needs no labels or targets */
  SET_SCORED,
  SET_TRAINING, /* can be scored too; adding it reads the training options */
} SetRole;

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  const minnow_model *model;
  const minnow_options *options; /* the settings, device and observer: at first the model's */
  const float *resumed;          /* a Run's state to start from; NULL for zero moments */
  Graph graph;
  Member member;
  Job job;
  Dataset sets[MAX_SETS];
  Truth truths[MAX_SETS];
  float *encoded[MAX_SETS]; /* a set's inputs, unless the data's own will do */
  double *origins;          /* taken off all sets' inputs, as the first one needs; or NULL */
  bool centred;             /* those have been looked for */
  double
      *target_origins; /* likewise for the targets of scored sets; a finished output lacks them */
  bool targets_centred;
  Holdout holdout; /* of the training set */
  EarlyStopping stopping;
  size_t set_count;
  Choice choice;
  Population *population;
  float *input_factors, *target_factors; /* what the member's shifts and gains point into */
} Engine;

/* First describe the work: the model and its sets of rows. Until it starts, `options`, `resumed`,
 * `job` and `member` may be changed. */
Status mn_engine_open(Engine *engine, const minnow_model *model);
/* Only to predict that layer's outputs. */
Status mn_engine_open_layer(Engine *engine, const minnow_model *model, size_t layer);
/* These find the origins from other data than the first set. */
Status mn_engine_centre(Engine *engine, const minnow_data *data);
Status mn_engine_centre_targets(Engine *engine, const minnow_data *data);
Status mn_engine_add_set(Engine *engine, const minnow_data *data, SetRole role);
/* Then choose the device, tell the observer, and put the rows and the model's weights there. */
Status mn_engine_start(Engine *engine, Workload workload);
/* Or do that on the cpu with one thread and no word to anybody. */
Status mn_engine_start_quietly(Engine *engine);
/* Or only choose and tell. */
Status mn_engine_choose(Engine *engine, Workload workload);
void mn_engine_close(Engine *engine);

static inline const Backend *backend_of(const Engine *engine) {
  return engine->choice.device.backend;
}

/* Tells of scored rows whose class the model does not know. */
void mn_note_strangers(const minnow_options *options, const minnow_data *data, const Truth *truth);
double mn_dataset_bytes(const Dataset *set, size_t outputs);
/* In an epoch of its training set. */
size_t mn_engine_steps(const Engine *engine);
/* That of a whole run. */
Workload mn_engine_training_workload(const Engine *engine);
/* How many steps or rows of that cost make a call short enough to stop promptly after. */
size_t mn_engine_stride(double seconds_each);
/* Turns what the backend predicted into probabilities, or into the targets' own units. */
void mn_engine_finish(const Engine *engine, float *outputs, size_t rows);
/* The same, and fills exact[rows][outputs] with the digits that a large offset costs float32. */
void mn_engine_finish_double(const Engine *engine, float *outputs, size_t rows, double *exact);
/* Finite inputs and weights can still overflow, and such a row has no answer. `first` is the number
 * of the first row. */
Status mn_check_outputs(const float *outputs, size_t rows, size_t width, size_t first);

#endif
