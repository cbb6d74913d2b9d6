/* The epochs of a training run: steps, a check that the net is still finite, scores, a report. */
#include "train/engine.h"

#include "base/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Engine engine;
  minnow_model *model;
  float *fetched; /* the device's parameters, until they are known to be sound */
  uint64_t epochs, eval_every;
  size_t steps; /* in an epoch */
  minnow_event progress;
} Training;

static Status diverged(const Training *training, const char *what) {
  const minnow_model *model = training->model;
  bool unscaled = !model->scaling.mean && model->scaling.divisor == 1;
  return FAIL(MINNOW_DIVERGED,
              "training diverged in epoch %" PRId64 ": the %s stopped being finite; try a learning "
              "rate far below --lr %s%s",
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
    TRY(engine->choice.device.backend->run(engine->population,
                                           (uint64_t)training->model->epochs_done, first, count));
    *seconds += mn_seconds() - start;
    training->progress.fraction += (double)count / (double)(training->steps * training->epochs);
  }
  return MINNOW_OK;
}

static Status fetch(Training *training) {
  Engine *engine = &training->engine;
  size_t count = engine->walk.parameter_count;
  TRY(engine->choice.device.backend->get_parameters(engine->population, 0, 1, training->fetched));
  return mn_first_not_finite(training->fetched, count) < count ? diverged(training, "weights")
                                                               : MINNOW_OK;
}

static void keep_fetched(Training *training) {
  float *former = training->model->parameters;
  training->model->parameters = training->fetched;
  training->fetched = former;
}

static Status score_sets(Training *training, minnow_score scores[MAX_SETS]) {
  for (size_t set = 0; set < training->engine.set_count; set++)
    TRY(mn_engine_score(&training->engine, set, &training->progress, 0, &scores[set], NULL));
  return isfinite(scores[0].loss) ? MINNOW_OK : diverged(training, "loss");
}

/* Compares the net with the guess that ignores the inputs. A rate that is far too high often kills
 * the units instead of overflowing them. */
static Status warn_if_nothing_was_learnt(const Training *training, const minnow_score *score) {
  const minnow_options *options = &training->model->options;
  const Dataset *data = training->engine.job.training;
  size_t *counts, classes = training->engine.walk.outputs;
  TRY(ALLOCATE(counts, classes));
  for (size_t row = 0; row < data->rows; row++)
    counts[data->labels[row]]++;
  double loss = 0, error = 1;
  for (size_t c = 0; c < classes; c++) {
    double share = (double)counts[c] / (double)data->rows;
    loss -= counts[c] ? share * log(share) : 0;
    error = fmin(error, 1 - share);
  }
  free(counts);
  if (score->loss < 0.99 * loss || score->error <= 0.95 * error)
    return MINNOW_OK;
  if (training->engine.walk.values > 2 && mn_option_is(options, OPTION_INIT, "zeros"))
    mn_note(options, "the net is no better than a guess: hidden layers cannot learn from --init "
                     "zeros");
  else
    mn_note(options, "the net is no better than a guess: --lr %s may be far too high or too low",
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

static Status train(Training *training, const minnow_data *data, const minnow_data *test) {
  const minnow_options *options = &training->model->options;
  Engine *engine = &training->engine;
  TRY(mn_engine_open(engine, training->model));
  size_t batch = mn_option_count(options, OPTION_BATCH);
  engine->job.training = &engine->sets[0];
  engine->job.batch = batch ? min_size(batch, data->rows) : data->rows;
  engine->job.shuffle = !mn_option_flag(options, OPTION_NO_SHUFFLE);
  engine->member.seed = mn_option_count(options, OPTION_SEED);
  engine->member.rate = (float)mn_option_real(options, OPTION_LR);
  engine->member.training = data->rows;
  TRY(mn_engine_add_set(engine, data, true));
  if (test)
    TRY(mn_engine_add_set(engine, test, true));

  training->epochs = mn_option_count(options, OPTION_EPOCHS);
  training->eval_every = mn_option_count(options, OPTION_EVAL_EVERY);
  training->steps = divide_up(data->rows, engine->job.batch);
  /* The device shapes the result, so what is only reported must not sway its choice. */
  Workload workload = {.steps = (double)(training->epochs * training->steps),
                       .evaluated_rows = (double)(training->epochs * data->rows)};
  TRY(mn_engine_start(engine, workload));
  TRY(ALLOCATE(training->fetched, engine->walk.parameter_count));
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
  free(training.fetched);
  return status;
}
