/* The epochs of a training run: steps, a check that the net is still finite, scores, a report. */
#include "base/host.h"
#include "train/evaluate.h"
#include "train/guess.h"
#include "train/history.h"
#include "train/overwrite.h"
#include "train/resume.h"
#include "train/score.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SEE_CHECK "; minnow check looks for the cause, given the same data and training options"

/* The model and its run always describe one moment, which is sound and can be saved. The device
 * runs ahead of it, by `step` less the run's step. */
typedef struct {
  Engine engine;
  minnow_model *model;
  float *fetched; /* the device's state, until it is known to be sound */
  float *start;   /* the weights that it began with, if they are trained and may be the best */
  size_t step;    /* of the epoch in hand */
  size_t history_room;
  const char *checkpoint;               /* or NULL */
  double saved_at, save_every, keep_at; /* seconds */
  minnow_event progress;
  double error; /* of the weights that are kept, on the training and held-out rows; or NaN */
} Training;

static Status diverged(const Training *training, const char *what) {
  const minnow_model *model = training->model;
  bool unscaled = !model->scaling.mean && model->scaling.divisor == 1;
  return FAIL(MINNOW_DIVERGED,
              "training diverged in epoch %" PRId64 ": the %s stopped being finite; try a learning "
              "rate far below --lr %s%s" SEE_CHECK,
              model->epochs_done, what, mn_option_text(&model->options, OPTION_LR),
              unscaled ? ", or --scale standard, since the inputs are not scaled" : "");
}

static Status fetch(Training *training) {
  Engine *engine = &training->engine;
  size_t size = state_size(&engine->job);
  TRY(backend_of(engine)->get_state(engine->population, 0, 1, training->fetched));
  size_t bad = mn_first_not_finite(training->fetched, size);
  if (bad < size)
    return diverged(training, bad < engine->graph.parameter_count ? "weights" : "gradients");
  return MINNOW_OK;
}

static void keep_fetched(Training *training) {
  minnow_model *model = training->model;
  Run *run = &model->run;
  size_t count = model->net.parameter_count;
  for (size_t at = 0; at < state_size(&training->engine.job); at += count)
    mn_graph_restore(&training->engine.graph, training->fetched + at, run->state + at);
  memcpy(model->parameters, run->state, count * sizeof *run->state);
  run->steps += (int64_t)training->step - run->step;
  run->step = (int64_t)training->step;
}

static void keep_part_of_epoch(Training *training) {
  pthread_mutex_lock(&training->model->run_lock);
  keep_fetched(training);
  pthread_mutex_unlock(&training->model->run_lock);
}

/* In a long epoch, brings the run up to date about once a second, for whoever may have to save it
 * during a step. A disk that is full for a while does not end the run. */
static Status catch_up(Training *training) {
  double now = mn_seconds();
  bool save = training->checkpoint && now - training->saved_at >= training->save_every;
  if (!save && now < training->keep_at)
    return MINNOW_OK;
  TRY(fetch(training));
  keep_part_of_epoch(training);
  training->keep_at = now + fmax(1, 50 * (mn_seconds() - now));
  if (!save)
    return MINNOW_OK;
  training->saved_at = now;
  if (minnow_model_save_checkpoint(training->model, training->checkpoint))
    mn_note(&training->model->options, "training goes on without a new checkpoint: %s",
            minnow_error());
  return MINNOW_OK;
}

static Status take_steps(Training *training, double *seconds) {
  Engine *engine = &training->engine;
  const minnow_model *model = training->model;
  size_t steps = mn_engine_steps(engine),
         stride = mn_engine_stride(engine->choice.plan.step_seconds);
  for (size_t count; training->step < steps; training->step += count) {
    double done = (double)training->step / (double)steps;
    training->progress.fraction =
        mn_option_given(&model->options, OPTION_EPOCHS)
            ? ((double)model->run.epochs + done) / (double)engine->stopping.epochs
            : done;
    TRY(catch_up(training));
    TRY(mn_emit(&model->options, &training->progress));
    count = min_size(stride, steps - training->step);
    double start = mn_seconds();
    TRY(backend_of(engine)->run(engine->population, (uint64_t)model->epochs_done, training->step,
                                count));
    *seconds += mn_seconds() - start;
  }
  return MINNOW_OK;
}

