/* What train and sweep leave on disk: the model, or else a checkpoint. */
#include "cli.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

static minnow_status check_saves(const Job *job) {
  const char *kind = extension_of(job->output_path);
  if (!strcasecmp(kind, ".onnx") || !strcasecmp(kind, ".c"))
    return fail(MINNOW_BAD_USAGE,
                "-o %s: %s saves safetensors; choose another name, and then run minnow export "
                "MODEL -o %s",
                job->output_path, job->command->name, job->output_path);
  return check_outputs(job);
}

minnow_status prepare_training(Job *job) {
  signal(SIGPIPE, SIG_IGN); /* a reader that leaves must not cost the model */
  if (job->ranks.rank)
    return job_read_for_training(job);
  TRY(check_saves(job));
  TRY(job_read_for_training(job));
  return check_outputs(job);
}

void note_missing_output(const Job *job) {
  if (!job->output_path)
    say(stderr, "Note:   there is no -o MODEL, so the model will not be saved");
}

static void say_how_to_resume(const char *path) {
  say(stderr, "Interrupted. To go on, repeat the command with --resume %s", path);
}

static minnow_status save_checkpoint(const Job *job, const char *path) {
  return reported(job->sweep ? minnow_sweep_save_checkpoint(job->sweep, path)
                             : minnow_model_save_checkpoint(job->model, path));
}

/* Keeps unfinished work apart from whatever finished model the output already holds. */
static void save_interrupted(const Job *job) {
  struct stat output;
  char *path;
  if (!job->output_path || (!stat(job->output_path, &output) && !S_ISREG(output.st_mode))) {
    say(stderr, "Interrupted. With no -o FILE, nothing is saved");
  } else if (asprintf(&path, "%s" INTERRUPTED, job->output_path) < 0) {
    out_of_memory();
  } else {
    if (!save_checkpoint(job, path))
      say_how_to_resume(path);
    free(path);
  }
}

static minnow_status save_finished(Job *job) {
  if (job->sweep)
    CALL(minnow_sweep_model(job->sweep, &job->model));
  CALL(minnow_model_save(job->model, job->output_path));
  size_t nets = 0;
  while (minnow_model_member(job->model, nets))
    nets++;
  say(stderr, "Saved:  %s%s", job->output_path,
      nets ? label_of(", an ensemble of %zu nets", nets).text : "");
  return MINNOW_OK;
}

/* Whether a sweep has finished members that are worth having after a failure. */
static bool has_work_to_lose(const Job *job) {
  const minnow_sweep_info *info = job->sweep ? minnow_sweep_describe(job->sweep) : NULL;
  return info && info->finished > info->diverged;
}

/* `path`, or NULL if it holds an earlier run's file, which a run that diverged must not replace. */
static const char *unless_taken(const char *path) {
  struct stat file;
  if (!path || stat(path, &file) || !S_ISREG(file.st_mode) || !file.st_size)
    return path;
  say(stderr, "Note:   %s is left as it was; for this run's curves, name a new file", path);
  return NULL;
}

minnow_status save_model(Job *job, minnow_status trained) {
  const char *checkpoint = minnow_options_get(job->options, "checkpoint");
  bool lost_checkpoint = trained == MINNOW_WRITE_FAILED;
  if (trained == MINNOW_STOPPED || (lost_checkpoint && signal_received())) {
    if (checkpoint && !lost_checkpoint)
      say_how_to_resume(checkpoint);
    else
      save_interrupted(job);
    return MINNOW_STOPPED;
  }
  if (trained == MINNOW_DIVERGED) {
    job->log_path = unless_taken(job->log_path);
    job->plot_path = unless_taken(job->plot_path);
  }
  if (!job->output_path || trained == MINNOW_DIVERGED)
    return trained;
  minnow_status status = !trained || lost_checkpoint ? save_finished(job) : trained;
  if (status && (!checkpoint || lost_checkpoint) && has_work_to_lose(job))
    save_interrupted(job);
  return status ? status : trained;
}

minnow_status save_unfinished(Job *job) {
  const char *checkpoint = minnow_options_get(job->options, "checkpoint");
  bool lost = checkpoint && save_checkpoint(job, checkpoint);
  return save_model(job, lost ? MINNOW_WRITE_FAILED : MINNOW_STOPPED);
}
