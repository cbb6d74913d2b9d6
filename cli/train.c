/* minnow train: trains a net, prints a row for each epoch, and saves the model. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static json_t *loss_json(const minnow_score *score) {
  return score ? real_json(score->loss, SCORE_DIGITS) : NULL;
}

static void emit_epoch(const minnow_event *event) {
  const minnow_score *train = event->train, *test = event->test;
  emit(json_pack(
      "{ss sI so so* so* so* so* so* so*}", "event", "epoch", "epoch", (json_int_t)event->epoch,
      "seconds", real_json(event->seconds, TIME_DIGITS), "train_loss", loss_json(train),
      "train_error", train ? figure_json(train->error) : NULL, "train_rmse",
      train ? figure_json(train->rmse) : NULL, "test_loss", loss_json(test), "test_error",
      test ? figure_json(test->error) : NULL, "test_rmse", test ? figure_json(test->rmse) : NULL));
}

/* Adds a column's title, or its figure, to a line of the table. Both are as wide as the title. */
static char *add_cell(char *end, const char *set, const char *what, double figure, bool title) {
  int width = (int)(strlen(set) + 1 + strlen(what));
  if (title)
    return end + sprintf(end, " %s %s |", set, what);
  if (figure >= 1000 || (figure > 0 && figure < 1e-4 && strcmp(what, "Err")))
    return end + sprintf(end, " %*.*e |", width, width - 6, figure);
  return end + sprintf(end, " %*.5f |", width, figure);
}

static char *add_score(char *end, const char *set, const minnow_score *score, bool title) {
  end = add_cell(end, set, "Loss", score->loss, title);
  return isnan(score->error) ? add_cell(end, set, "RMSE", score->rmse, title)
                             : add_cell(end, set, "Err", score->error, title);
}

static void print_line(const minnow_event *event, bool title) {
  char cells[128], *end = add_score(cells, "Train", event->train, title);
  if (event->test)
    add_score(end, "Test", event->test, title);
  if (title)
    say(stdout, "| Epoch |%s", cells);
  else
    say(stdout, "| %5" PRId64 " |%s", event->epoch, cells);
}

static void print_epoch(Job *job, const minnow_event *event) {
  if (!job->table_begun)
    print_line(event, true);
  job->table_begun = true;
  print_line(event, false);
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
    .summary = "Train a net, and print its scores by epoch",
    .example = "minnow train mnist --layers \"dense(400) relu dense(10)\" -o digits.safetensors",
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_TEST | MINNOW_GROUP_NET | MINNOW_GROUP_TRAINING |
              MINNOW_GROUP_DEVICE | GROUP_MODEL_OUTPUT,
    .run = train,
};