/* Whether "eval-every" asks for the scores of the run's epoch `index`, if it is not the last. */
static bool is_reported(const Training *training, int64_t index) {
  uint64_t every = mn_option_count(&training->model->options, OPTION_EVAL_EVERY);
  return every && (uint64_t)(index + 1) % every == 0;
}

/* Takes the scores that steer or are to be reported, and moves `after` on to the end of the epoch.
 */
static Status judge(Training *training, Run *after, Scores *scores, bool *reported) {
  Engine *engine = &training->engine;
  EarlyStopping stopping = engine->stopping;
  double loss = 0;
  *reported = is_reported(training, after->epochs) || after->epochs + 1 == stopping.epochs;
  if (*reported || stopping.patience)
    TRY(mn_engine_score(engine, 0, &training->progress, 0, &scores->sets[SCORE_TRAIN],
                        (Details){.held_out = &scores->sets[SCORE_VALIDATION],
                                  .steering_loss = stopping.patience ? &loss : NULL}));
  if (!(scores->sets[SCORE_TRAIN].loss <= FLT_MAX))
    return diverged(training, "loss");
  if (!(loss <= FLT_MAX))
    return FAIL(MINNOW_BAD_DATA,
                "the loss of the held-out rows is not finite, though that of the training rows is: "
                "one of them holds a number far larger than any that is trained on; correct it, or "
                "leave its row out");
  if (stopping.patience)
    mn_judge_epoch(stopping, after, loss);
  after->epochs++;
  *reported |= mn_run_is_over(stopping, after);
  if (*reported && engine->set_count > 1)
    TRY(mn_engine_score(engine, 1, &training->progress, 0, &scores->sets[SCORE_TEST],
                        (Details){0}));
  return MINNOW_OK;
}

static Status end_epoch(Training *training, const Run *after, const Scores *scores) {
  minnow_model *model = training->model;
  Run *run = &model->run;
  size_t count = model->net.parameter_count;
  bool best = training->engine.stopping.patience && after->best_epoch == run->epochs;
  TRY(mn_history_reserve(run, &training->history_room));
  if (best && !run->best)
    TRY(ALLOCATE(run->best, count));
  keep_fetched(training);
  mn_history_record(run, scores);
  if (best)
    memcpy(run->best, run->state, count * sizeof *run->best);
  run->best_loss = after->best_loss;
  run->best_epoch = after->best_epoch;
  run->patience_loss = after->patience_loss;
  run->patience_used = after->patience_used;
  run->epochs++;
  run->step = 0;
  training->step = 0;
  model->epochs_done++;
  return MINNOW_OK;
}

static Status run_epoch(Training *training) {
  minnow_model *model = training->model;
  minnow_event report = {.kind = MINNOW_EVENT_EPOCH, .epoch = model->epochs_done};
  training->progress.epoch = model->epochs_done;
  training->keep_at = mn_seconds() + 1;
  Status status = take_steps(training, &report.seconds);
  if (status && status != MINNOW_STOPPED)
    return status;
  TRY(fetch(training));
  Run after = model->run;
  Scores scores = {0};
  bool reported = false;
  if (!status)
    status = judge(training, &after, &scores, &reported);
  if (status == MINNOW_STOPPED)
    keep_part_of_epoch(training);
  TRY(status);
  pthread_mutex_lock(&model->run_lock);
  status = end_epoch(training, &after, &scores);
  pthread_mutex_unlock(&model->run_lock);
  TRY(status);
  return mn_emit_scores(&model->options, report, reported ? &scores : NULL);
}

