/* Watches a job as it runs, and ends it. */
#include "job/job.h"

#include <inttypes.h>

/* Shows a note only the first time, since each part of a long file may raise it. */
static void note_once(Job *job, const char *message) {
  if (!json_object_get(job->notes, message))
    say(stderr, "Note:   %s", message);
  json_object_set_new_nocheck(job->notes, message, json_true());
}

/* predict gives the first part's unseen categories at once, and their total at its end. */
static void note(Job *job, const minnow_event *event) {
  if (is_command(job, "predict") && event->topic && !strcmp(event->topic, "unseen-categories")) {
    job->unseen += event->count;
    if (job->unseen_said)
      return;
    job->unseen_said = event->count;
  }
  note_once(job, event->message);
}

static void show_progress(const Job *job, const minnow_event *event) {
  char title[64];
  const minnow_sweep_info *sweep = job->sweep ? minnow_sweep_describe(job->sweep) : NULL;
  double rows = (double)job->rows_done + (double)job->chunk_rows * event->fraction;
  if (is_command(job, "train"))
    snprintf(title, sizeof title, "epoch %" PRId64, event->epoch);
  else if (sweep)
    snprintf(title, sizeof title, "%zu of %zu members", sweep->finished, sweep->members);
  else if (job->rows)
    snprintf(title, sizeof title, "%s", job->command->name);
  else
    snprintf(title, sizeof title, "row %.0f", rows);
  progress_draw(title, !job->rows        ? NO_FRACTION
                       : job->chunk_rows ? rows / (double)job->rows
                                         : event->fraction);
}

int job_observe(const minnow_event *event, void *context) {
  Job *job = context;
  if (job->ranks.rank) {
    if (event->kind == MINNOW_EVENT_START)
      signals_defer();
  } else if (event->kind == MINNOW_EVENT_NOTE) {
    note(job, event);
  } else if (event->kind == MINNOW_EVENT_START && !job->announced) {
    signals_defer();
    announce(job, event);
    job->announced = true;
  } else if (event->kind == MINNOW_EVENT_PROGRESS) {
    show_progress(job, event);
  }
  return signal_received();
}

void job_done(const Job *job) {
  job_done_with(job, json_object());
}

void job_done_with(const Job *job, json_t *figures) {
  flush_results();
  report_profile(job);
  if (trains(job))
    say(stderr, "Time:   %.3f s in training steps, %.3f s in all", job->train_seconds,
        seconds_now() - job->began);
  json_t *event = json_pack("{ss so so* so*}", "event", "done", "seconds",
                            real_json(seconds_now() - job->began, TIME_DIGITS), "train_seconds",
                            trains(job) ? real_json(job->train_seconds, TIME_DIGITS) : NULL,
                            "best_epoch", job->kept_best ? json_integer(job->best_epoch) : NULL);
  if (job->json)
    emit(json_object_update(event, figures) ? NULL : json_incref(event));
  json_decref(event);
  json_decref(figures);
}

void job_release(Job *job) {
  minnow_sweep_free(job->sweep);
  minnow_data_free(job->ahead);
  minnow_data_free(job->data);
  minnow_reader_free(job->reader);
  minnow_model_free(job->model);
  minnow_options_free(job->options);
  minnow_profile_free(job->profile);
  json_decref(job->typed);
  json_decref(job->notes);
}
