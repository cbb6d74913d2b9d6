/* The runner: N nets of one shape on a device. Only this folder calls a backend's population
 * functions; train, sweep, check, bench and predict are policy over it.
 *
 * Fill in the job and the device, then start it and load the weights. After that step or
 * train, evaluate or predict, and fetch, none of which allocates but mn_runner_stream. */
#ifndef MN_RUNNER_H
#define MN_RUNNER_H

#include "runner/device.h"

#include <stdatomic.h>

/* Start from zeroes, and close it whatever happens. It must not move once it has started. */
typedef struct {
  Job job;
  Device device;
  Plan plan;
  /* Long work is cut into calls of about a tenth of a second, with mn_runner_poll between them. */
  bool paced_by_clock;     /* size the calls by how long they take, not by the plan's estimates */
  const atomic_bool *stop; /* another thread's request to stop; or NULL */
  const minnow_options *options; /* whose observer is sent `progress`; or NULL */
  minnow_event progress;
  double row_fraction; /* what each row that is evaluated or streamed adds to progress.fraction */

  /* Set by mn_runner_start: */
  Population *population;
  size_t training_rows, held_out_rows; /* the most that any member has */
  size_t epoch_steps;
  size_t row_stride;   /* rows in a call, unless it is paced by the clock */
  double step_seconds; /* the plan's estimate, or the clock's last reading */
  double busy_seconds; /* that the epoch loop has spent in steps */
  size_t epoch, step;  /* of the next step */
  float *state;        /* [members][state_size], in the graph's order: staged, or last fetched */
  /* [members] each: */
  MetricSums *sums; /* of the last evaluation */
  EarlyStopState *stop_states;
  bool *active;        /* as the backend has it */
  bool *mask;          /* scratch for the epoch loop */
  bool *shows_average; /* its parameters on the device are the average, and the weights are aside */
  AveragingStep *averaging; /* scratch */
} Runner;

/* runner.c */
/* Copies a dataset to a device that has its own memory, over any earlier copy. */
Status mn_upload(const Device *device, const Graph *graph, Dataset *data);
/* Frees that copy, if there is one. */
void mn_discard(const Backend *backend, Dataset *data);
double mn_dataset_bytes(const Dataset *data, size_t outputs);
/* How many steps or rows of that cost make one call. */
size_t mn_call_size(double seconds_each);

/* Picks the device's plan for the job. With no device it takes the cpu. */
Status mn_runner_plan(Runner *runner);
/* Creates the population with every member active, by the plan, which it picks if there is none. It
 * loads `parameters` into member 0; if they are NULL, `state` is zeroed for the caller to load. */
Status mn_runner_start(Runner *runner, const float *parameters);
void mn_runner_close(Runner *runner);

static inline float *member_state(const Runner *runner, size_t member) {
  return runner->state + member * state_size(&runner->job);
}
/* Puts a member's parameters, which are in the net's own order, into `state`. */
void mn_runner_stage(Runner *runner, size_t member, const float *parameters);
/* Sends the `state` of some members to the device. A job that does not train loads once, and its
 * `state` is then freed. */
Status mn_runner_load(Runner *runner, size_t first, size_t count);
/* Stages one member's parameters, and loads that member. */
Status mn_runner_set_parameters(Runner *runner, size_t member, const float *parameters);
/* Fills `state` from the device. */
Status mn_runner_fetch(Runner *runner);
/* Only the members of active[members] take steps and are evaluated. */
Status mn_runner_activate(Runner *runner, const bool *active);
/* Sets the weights of which[members] aside on the device, or with `back` restores them. */
Status mn_runner_keep(Runner *runner, const bool *which, bool back);

/* Emits `progress`. MINNOW_STOPPED if the observer or `stop` asks for that. */
Status mn_runner_poll(Runner *runner);
/* Takes the next `count` steps, across epochs, without polling. */
Status mn_runner_step(Runner *runner, size_t count);
/* Sets the active members' `sums` to those of a part of the rows. answers[rows] may be NULL, or
 * takes the class that a lone member predicts for each. */
Status mn_runner_evaluate(Runner *runner, const Dataset *data, RowPart part, int32_t *answers);
/* Evaluates the rows that early stopping watches: the held-out ones, or else the training rows. */
Status mn_runner_evaluate_watched(Runner *runner);
/* One call each of the backend's `predict` and `derive`. */
Status mn_runner_predict(const Runner *runner, const Dataset *data, size_t first, size_t count,
                         float *outputs);
Status mn_runner_derive(const Runner *runner, const Dataset *data, size_t count, size_t output,
                        float *derivatives);

enum { STREAM_FLOATS = 1 << 20 }; /* about the most outputs in a chunk */
/* Receives, and may overwrite, raw outputs[members][rows][width] from row `first` on. */
typedef void OutputSink(void *context, float *outputs, size_t first, size_t rows);
/* Predicts the first `rows` rows a chunk at a time, polling before each. */
Status mn_runner_stream(Runner *runner, const Dataset *data, size_t rows, OutputSink *sink,
                        void *context);

/* averaging.c. Only mn_runner_update_averages needs a job that averages. */
enum { AVERAGING_STEPS = 8 }; /* between the weights that go into an average, within an epoch */
/* Loads all of `state`, with averages[members][parameter_count]; with NULL those start as the
 * weights. */
Status mn_runner_load_all(Runner *runner, float *averages);
/* Fills `state` and those averages. Either all members show their averages, or none does. */
Status mn_runner_fetch_all(Runner *runner, float *averages);
/* Takes the active members' weights into their averages, at a multiple of AVERAGING_STEPS or the
 * end of an epoch. */
Status mn_runner_update_averages(Runner *runner);
/* Makes the parameters of which[members], or of all for NULL, their averages or their own weights.
 */
Status mn_runner_show_averages(Runner *runner, const bool *which, bool shown);

/* epochs.c */
/* What a caller adds to the epoch loop. Any failure ends the loop. */
typedef struct {
  void *context;
  Status (*before_steps)(void *context); /* of each call; it must poll */
  void (*after_steps)(void *context);    /* of each call, even one that failed; or NULL */
  /* Scores an epoch in the loop's place. With patience it must leave the watched rows' metrics in
   * `sums`. If it is NULL, a plan may run and judge many epochs in one call. */
  Status (*score_epoch)(void *context);
  size_t period; /* most epochs between calls of after_epochs; 0 for no limit */
  Status (*after_epochs)(void *context);
  size_t pause; /* the epoch at which to return, whoever is unfinished; 0 for none */
} EpochPolicy;

/* The epoch loop. Trains from `epoch` and `step` on, until early stopping or its last epoch ends
 * every member. If job.keeps, each member's best weights are set aside as by mn_runner_keep. A
 * member that averages shows its average from the end of each epoch to the start of its next. */
Status mn_runner_train(Runner *runner, const EpochPolicy *policy);

#endif
