/* minnow train: trains a net, prints a row for each epoch, and saves what there is to save. */
#include "commands/commands.h"
#include "files/files.h"
#include "plots/plots.h"

#include <stdlib.h>

typedef struct {
  Job *job;
  History history;
  bool table_begun;
} Run;

static void report_epoch(Run *run, const minnow_event *event) {
  run->job->train_seconds += event->seconds;
  if (run->job->json) {
    emit_epoch(event);
  } else if (event->train) {
    if (!run->table_begun)
      print_epoch(event, true);
    run->table_begun = true;
    print_epoch(event, false);
  }
}

static minnow_status write_log(FILE *stream, const void *context) {
  const History *history = &((const Run *)context)->history;
  if (history->lost)
    return out_of_memory();
  for (size_t i = 0; i <= history->count; i++) {
    put_epoch(stream, history, i ? &history->epochs[i - 1] : NULL);
    fputc('\n', stream);
  }
  return MINNOW_OK;
}

static minnow_status draw_curves(FILE *stream, const void *context) {
  const Run *run = context;
  return run->history.lost ? out_of_memory() : write_curves(stream, &run->history, run->job);
}

/* Saves the run as it was before the step that the library is still in. */
static void abandon_step(void *context) {
  const Run *run = context;
  save_unfinished(run->job);
  save_file(run->job->log_path, write_log, run);
  save_file(run->job->plot_path, draw_curves, run);
}

static int observe_training(const minnow_event *event, void *context) {
  Run *run = context;
  Job *job = run->job;
  watchdog_hold();
  if (event->kind == MINNOW_EVENT_START && !job->announced) {
    history_begin(&run->history, job, event);
    watchdog_start(abandon_step, run);
  }
  if ((event->kind == MINNOW_EVENT_EPOCH || event->kind == MINNOW_EVENT_PAST_EPOCH) &&
      (job->log_path || job->plot_path))
    history_add(&run->history, event);
  if (event->kind == MINNOW_EVENT_EPOCH)
    report_epoch(run, event);
  if (event->kind == MINNOW_EVENT_BEST) {
    job->kept_best = true;
    job->best_epoch = event->epoch;
    announce_best(event);
  }
  int stop = job_observe(event, job);
  watchdog_release(stop && event->kind != MINNOW_EVENT_NOTE);
  return stop;
}

static minnow_status train_and_save(Run *run) {
  Job *job = run->job;
  minnow_status trained = minnow_train(job->model, job->data, minnow_data_test(job->data));
  watchdog_hold();
  watchdog_release(true);
  signals_defer();
  if (!job->announced)
    return reported(trained);
  minnow_status status = save_model(job, reported(trained));
  if (trained && trained != MINNOW_DIVERGED && status != MINNOW_STOPPED && !run->history.count)
    return status;
  minnow_status log = save_file(job->log_path, write_log, run);
  minnow_status plot = save_file(job->plot_path, draw_curves, run);
  return status ? status : log ? log : plot;
}

static minnow_status train(Job *job) {
  Run run = {.job = job};
  minnow_options_observe(job->options, observe_training, &run);
  TRY(prepare_training(job));
  CALL(minnow_model_create(job->options, job->data, &job->model));
  note_missing_output(job);
  minnow_status status = train_and_save(&run);
  free(run.history.epochs);
  TRY(status);
  job_done(job);
  return MINNOW_OK;
}

const Command train_command = {
    .name = "train",
    .summary = "Train a net, and print its scores by epoch",
    .example = "minnow train sales.csv -o model",
    .more_examples =
        "  minnow train sales.csv --target price --drop id --plot curves.svg -o model\n"
        "  minnow train mnist --layers \"dense(400) relu dense\" --epochs 5 -o digits\n"
        "\nTo try many settings or seeds at once, with --grid, --range, --seeds or all of\n"
        "the --folds, see minnow sweep --help.\n",
    .takes_data = true,
    .groups = GROUP_PROFILE | MINNOW_GROUP_DATA | MINNOW_GROUP_TEST | MINNOW_GROUP_NET |
              MINNOW_GROUP_TRAINING | MINNOW_GROUP_CHECKPOINT | MINNOW_GROUP_DEVICE |
              GROUP_TRAINING_OUTPUT,
    .without = (const char *const[]){"keep", NULL},
    .run = train,
};
