/* What train and sweep leave on disk: the model, or else a checkpoint. */
#include "files/files.h"

#include <signal.h>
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

static minnow_status write_checkpoint(const Job *job, const char *path) {
  return job->sweep ? minnow_sweep_save_checkpoint(job->sweep, path)
                    : minnow_model_save_checkpoint(job->model, path);
}

static minnow_status write_model(const Job *job, const char *path) {
  return minnow_model_save(job->model, path);
}

/* Keeps unfinished work apart from whatever the outputs already hold. */
static void save_interrupted(const Job *job) {
  const char *output = job->output_path && !is_stream(job->output_path)
                           ? job->output_path
                           : minnow_options_get(job->options, "checkpoint");
  FallbackSave fallback = {.job = job,
                           .save = write_checkpoint,
                           .suffix = ".interrupted",
                           .own = minnow_options_get(job->options, "resume")};
  if (!output)
    say(stderr, "Interrupted. With no -o FILE, nothing is saved");
  else if (save_anywhere(output, &fallback))
    say_how_to_resume(fallback.path);
  else
    fail(MINNOW_WRITE_FAILED, "no folder could take the checkpoint: %s", minnow_error());
}

/* Takes the status of the save that failed, whose message is the library's last, and returns it. */
static minnow_status save_elsewhere(const Job *job, minnow_status status, bool *kept) {
  Label cause = label_of("%s", minnow_error());
  FallbackSave fallback = {.job = job, .save = write_model, .suffix = ".rescued"};
  if (!save_anywhere(job->output_path, &fallback))
    return fail(status, "%s; no other folder could take the model either", cause.text);
  *kept = true;
  return fail(status, "%s; the model is saved as %s instead", cause.text, fallback.path);
}

/* Sets *kept to true once the model is on disk, under whatever name. */
static minnow_status save_finished(Job *job, bool *kept) {
  if (job->sweep)
    CALL(minnow_sweep_model(job->sweep, &job->model));
  /* Another file may have taken the name since the run began. */
  minnow_status status = minnow_output_check(job->output_path, MINNOW_OUTPUT_MODEL, job->options);
  if (status || (status = write_model(job, job->output_path)))
    return save_elsewhere(job, status, kept);
  *kept = true;
  size_t nets = 0;
  while (minnow_model_member(job->model, nets))
    nets++;
  say(stderr, "Saved:  %s%s", job->output_path,
      nets ? label_of(", an ensemble of %zu nets", nets).text : "");
  return MINNOW_OK;
}

/* Whether a failure has left a finished net, or finished members, that are worth having. */
static bool has_work_to_lose(const Job *job, bool finished) {
  const minnow_sweep_info *info = job->sweep ? minnow_sweep_describe(job->sweep) : NULL;
  return info ? info->finished > info->diverged : finished;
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
    return trained;
  }
  bool finished = !trained || lost_checkpoint, kept = checkpoint && !lost_checkpoint;
  minnow_status status = finished && job->output_path ? save_finished(job, &kept) : trained;
  if (!kept && (checkpoint || job->output_path) && has_work_to_lose(job, finished))
    save_interrupted(job);
  return status ? status : trained;
}

minnow_status save_unfinished(Job *job) {
  const char *checkpoint = minnow_options_get(job->options, "checkpoint");
  bool lost = checkpoint && reported(write_checkpoint(job, checkpoint));
  return save_model(job, lost ? MINNOW_WRITE_FAILED : MINNOW_STOPPED);
}
