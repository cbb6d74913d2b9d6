/* A sweep's life: it is made, perhaps shared among ranks, run and freed. */
#include "sweep/sweep.h"

#include "prepare/settings.h"
#include "sweep/search.h"

#include <stdlib.h>

static Status fill(minnow_sweep *sweep, const minnow_options *options, const minnow_data *data,
                   const minnow_data *test) {
  pthread_mutex_init(&sweep->lock, NULL);
  sweep->channel.ranks = sweep->channel.places = 1;
  TRY(mn_plan_make(options, data, test, &sweep->plan));
  if (mn_option_given(options, OPTION_CHECKPOINT))
    TRY(mn_sweep_check_checkpoint_size(sweep->plan));
  const SweepPlan *plan = sweep->plan;
  sweep->info = (minnow_sweep_info){.configurations = plan->space.configurations,
                                    .seeds = plan->space.seeds,
                                    .folds = plan->space.folds,
                                    .members = plan->work,
                                    .shapes = min_size(plan->cohort_count, plan->work),
                                    .measure = plan->measure,
                                    .first_model = plan->first_model};
  return minnow_cursor_create(sweep, &sweep->cursor);
}

minnow_status minnow_sweep_create(const minnow_options *options, const minnow_data *data,
                                  const minnow_data *test, minnow_sweep **sweep) {
  NEED_OUT(sweep);
  NEED(options);
  NEED(data);
  TRY(mn_check_saving(options));
  if (mn_option_flag(options, OPTION_TTA))
    return FAIL(MINNOW_BAD_USAGE,
                "a sweep takes no --tta; give it to eval or predict, with the sweep's model");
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
  minnow_cursor_free(sweep->cursor);
  mn_results_release(&sweep->results);
  mn_plan_free(sweep->plan);
  pthread_mutex_destroy(&sweep->lock);
  free(sweep);
}

const minnow_sweep_info *minnow_sweep_describe(const minnow_sweep *sweep) {
  return &sweep->info;
}

const char *minnow_sweep_name(const minnow_sweep *sweep, size_t index) {
  return index < sweep->plan->space.axis_count ? sweep->plan->space.axes[index].name : NULL;
}

minnow_status minnow_sweep_share(minnow_sweep *sweep, size_t rank, size_t ranks, size_t place,
                                 size_t places, minnow_sender send, minnow_receiver receive,
                                 void *context) {
  NEED(sweep);
  if (sweep->channel.run)
    return FAIL(MINNOW_BAD_USAGE, "a sweep must be shared before it first runs");
  if (rank >= ranks || place >= places || places > ranks)
    return FAIL(MINNOW_BAD_USAGE,
                "there is no rank %zu of %zu that is number %zu of %zu on its "
                "machine; both count from 0",
                rank, ranks, place, places);
  if (ranks > 1 && !(send && receive))
    return FAIL(MINNOW_BAD_USAGE, "ranks that share a sweep need both a sender and a receiver");
  sweep->channel = (Channel){.rank = rank,
                             .ranks = ranks,
                             .place = place,
                             .places = places,
                             .send = send,
                             .receive = receive,
                             .context = context};
  return MINNOW_OK;
}

Status mn_sweep_start(minnow_sweep *sweep) {
  if (!sweep->started)
    TRY(mn_plan_start(sweep->plan, sweep->channel.place, sweep->channel.places,
                      sweep->channel.ranks));
  sweep->started = true;
  return MINNOW_OK;
}

minnow_status minnow_sweep_run(minnow_sweep *sweep) {
  NEED(sweep);
  if (sweep->running)
    return FAIL(MINNOW_BAD_USAGE, "the sweep is running already; its observer cannot run it");
  sweep->running = true;
  sweep->channel.run++;
  Status status = sweep->channel.rank ? mn_follow(sweep) : mn_lead(sweep);
  if ((!status || status == MINNOW_WRITE_FAILED) && sweep->plan->searches &&
      sweep->results.leading && sweep->info.finished == sweep->info.members) {
    Status selected = mn_search_select(&sweep->results, &sweep->estimate);
    sweep->info.estimate = sweep->estimate.rows ? &sweep->estimate : NULL;
    status = selected ? selected : status;
  }
  if (!status && !sweep->channel.rank)
    mn_note_weaknesses(&sweep->results);
  mn_results_ranked(&sweep->results, 0); /* sorts them now, so that cursors only read */
  sweep->running = false;
  return status;
}
