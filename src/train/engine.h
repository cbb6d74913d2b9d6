/* A model set to work on a device, as a population of one. */
#ifndef MN_ENGINE_H
#define MN_ENGINE_H

#include "backend/backend.h"
#include "data/data.h"
#include "train/choice.h"

enum { MAX_SETS = 2 };

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  const minnow_model *model;
  Walk walk;
  Member member;
  Job job;
  Dataset sets[MAX_SETS];
  size_t set_count;
  Choice choice;
  Population *population;
  float *scaling;            /* what the member's shifts and gains point into */
  int32_t *labels[MAX_SETS]; /* what the sets' labels point to */
} Engine;

/* First describe the work: the model, its sets of rows, and any training in `job` and `member`. */
Status mn_engine_open(Engine *engine, const minnow_model *model);
/* With `labelled`, the data's labels are turned into the model's classes. */
Status mn_engine_add_set(Engine *engine, const minnow_data *data, bool labelled);
/* Then choose the model's device, tell its observer, and put the rows and weights there. */
Status mn_engine_start(Engine *engine, Workload workload);
/* Or do that on the cpu with one thread and no word to anybody. */
Status mn_engine_start_quietly(Engine *engine);
void mn_engine_close(Engine *engine);

/* How many steps or rows of that cost make a call short enough to stop promptly after. */
size_t mn_engine_stride(double seconds_each);
/* Scores a whole set, and fills answers[rows] unless it is NULL. Between strides it emits
 * `progress`, whose fraction it moves on by `share` in all. */
Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, int32_t *answers);

#endif
