/* A sweep's life: it is made, perhaps shared among ranks, run and freed. */
#include "sweep/sweep.h"

#include "sweep/checkpoint.h"
#include "sweep/doubts.h"
#include "train/settings.h"

#include <stdlib.h>

static Status fill(minnow_sweep *sweep, const minnow_options *options, const minnow_data *data,
                   const minnow_data *test) {
  pthread_mutex_init(&sweep->lock, NULL);
  sweep->post.ranks = sweep->places = 1;
  TRY(mn_programme_make(options, data, test, &sweep->programme));
  if (mn_option_given(options, OPTION_CHECKPOINT))
    TRY(mn_sweep_check_checkpoint_size(sweep->programme));
  const Outline *outline = sweep->outline = mn_programme_outline(sweep->programme);
  sweep->info = (minnow_sweep_info){.configurations = outline->configurations,
                                    .seeds = outline->seeds,
                                    .folds = outline->folds,
                                    .members = outline->work,
                                    .shapes = outline->cohort_count,
                                    .measure = outline->measure,
                                    .first_model = outline->first_model};
  while (mn_swept_name(sweep->programme, sweep->name_count))
    sweep->name_count++;
  return mn_shown_open(&sweep->for_event, sweep->name_count);
}

minnow_status minnow_sweep_create(const minnow_options *options, const minnow_data *data,
                                  const minnow_data *test, minnow_sweep **sweep) {
  NEED_OUT(sweep);
  NEED(options);
  NEED(data);
  TRY(mn_check_saving(options));
  TRY(ALLOCATE(*sweep, 1));
  Status status = fill(*sweep, options, data, test);
  if (status) {
    minnow_sweep_free(*sweep);
    *sweep = NULL;
  }
  return status;
}

void minnow_sweep_free(minnow_sweep *sweep) {
  if (!sweep)
    return;
  mn_shown_release(&sweep->for_event);
  mn_results_release(&sweep->results);
  mn_programme_free(sweep->programme);
  pthread_mutex_destroy(&sweep->lock);
  free(sweep);
}

const minnow_sweep_info *minnow_sweep_describe(const minnow_sweep *sweep) {
  return &sweep->info;
}

const char *minnow_sweep_name(const minnow_sweep *sweep, size_t index) {
  return mn_swept_name(sweep->programme, index);
}

minnow_status minnow_sweep_share(minnow_sweep *sweep, size_t rank, size_t ranks, size_t place,
                                 size_t places, minnow_sender send, minnow_receiver receive,
                                 void *context) {
  NEED(sweep);
  if (sweep->post.run)
    return FAIL(MINNOW_BAD_USAGE, "a sweep must be shared before it first runs");
  if (rank >= ranks || place >= places || places > ranks)
    return FAIL(MINNOW_BAD_USAGE,
                "there is no rank %zu of %zu that is number %zu of %zu on its "
                "machine; both count from 0",
                rank, ranks, place, places);
  if (ranks > 1 && !(send && receive))
    return FAIL(MINNOW_BAD_USAGE, "ranks that share a sweep need both a sender and a receiver");
  sweep->post = (Post){rank, ranks, send, receive, context, .run = 0};
  sweep->place = place;
  sweep->places = places;
  return MINNOW_OK;
}

Status mn_sweep_start(minnow_sweep *sweep) {
  if (!sweep->started)
    TRY(mn_programme_start(sweep->programme, sweep->place, sweep->places, sweep->post.ranks));
  sweep->started = true;
  return MINNOW_OK;
}

minnow_status minnow_sweep_run(minnow_sweep *sweep) {
  NEED(sweep);
  if (sweep->running)
    return FAIL(MINNOW_BAD_USAGE, "the sweep is running already; its observer cannot run it");
  sweep->running = true;
  sweep->post.run++;
  Status status = sweep->post.rank ? mn_follow(sweep) : mn_lead(sweep);
  if (!status && !sweep->post.rank)
    mn_note_doubts(&sweep->results);
  mn_results_placing(&sweep->results, 0); /* sorts them now, so that cursors only read */
  sweep->running = false;
  return status;
}
