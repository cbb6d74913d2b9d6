/* minnow_train, as a policy over the runner's epoch loop: after each epoch it checks that the net
 * is finite, scores it, commits the epoch to the model's run and reports it. */
#include "train/train.h"
#include "base/host.h"
#include "model/augment.h"
#include "predict/predict.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define SEE_CHECK "; minnow check looks for the cause, given the same data and training options"

/* The model and its run always describe one moment, which is finite and can be saved. The runner
 * goes ahead of them, until its state is committed. */
typedef struct {
  Problem problem;
  Runner runner;
  minnow_model *model;
  const minnow_data *test; /* or NULL */
  float *start;   /* the weights that it began with, if they are trained and may be the best */
  float *average; /* as last fetched, if the run averages */
  size_t history_room;
  const char *checkpoint;                 /* or NULL */
  double saved_at, save_every, commit_at; /* seconds */
  Scores scores;                          /* of the current epoch */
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

/* Fetches the device's state, and fails unless it is finite. */
static Status fetch(Training *training) {
  size_t size = state_size(&training->problem.job);
  TRY(mn_runner_fetch_all(&training->runner, training->average));
  size_t bad = mn_first_not_finite(training->runner.state, size);
  if (bad < size)
    return diverged(training, bad < training->model->net.parameter_count ? "weights" : "gradients");
  return MINNOW_OK;
}

/* Makes the fetched state the model's, as of that step of its epoch. The run's lock is held. */
static void commit_state(Training *training, size_t step) {
  minnow_model *model = training->model;
  Run *run = &model->run;
  size_t count = model->net.parameter_count;
  for (size_t at = 0; at < state_size(&training->problem.job); at += count)
    mn_graph_restore(&training->problem.graph, training->runner.state + at, run->state + at);
  if (run->averages)
    mn_graph_restore(&training->problem.graph, training->average, run->average);
  memcpy(model->parameters, run->averages ? run->average : run->state, count * sizeof *run->state);
  run->steps += (int64_t)step - run->step;
  run->step = (int64_t)step;
}

/* Commits the steps of an epoch that is unfinished, or whose scores are. */
static Status commit_steps(Training *training) {
  const Runner *runner = &training->runner;
  minnow_model *model = training->model;
  TRY(fetch(training));
  pthread_mutex_lock(&model->run_lock);
  commit_state(training,
               runner->epoch > (size_t)model->epochs_done ? runner->epoch_steps : runner->step);
  pthread_mutex_unlock(&model->run_lock);
  return MINNOW_OK;
}

/* In a long epoch, commits about once a second, for whoever may have to save the model during a
 * step; and saves a checkpoint when one is due. A disk that is full for a while does not end the
 * run. */
static Status commit_if_due(Training *training) {
  double now = mn_seconds();
  bool save = training->checkpoint && now - training->saved_at >= training->save_every;
  if (!save && now < training->commit_at)
    return MINNOW_OK;
  TRY(commit_steps(training));
  training->commit_at = now + fmax(1, 50 * (mn_seconds() - now));
  if (!save)
    return MINNOW_OK;
  training->saved_at = now;
  if (minnow_model_save_checkpoint(training->model, training->checkpoint))
    mn_note(&training->model->options, "training goes on without a new checkpoint: %s",
            minnow_error());
  return MINNOW_OK;
}

static Status before_steps(void *context) {
  Training *training = context;
  Runner *runner = &training->runner;
  const minnow_model *model = training->model;
  double done = (double)runner->step / (double)runner->epoch_steps;
  runner->progress.epoch = model->epochs_done;
  runner->progress.fraction = mn_option_given(&model->options, OPTION_EPOCHS)
                                  ? ((double)model->run.stop_state.epochs + done) /
                                        (double)training->problem.member.stopping.epochs
                                  : done;
  TRY(commit_if_due(training));
  return mn_runner_poll(runner);
}

/* Whether "eval-every" asks for the scores of the run's epoch `index`, if it is not the last. */
static bool is_reported(const Training *training, int64_t index) {
  uint64_t every = mn_option_count(&training->model->options, OPTION_EVAL_EVERY);
  return every && (uint64_t)(index + 1) % every == 0;
}

/* Scores a part of the training set, which is set 0, or of the test set if there is one. */
static Status score(Training *training, size_t set, RowPart part, minnow_score *result) {
  if (set >= training->problem.set_count)
    return MINNOW_OK;
  return mn_problem_score(&training->problem, &training->runner, set, part, NULL, result);
}

/* Scores the training rows and then any held-out ones, which leaves the watched rows' sums in the
 * runner. */
static Status score_training_set(Training *training, Scores *scores) {
  size_t held_out = training->problem.member.held_out;
  TRY(score(training, 0, ROWS_TRAINING, &scores->sets[SCORE_TRAIN]));
  return held_out ? score(training, 0, ROWS_HELD_OUT, &scores->sets[SCORE_VALIDATION]) : MINNOW_OK;
}

/* Takes the scores that early stopping or the report needs, and fails unless all is finite. */
static Status score_epoch(void *context) {
  Training *training = context;
  EarlyStopping stopping = training->problem.member.stopping;
  int64_t index = training->model->run.stop_state.epochs;
  TRY(fetch(training));
  training->scores = (Scores){0};
  if (stopping.patience || is_reported(training, index) || index + 1 == stopping.epochs)
    TRY(score_training_set(training, &training->scores));
  if (!(training->scores.sets[SCORE_TRAIN].loss <= FLT_MAX))
    return diverged(training, "loss");
  if (stopping.patience && !(steering_loss(*training->runner.sums) <= FLT_MAX))
    return FAIL(MINNOW_BAD_DATA,
                "the loss of the held-out rows is not finite, though that of the training rows is: "
                "one of them holds a number far larger than any that is trained on; correct it, or "
                "leave its row out");
  return MINNOW_OK;
}

/* Adds the finished epoch to the run, whose lock is held. */
static Status commit_epoch(Training *training) {
  minnow_model *model = training->model;
  Run *run = &model->run;
  size_t count = model->net.parameter_count;
  bool best = is_best_epoch(training->problem.member.stopping, *training->runner.stop_states);
  TRY(mn_history_record(run, &training->history_room, &training->scores));
  if (best && !run->best)
    TRY(ALLOCATE(run->best, count));
  commit_state(training, training->runner.epoch_steps);
  if (best)
    memcpy(run->best, model->parameters, count * sizeof *run->best);
  run->stop_state = *training->runner.stop_states;
  run->step = 0;
  model->epochs_done++;
  return MINNOW_OK;
}

static Status after_epoch(void *context) {
  Training *training = context;
  minnow_model *model = training->model;
  bool reported = is_reported(training, model->run.stop_state.epochs) ||
                  should_stop(training->problem.member.stopping, *training->runner.stop_states);
  if (reported && training->test && mn_takes_views(model)) {
    TRY(commit_steps(training));
    TRY(mn_score_views(&training->problem, &training->runner, training->test,
                       &training->scores.sets[SCORE_TEST]));
  } else if (reported)
    TRY(score(training, 1, ROWS_ALL, &training->scores.sets[SCORE_TEST]));
  pthread_mutex_lock(&model->run_lock);
  Status status = commit_epoch(training);
  pthread_mutex_unlock(&model->run_lock);
  TRY(status);
  const Scores shown = reported ? training->scores : (Scores){0};
  TRY(mn_emit(&model->options, &(minnow_event){.kind = MINNOW_EVENT_EPOCH,
                                               .epoch = model->epochs_done - 1,
                                               .seconds = training->runner.busy_seconds,
                                               SCORE_FIELDS(&shown)}));
  training->runner.busy_seconds = 0;
  training->commit_at = mn_seconds() + 1;
  return MINNOW_OK;
}

static Status tell_past_epochs(const Training *training) {
  const Run *run = &training->model->run;
  bool over = should_stop(training->problem.member.stopping, run->stop_state);
  for (int64_t index = 0; index < run->stop_state.epochs; index++) {
    bool reported = is_reported(training, index) || (over && index + 1 == run->stop_state.epochs);
    Scores scores = reported ? mn_history_recall(&training->problem, index) : (Scores){0};
    TRY(mn_emit(&training->model->options, &(minnow_event){.kind = MINNOW_EVENT_PAST_EPOCH,
                                                           .epoch = run->first_epoch + index,
                                                           SCORE_FIELDS(&scores)}));
  }
  return MINNOW_OK;
}

/* Warns if the net is no better than the baseline. A learning rate that is far too high often kills
 * the units instead of overflowing them. */
static void warn_if_nothing_was_learnt(const Training *training, const minnow_score *result) {
  const minnow_options *options = &training->model->options;
  bool better;
  if (mn_beats_baseline(&training->problem, training->problem.job.training, result, &better) ||
      better)
    return; /* a failure to give advice does not fail the run */
  if (has_hidden_layer(&training->model->net) && mn_option_is(options, OPTION_INIT, "zeros")) {
    mn_note(options, "the net is no better than a guess: hidden layers cannot learn from --init "
                     "zeros" SEE_CHECK);
    return;
  }
  char message[MESSAGE_SIZE];
  snprintf(message, sizeof message,
           "the net is no better than a guess: %s, or --lr %s may be far too high or too "
           "low" SEE_CHECK,
           training->problem.member.stopping.patience ? "the inputs may say little about the target"
                                                      : "it may need more --epochs",
           mn_option_text(options, OPTION_LR));
  mn_emit(options, &(minnow_event){.kind = MINNOW_EVENT_NOTE,
                                   .message = message,
                                   .topic = "no-better-than-a-guess"});
}

/* If no epoch did better than the weights that the run began with, sets *index to -1 and *scores to
 * theirs. */
static Status consider_start(Training *training, int64_t *index, Scores *scores) {
  Scores at_start = {0};
  TRY(mn_runner_set_parameters(&training->runner, 0, training->start));
  TRY(score_training_set(training, &at_start));
  if (!(steering_loss(*training->runner.sums) <= training->model->run.stop_state.best_loss))
    return MINNOW_OK;
  *index = -1;
  *scores = at_start;
  return score(training, 1, ROWS_ALL, &scores->sets[SCORE_TEST]);
}

/* Gives the model the weights of the run's epoch `index`, or -1 for its start, and says why. */
static Status go_back(Training *training, int64_t index, Scores scores) {
  minnow_model *model = training->model;
  const Problem *problem = &training->problem;
  const Run *run = &model->run;
  int waited = run->stop_state.patience_used;
  char why[160];
  char all_but[96]; /* the patience ran from the last clear gain, and not from the best epoch */
  snprintf(all_but, sizeof all_but, "was lowest there, but had no clear gain after epoch %" PRId64,
           run->first_epoch + run->stop_state.epochs - 1 - waited);
  snprintf(why, sizeof why, "the %s%s loss %s", problem->job.training->weights ? "weighted " : "",
           problem->member.held_out ? "validation" : "training",
           index < 0                                    ? "was lowest before the first step"
           : waited < problem->member.stopping.patience ? "was lowest there when the epochs ran out"
           : run->stop_state.epochs - index > waited    ? "stopped falling"
                                                        : all_but);
  const float *weights = training->start && index < 0 ? training->start : run->best;
  memcpy(model->parameters, weights, model->net.parameter_count * sizeof *weights);
  model->epochs_done = run->first_epoch + index + 1;
  if (outputs_per_target(model) > 1 || model->never_negative) {
    TRY(mn_score_finally(problem, &training->runner, &scores));
  } else if (training->test && !scores.sets[SCORE_TEST].rows) { /* "eval-every" skipped it */
    training->runner.options = NULL; /* the run is complete, so it has no progress to report */
    TRY(mn_runner_set_parameters(&training->runner, 0, model->parameters));
    TRY(score(training, 1, ROWS_ALL, &scores.sets[SCORE_TEST]));
  }
  if (training->test && mn_takes_views(model))
    TRY(mn_score_views(problem, &training->runner, training->test, &scores.sets[SCORE_TEST]));
  /* The run is complete by now, so a request to stop has nothing left to stop. */
  mn_emit(&model->options, &(minnow_event){.kind = MINNOW_EVENT_BEST,
                                           .epoch = model->epochs_done - 1,
                                           .message = why,
                                           SCORE_FIELDS(&scores)});
  return MINNOW_OK;
}

static Status keep_the_best(Training *training) {
  const Run *run = &training->model->run;
  if (!run->stop_state.epochs)
    return MINNOW_OK;
  int64_t index = run->best ? run->stop_state.best_epoch : run->stop_state.epochs - 1;
  Scores scores = mn_history_recall(&training->problem, index);
  if (training->start)
    TRY(consider_start(training, &index, &scores));
  if (run->best)
    TRY(go_back(training, index, scores));
  const minnow_score *train = &scores.sets[SCORE_TRAIN], *held = &scores.sets[SCORE_VALIDATION];
  if (!train->rows)
    return MINNOW_OK;
  warn_if_nothing_was_learnt(training, train);
  training->error = fmax(train->error, held->rows ? held->error : 0);
  return MINNOW_OK;
}

/* Copies trained starting weights, which early stopping may go back to. A model that is itself the
 * checkpoint to resume no longer has those of its run's start. */
static Status remember_start(Training *training) {
  const minnow_model *model = training->model;
  const minnow_options *options = &model->options;
  bool trained = model->epochs_done ? !mn_option_given(options, OPTION_RESUME) : model->init_hash;
  if (!trained || !training->problem.member.stopping.patience || follows_format_1(options))
    return MINNOW_OK;
  TRY(ALLOCATE(training->start, model->net.parameter_count));
  memcpy(training->start, model->parameters, model->net.parameter_count * sizeof(float));
  return MINNOW_OK;
}

static Status run_epochs(Training *training) {
  Runner *runner = &training->runner;
  minnow_model *model = training->model;
  TRY(ALLOCATE(training->average, model->run.averages * model->net.parameter_count));
  TRY(mn_problem_start(&training->problem, mn_problem_training_workload(&training->problem),
                       &model->run, runner));
  mn_option_forget(&model->options, OPTION_RESUME); /* a later call goes on from here */
  TRY(tell_past_epochs(training));
  runner->progress.epoch = model->epochs_done;
  runner->epoch = (size_t)model->epochs_done;
  runner->step = (size_t)model->run.step;
  *runner->stop_states = model->run.stop_state;
  training->commit_at = mn_seconds() + 1;
  Status status = mn_runner_train(runner, &(EpochPolicy){.context = training,
                                                         .before_steps = before_steps,
                                                         .score_epoch = score_epoch,
                                                         .period = 1,
                                                         .after_epochs = after_epoch});
  if (status != MINNOW_STOPPED)
    return status ? status : keep_the_best(training);
  TRY(commit_steps(training));
  return MINNOW_STOPPED;
}

/* Checks the options and the data, and begins or resumes the model's run. */
static Status begin(Training *training, const minnow_data *data) {
  minnow_model *model = training->model;
  Problem *problem = &training->problem;
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    if (minnow_option_at(id)->group == MINNOW_GROUP_SWEEP &&
        !mn_option_at_default(&model->options, id))
      return FAIL(MINNOW_BAD_USAGE, "--%s is for a sweep; unset it, or call minnow_sweep_create",
                  minnow_option_at(id)->name);
  TRY(mn_check_checkpoint(&model->options, &model->run));
  if (!model->members) {
    TRY(mn_augment_of(model, &problem->graph.augment));
    TRY(mn_list_views(model, (ImageView[MOST_VIEWS]){0}, &(size_t){0}));
  }
  TRY(mn_problem_open(problem, model));
  TRY(mn_problem_add_set(problem, data, SET_TRAINING));
  if (training->test)
    TRY(mn_problem_add_set(problem, training->test, SET_SCORED));
  TRY(remember_start(training));
  return mn_begin_run(model, problem, data);
}

/* A call that is refused leaves the model to predict, and to be saved, as it was. */
static Status train(Training *training, const minnow_data *data) {
  minnow_model *model = training->model;
  const int format = model->format;
  model->format = follows_format_1(&model->options) ? 1 : 0;
  Status status = begin(training, data);
  if (status) {
    model->format = format;
    return status;
  }
  mn_lift_floors(model, training->problem.sets->targets, training->problem.target_origins, data);
  status = run_epochs(training);
  if (training->checkpoint && (!status || status == MINNOW_STOPPED))
    TRY(minnow_model_save_checkpoint(model, training->checkpoint));
  return status;
}

minnow_status minnow_train(minnow_model *model, const minnow_data *data, const minnow_data *test) {
  NEED(model);
  NEED(data);
  minnow_options *options = &model->options;
  Training training = {.model = model,
                       .test = test,
                       .checkpoint = mn_option_text(options, OPTION_CHECKPOINT),
                       .saved_at = mn_seconds(),
                       .save_every = mn_option_real(options, OPTION_CHECKPOINT_EVERY),
                       .error = NAN};
  TRY(mn_options_idle(options));
  options->in_training = true;
  Status status = train(&training, data);
  mn_runner_close(&training.runner);
  mn_problem_close(&training.problem);
  free(training.start);
  free(training.average);
  const Device *device = &training.runner.device;
  if (!status && !isnan(training.error))
    mn_note_unpredicted(model, options, mn_device_id(device->backend, device->index).text, data,
                        training.error);
  options->in_training = false;
  options->resumes_format_1 &= mn_option_given(options, OPTION_RESUME);
  return status;
}
