/* A run on any rank but 0: it trains the waves that it is sent, and sends their results back. */
#include "base/host.h"
#include "sweep/sweep.h"

static Status say_hello(const minnow_sweep *sweep) {
  const SweepPlan *plan = sweep->plan;
  json_t *most = json_array();
  for (size_t i = 0; i < plan->cohort_count; i++)
    most = mn_json_append(most, json_integer((json_int_t)plan->cohorts[i].most));
  json_t *hello = mn_json_set(mn_sweep_fingerprint(sweep->plan, plan->asked), "most", most);
  hello = mn_json_set(hello, "version", json_string(MINNOW_VERSION));
  hello = mn_json_set(hello, "route", json_string(plan->route));
  hello = mn_json_set(hello, "workers", json_integer((json_int_t)plan->workers));
  hello =
      mn_json_set(hello, "threads", json_integer((json_int_t)mn_option_threads(&plan->options)));
  return mn_send_hello(&sweep->channel, hello);
}

static Status send_results(void *context, const Wave *wave) {
  const minnow_sweep *sweep = context;
  return mn_send_results(&sweep->channel, sweep->plan, wave);
}

static Status take_wave(const minnow_sweep *sweep, WorkerPool *pool, Message *message) {
  Wave *wave = NULL;
  Status status = mn_read_wave(message, sweep->plan, &wave);
  if (status)
    mn_wave_free(wave);
  else
    mn_pool_submit(pool, wave);
  return status;
}

/* Trains waves until rank 0 says goodbye or something fails. *message is the last received. */
static Status serve(minnow_sweep *sweep, WorkerPool **pool, Message *message) {
  TRY(mn_sweep_start(sweep));
  TRY(mn_pool_create(sweep->plan, pool));
  TRY(say_hello(sweep));
  for (double progress_at = 0;;) {
    TRY(mn_pool_collect(*pool, send_results, sweep));
    TRY(mn_receive(&sweep->channel, message));
    if (message->kind == GOODBYE)
      return mn_read_goodbye(message);
    if (message->kind == NO_MESSAGE)
      mn_pool_wait(*pool, POLL_SECONDS);
    else
      TRY(message->kind == WAVE ? take_wave(sweep, *pool, message) : mn_garbled(message));
    if (mn_seconds() >= progress_at) {
      progress_at = mn_seconds() + PROGRESS_SECONDS;
      TRY(mn_emit(&sweep->plan->options, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS}));
    }
  }
}

Status mn_follow(minnow_sweep *sweep) {
  WorkerPool *pool = NULL;
  Message message = {.kind = NO_MESSAGE};
  Status status = serve(sweep, &pool, &message);
  if (message.kind != GOODBYE)
    mn_send_goodbye(&sweep->channel, 0, status);
  sweep->info.train_seconds += mn_pool_free(pool);
  return status;
}
