/* The epochs of a training run: steps, a check that the net is still finite, scores, a report. */
#include "base/host.h"
#include "train/guess.h"
#include "train/score.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define SEE_CHECK                                                                                  \
  "; minnow check looks for the cause, given the same data and options but for -o, --test and "    \
  "--eval-every"

typedef struct {
  Engine engine;
  minnow_model *model;
  Moments fetched; /* the device's state, until it is known to be sound */
  uint64_t epochs, eval_every;
  size_t steps; /* in an epoch */
  minnow_event progress;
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

static Status take_steps(Training *training, double *seconds) {
  Engine *engine = &training->engine;
  size_t stride = mn_engine_stride(engine->choice.plan.step_seconds);
  for (size_t first = 0; first < training->steps; first += stride) {
    size_t count = min_size(stride, training->steps - first);
    TRY(mn_emit(&training->model->options, &training->progress));
    double start = mn_seconds();
    TRY(backend_of(engine)->run(engine->population, (uint64_t)training->model->epochs_done, first,
                                count));
    *seconds += mn_seconds() - start;
    training->fetched.steps += count;
    training->progress.fraction += (double)count / (double)(training->steps * training->epochs);
  }
  return MINNOW_OK;
}

static Status fetch(Training *training) {
  Engine *engine = &training->engine;
  float **state = &training->fetched.state;
  size_t size = state_size(&engine->job);
  if (!*state)
    TRY(ALLOCATE(*state, size));
  TRY(backend_of(engine)->get_state(engine->population, 0, 1, *state));
  size_t bad = mn_first_not_finite(*state, size);
  if (bad < size)
    return diverged(training, bad < engine->walk.parameter_count ? "weights" : "gradients");
  return MINNOW_OK;
}

static void keep_fetched(Training *training) {
  minnow_model *model = training->model;
  float *former = model->moments.state;
  mn_walk_restore(&training->engine.walk, training->fetched.state, model->parameters);
  model->moments = training->fetched;
  training->fetched.state = former;
}

static Status score_sets(Training *training, minnow_score scores[MAX_SETS]) {
  for (size_t set = 0; set < training->engine.set_count; set++)
    TRY(mn_engine_score(&training->engine, set, &training->progress, 0, &scores[set],
                        (Details){0}));
  return isfinite(scores[0].loss) ? MINNOW_OK : diverged(training, "loss");
}

static bool has_hidden_layer(const Net *net) {
  return net->tensor_count > (net->bias ? 2U : 1U);
}

/* A rate that is far too high often kills the units instead of overflowing them. */
static Status warn_if_nothing_was_learnt(const Training *training, const minnow_score *score) {
  const minnow_options *options = &training->model->options;
  bool better;
  TRY(mn_beats_a_guess(&training->engine, score, &better));
  if (better)
    return MINNOW_OK;
  if (has_hidden_layer(&training->model->net) && mn_option_is(options, OPTION_INIT, "zeros"))
    mn_note(options, "the net is no better than a guess: hidden layers cannot learn from --init "
                     "zeros" SEE_CHECK);
  else
    mn_note(options,
            "the net is no better than a guess: it may need more --epochs, or --lr %s may be far "
            "too high or too low" SEE_CHECK,
            mn_option_text(options, OPTION_LR));
  return MINNOW_OK;
}

static Status run_epoch(Training *training, uint64_t number) {
  minnow_model *model = training->model;
  bool last = number == training->epochs;
  bool scored = last || (training->eval_every && number % training->eval_every == 0);
  minnow_score scores[MAX_SETS] = {{0}};
  minnow_event report = {.kind = MINNOW_EVENT_EPOCH,
                         .epoch = model->epochs_done,
                         .train = scored ? &scores[0] : NULL,
                         .test = scored && training->engine.set_count > 1 ? &scores[1] : NULL};
  training->progress.epoch = model->epochs_done;

  Status status = take_steps(training, &report.seconds);
  if (status && status != MINNOW_STOPPED)
    return status;
  TRY(fetch(training));
  if (!status && scored)
    status = score_sets(training, scores);
  if (!status || status == MINNOW_STOPPED)
    keep_fetched(training);
  TRY(status);
  model->epochs_done++;
  TRY(mn_emit(&model->options, &report));
  return last ? warn_if_nothing_was_learnt(training, &scores[0]) : MINNOW_OK;
}

/* Takes up the moments that the last call left, if the optimiser is the same. */
static void resume(Training *training) {
  Engine *engine = &training->engine;
  Moments *kept = &training->model->moments, *next = &training->fetched;
  next->rule = engine->job.rule;
  next->decoupled = mn_option_is(engine->options, OPTION_OPTIMIZER, "adamw");
  if (kept->rule != next->rule || kept->decoupled != next->decoupled) {
    free(kept->state);
    *kept = (Moments){0};
  }
  engine->resumed = kept->state;
  engine->member.optimizer.steps_before = next->steps = kept->steps;
  engine->member.optimizer.first_epoch = (Key)training->model->epochs_done;
}

static Status train(Training *training, const minnow_data *data, const minnow_data *test) {
  const minnow_options *options = &training->model->options;
  Engine *engine = &training->engine;
  TRY(mn_engine_open(engine, training->model));
  TRY(mn_engine_add_set(engine, data, SET_TRAINING));
  if (test)
    TRY(mn_engine_add_set(engine, test, SET_SCORED));
  resume(training);

  training->epochs = mn_option_count(options, OPTION_EPOCHS);
  training->eval_every = mn_option_count(options, OPTION_EVAL_EVERY);
  training->steps = divide_up(data->rows, engine->job.batch);
  TRY(mn_engine_start(engine, mn_engine_training_workload(engine)));
  for (uint64_t number = 1; number <= training->epochs; number++)
    TRY(run_epoch(training, number));
  return MINNOW_OK;
}

minnow_status minnow_train(minnow_model *model, const minnow_data *data, const minnow_data *test) {
  Training training = {.model = model, .progress.kind = MINNOW_EVENT_PROGRESS};
  TRY(mn_options_idle(&model->options));
  model->options.in_training = true;
  Status status = train(&training, data, test);
  model->options.in_training = false;
  mn_engine_close(&training.engine);
  free(training.fetched.state);
  return status;
}
