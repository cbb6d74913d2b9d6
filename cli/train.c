/* minnow train: trains a net, prints a row for each epoch, and saves the model. */
#include "cli.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static json_t *loss_json(const minnow_score *score) {
  return score ? real_json(score->loss, SCORE_DIGITS) : NULL;
}

static json_t *error_json(const minnow_score *score) {
  return score ? real_json(score->error, SCORE_DIGITS) : NULL;
}

static void emit_epoch(const minnow_event *event) {
  emit(json_pack("{ss sI so so* so* so* so*}", "event", "epoch", "epoch", (json_int_t)event->epoch,
                 "seconds", real_json(event->seconds, TIME_DIGITS), "train_loss",
                 loss_json(event->train), "train_error", error_json(event->train), "test_loss",
                 loss_json(event->test), "test_error", error_json(event->test)));
}

static void print_epoch(Job *job, const minnow_event *event) {
  if (!job->table_begun)
    say(stdout, "| Epoch | Train Loss | Train Err |%s",
        event->test ? " Test Loss | Test Err |" : "");
  job->table_begun = true;
  char test[128] = "";
  if (event->test)
    snprintf(test, sizeof test, event->test->loss < 1000 ? " %9.5f | %8.5f |" : " %9.3e | %8.5f |",
             event->test->loss, event->test->error);
  say(stdout,
      event->train->loss < 1000 ? "| %5" PRId64 " | %10.5f | %9.5f |%s"
                                : "| %5" PRId64 " | %10.4e | %9.5f |%s",
      event->epoch, event->train->loss, event->train->error, test);
}

static int observe_training(const minnow_event *event, void *context) {
  Job *job = context;
  if (event->kind == MINNOW_EVENT_EPOCH) {
    job->train_seconds += event->seconds;
    if (job->json)
      emit_epoch(event);
    else if (event->train)
      print_epoch(job, event);
  }
  return job_observe(event, job);
}

/* Keeps unfinished weights apart from whatever finished model the output already holds. */
static void save_interrupted(const Job *job) {
  struct stat output;
  char *path;
  if (!job->output_path || (!stat(job->output_path, &output) && !S_ISREG(output.st_mode))) {
    say(stderr, "Interrupted. With no -o FILE, nothing is saved");
  } else if (asprintf(&path, "%s.interrupted", job->output_path) < 0) {
    out_of_memory();
  } else {
    if (!reported(minnow_model_save(job->model, path)))
      say(stderr, "Interrupted. The weights so far are in %s; --init starts from them", path);
    free(path);
  }
}

static minnow_status check_not_stdout(const char *path) {
  struct stat output, results;
  if (path && !stat(path, &output) && !S_ISCHR(output.st_mode) && !fstat(STDOUT_FILENO, &results) &&
      output.st_dev == results.st_dev && output.st_ino == results.st_ino)
    return fail(MINNOW_BAD_USAGE, "-o %s is where the table goes too; choose another file", path);
  return MINNOW_OK;
}

static minnow_status train(Job *job) {
  TRY(check_not_stdout(job->output_path));
  signal(SIGPIPE, SIG_IGN); /* a reader that leaves must not cost the model */
  minnow_options_observe(job->options, observe_training, job);
  CALL(minnow_data_read(job->data_path, MINNOW_FOR_TRAINING, job->options, &job->data));
  TRY(job_check_output(job));
  CALL(minnow_model_create(job->options, job->data, &job->model));
  if (!job->output_path)
    say(stderr, "Note:   there is no -o MODEL, so the model will not be saved");

  minnow_status status = minnow_train(job->model, job->data, minnow_data_test(job->data));
  signals_defer();
  if (status == MINNOW_STOPPED)
    save_interrupted(job);
  CALL(status);
  if (job->output_path) {
    CALL(minnow_model_save(job->model, job->output_path));
    say(stderr, "Saved:  %s", job->output_path);
  }
  say(stderr, "Time:   %.3f s in training steps, %.3f s in all", job->train_seconds,
      seconds_now() - job->began);
  job_done(job);
  return MINNOW_OK;
}

const Command train_command = {
    .name = "train",
    .summary = "Train a net, and print its loss and error by epoch",
    .example = "minnow train mnist --layers \"dense(400) relu dense(10)\" -o digits.safetensors",
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_TEST | MINNOW_GROUP_NET | MINNOW_GROUP_TRAINING |
              MINNOW_GROUP_DEVICE | GROUP_MODEL_OUTPUT,
    .run = train,
};
