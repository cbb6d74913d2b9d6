/* minnow train: trains a net, prints a row for each epoch, and saves what there is to save. */
#include "epochs.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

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

static void say_how_to_resume(const char *path) {
  say(stderr, "Interrupted. To go on, repeat the command with --resume %s", path);
}

/* Keeps unfinished work apart from whatever finished model the output already holds. */
static void save_interrupted(const Job *job) {
  struct stat output;
  char *path;
  if (!job->output_path || (!stat(job->output_path, &output) && !S_ISREG(output.st_mode))) {
    say(stderr, "Interrupted. With no -o FILE, nothing is saved");
  } else if (asprintf(&path, "%s.interrupted", job->output_path) < 0) {
    out_of_memory();
  } else {
    if (!reported(minnow_model_save_checkpoint(job->model, path)))
      say_how_to_resume(path);
    free(path);
  }
}

/* Takes the status of minnow_train, and returns that of the run so far. */
static minnow_status save_model(const Job *job, minnow_status trained) {
  const char *checkpoint = minnow_options_get(job->options, "checkpoint");
  bool lost_checkpoint = trained == MINNOW_WRITE_FAILED;
  if (trained == MINNOW_STOPPED || (lost_checkpoint && signal_received())) {
    if (checkpoint && !lost_checkpoint)
      say_how_to_resume(checkpoint);
    else
      save_interrupted(job);
    return MINNOW_STOPPED;
  }
  if ((!trained || lost_checkpoint) && job->output_path) {
    CALL(minnow_model_save(job->model, job->output_path));
    say(stderr, "Saved:  %s", job->output_path);
  }
  return trained;
}

static minnow_status save_curves(const Run *run, const char *path, bool plot) {
  if (!path)
    return MINNOW_OK;
  if (run->history.lost)
    return fail(MINNOW_NO_MEMORY, "cannot write %s: out of memory", path);
  Sink sink = {0};
  minnow_status status = sink_open(&sink, path);
  if (!status && plot)
    status = write_plot(sink.stream, &run->history, run->job);
  else if (!status)
    write_log(sink.stream, &run->history);
  TRY(sink_close(&sink, status));
  say(stderr, "Saved:  %s", path);
  return MINNOW_OK;
}

/* Saves the run as it was before the step that the library is still in. */
static void abandon_step(void *context) {
  const Run *run = context;
  const Job *job = run->job;
  const char *checkpoint = minnow_options_get(job->options, "checkpoint");
  bool lost = checkpoint && reported(minnow_model_save_checkpoint(job->model, checkpoint));
  save_model(job, lost ? MINNOW_WRITE_FAILED : MINNOW_STOPPED);
  save_curves(run, job->log_path, false);
  save_curves(run, job->plot_path, true);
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

static minnow_status prepare(Job *job) {
  const char *kind = extension_of(job->plot_path);
  if (*kind && strcasecmp(kind, ".svg"))
    return fail(MINNOW_BAD_USAGE, "--plot %s: the picture is SVG; name a .svg file",
                job->plot_path);
  TRY(check_outputs(job));
  TRY(job_read_for_training(job));
  TRY(check_outputs(job));
  CALL(minnow_model_create(job->options, job->data, &job->model));
  if (!job->output_path)
    say(stderr, "Note:   there is no -o MODEL, so the model will not be saved");
  return MINNOW_OK;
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
  minnow_status log = save_curves(run, job->log_path, false);
  minnow_status plot = save_curves(run, job->plot_path, true);
  return status ? status : log ? log : plot;
}

static minnow_status train(Job *job) {
  Run run = {.job = job};
  signal(SIGPIPE, SIG_IGN); /* a reader that leaves must not cost the model */
  minnow_options_observe(job->options, observe_training, &run);
  TRY(prepare(job));
  minnow_status status = train_and_save(&run);
  free(run.history.epochs);
  TRY(status);
  say(stderr, "Time:   %.3f s in training steps, %.3f s in all", job->train_seconds,
      seconds_now() - job->began);
  job_done(job);
  return MINNOW_OK;
}

const Command train_command = {
    .name = "train",
    .summary = "Train a net, and print its scores by epoch",
    .example = "minnow train sales.csv -o model",
    .more_examples =
        "  minnow train sales.csv --target price --drop id --plot curves.svg -o model\n"
        "  minnow train mnist --layers \"dense(400) relu dense\" --epochs 5 -o digits\n",
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_TEST | MINNOW_GROUP_NET | MINNOW_GROUP_TRAINING |
              MINNOW_GROUP_CHECKPOINT | MINNOW_GROUP_DEVICE | GROUP_TRAINING_OUTPUT,
    .without = (const char *const[]){"keep", NULL},
    .run = train,
};