static Status tell_past_epochs(const Training *training) {
  const Run *run = &training->model->run;
  bool over = mn_run_is_over(training->engine.stopping, run);
  for (int64_t index = 0; index < run->epochs; index++) {
    Scores scores = mn_history_recall(&training->engine, index);
    bool reported = is_reported(training, index) || (over && index + 1 == run->epochs);
    TRY(mn_emit_scores(
        &training->model->options,
        (minnow_event){.kind = MINNOW_EVENT_PAST_EPOCH, .epoch = run->first_epoch + index},
        reported ? &scores : NULL));
  }
  return MINNOW_OK;
}

static bool has_hidden_layer(const Net *net) {
  return net->tensor_count > (net->bias ? 2U : 1U);
}

/* A rate that is far too high often kills the units instead of overflowing them. */
static void warn_if_nothing_was_learnt(const Training *training, const minnow_score *score) {
  const minnow_options *options = &training->model->options;
  bool better;
  if (mn_beats_a_guess(&training->engine, training->engine.job.training, score, &better) || better)
    return; /* advice is not worth a run */
  if (has_hidden_layer(&training->model->net) && mn_option_is(options, OPTION_INIT, "zeros")) {
    mn_note(options, "the net is no better than a guess: hidden layers cannot learn from --init "
                     "zeros" SEE_CHECK);
    return;
  }
  char message[MESSAGE_SIZE];
  snprintf(message, sizeof message,
           "the net is no better than a guess: %s, or --lr %s may be far too high or too "
           "low" SEE_CHECK,
           training->engine.stopping.patience ? "the inputs may say little about the target"
                                              : "it may need more --epochs",
           mn_option_text(options, OPTION_LR));
  mn_emit(options, &(minnow_event){MINNOW_EVENT_NOTE, message, .topic = "no-better-than-a-guess"});
}

/* Sets *best if no epoch did better than the weights that the run began with, and scores those. */
static Status score_start(Training *training, Scores *scores, bool *best) {
  Engine *engine = &training->engine;
  double loss;
  mn_graph_arrange(&engine->graph, training->start, training->fetched);
  TRY(backend_of(engine)->set_state(engine->population, 0, 1, training->fetched));
  TRY(mn_engine_score(
      engine, 0, &training->progress, 0, &scores->sets[SCORE_TRAIN],
      (Details){.held_out = &scores->sets[SCORE_VALIDATION], .steering_loss = &loss}));
  *best = loss <= training->model->run.best_loss;
  return *best && engine->set_count > 1 ? mn_engine_score(engine, 1, &training->progress, 0,
                                                          &scores->sets[SCORE_TEST], (Details){0})
                                        : MINNOW_OK;
}

static void go_back(Training *training, const float *weights, int64_t index, const Scores *scores) {
  minnow_model *model = training->model;
  const Engine *engine = &training->engine;
  const Run *run = &model->run;
  char why[128];
  snprintf(why, sizeof why, "the %s%s loss %s", engine->job.training->weights ? "weighted " : "",
           engine->member.held_out ? "validation" : "training",
           index < 0                                  ? "was lowest before the first step"
           : !out_of_patience(engine->stopping, run)  ? "was lowest there when the epochs ran out"
           : run->epochs - index > run->patience_used ? "stopped falling"
                                                      : "all but stopped falling");
  memcpy(model->parameters, weights, model->net.parameter_count * sizeof *weights);
  model->epochs_done = run->first_epoch + index + 1;
  /* The run is complete by now, so a request to stop has nothing left to stop. */
  mn_emit_scores(
      &model->options,
      (minnow_event){.kind = MINNOW_EVENT_BEST, .epoch = model->epochs_done - 1, .message = why},
      scores);
}

static Status keep_the_best(Training *training) {
  const Run *run = &training->model->run;
  if (!run->epochs)
    return MINNOW_OK;
  int64_t index = run->best ? run->best_epoch : run->epochs - 1;
  Scores scores = mn_history_recall(&training->engine, index), at_start = {0};
  bool start_is_best = false;
  if (training->start)
    TRY(score_start(training, &at_start, &start_is_best));
  if (start_is_best)
    scores = at_start;
  if (run->best)
    go_back(training, start_is_best ? training->start : run->best, start_is_best ? -1 : index,
            &scores);
  const minnow_score *train = &scores.sets[SCORE_TRAIN], *held = &scores.sets[SCORE_VALIDATION];
  if (!train->rows)
    return MINNOW_OK;
  warn_if_nothing_was_learnt(training, train);
  training->error = fmax(train->error, held->rows ? held->error : 0);
  return MINNOW_OK;
}

/* A model that is itself the checkpoint to resume no longer has the weights of its run's start. */
static Status remember_start(Training *training) {
  const minnow_model *model = training->model;
  const minnow_options *options = &model->options;
  bool trained = model->epochs_done ? !mn_option_given(options, OPTION_RESUME) : model->init_hash;
  if (!trained || !training->engine.stopping.patience || follows_format_1(options))
    return MINNOW_OK;
  TRY(ALLOCATE(training->start, model->net.parameter_count));
  memcpy(training->start, model->parameters, model->net.parameter_count * sizeof(float));
  return MINNOW_OK;
}

static Status run_epochs(Training *training) {
  Engine *engine = &training->engine;
  TRY(mn_engine_start(engine, mn_engine_training_workload(engine)));
  TRY(ALLOCATE(training->fetched, state_size(&engine->job)));
  mn_option_forget(&training->model->options, OPTION_RESUME); /* a later call goes on from here */
  TRY(tell_past_epochs(training));
  training->step = (size_t)training->model->run.step;
  while (!mn_run_is_over(engine->stopping, &training->model->run))
    TRY(run_epoch(training));
  return keep_the_best(training);
}

static Status train(Training *training, const minnow_data *data, const minnow_data *test) {
  minnow_model *model = training->model;
  Engine *engine = &training->engine;
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    if (minnow_option_at(id)->group == MINNOW_GROUP_SWEEP &&
        !mn_option_at_default(&model->options, id))
      return FAIL(MINNOW_BAD_USAGE, "--%s is for a sweep; unset it, or call minnow_sweep_create",
                  minnow_option_at(id)->name);
  TRY(mn_check_checkpoint(&model->options, &model->run));
  if (!model->members)
    model->format = follows_format_1(&model->options) ? 1 : 0;
  TRY(mn_engine_open(engine, model));
  TRY(mn_engine_add_set(engine, data, SET_TRAINING));
  if (test)
    TRY(mn_engine_add_set(engine, test, SET_SCORED));
  TRY(remember_start(training));
  TRY(mn_begin_run(model, engine, data));
  Status status = run_epochs(training);
  if (training->checkpoint && (!status || status == MINNOW_STOPPED))
    TRY(minnow_model_save_checkpoint(model, training->checkpoint));
  return status;
}

minnow_status minnow_train(minnow_model *model, const minnow_data *data, const minnow_data *test) {
  NEED(model);
  NEED(data);
  minnow_options *options = &model->options;
  Training training = {.model = model,
                       .checkpoint = mn_option_text(options, OPTION_CHECKPOINT),
                       .saved_at = mn_seconds(),
                       .save_every = mn_option_real(options, OPTION_CHECKPOINT_EVERY),
                       .progress.kind = MINNOW_EVENT_PROGRESS,
                       .error = NAN};
  TRY(mn_options_idle(options));
  options->in_training = true;
  Status status = train(&training, data, test);
  mn_engine_close(&training.engine);
  free(training.fetched);
  free(training.start);
  const Device *device = &training.engine.choice.device;
  if (!status && !isnan(training.error))
    mn_note_unpredicted(model, options, mn_device_id(device->backend, device->index).text, data,
                        training.error);
  options->in_training = false;
  options->resumes_format_1 &= mn_option_given(options, OPTION_RESUME);
  return status;
}
