/* A run on rank 0, which is the only rank unless the sweep is shared. The calling thread schedules
 * waves, records what comes back, tells the observer and writes the checkpoints. */
#include "base/host.h"
#include "sweep/scheduler.h"
#include "sweep/search.h"
#include "sweep/sweep.h"
#include "train/train.h"

#include <stdio.h>
#include <unistd.h>

enum { MEMBERS_AT_A_TIME = 1024 }; /* that the observer is told of, so that no worker waits long */

typedef struct {
  minnow_sweep *sweep;
  const minnow_options *options;
  const char *checkpoint; /* or NULL */
  WorkerPool *pool;
  Scheduler scheduler;
  double progress_at, save_at;
  bool unsaved; /* some wave has come back since the last save */
  double fraction;
} Leader;

/* ---- Results ---- */

static void count_members(minnow_sweep *sweep) {
  sweep->info.finished = sweep->results.finished + sweep->results.skipped;
  sweep->info.dropped = sweep->results.dropped_count;
  sweep->info.diverged = sweep->results.diverged;
}

static Status open_results(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  const char *path = mn_checkpoint_to_resume(leader->options, false);
  Results results = {0};
  Status status = path ? mn_sweep_resume(&results, sweep->plan, path)
                       : mn_results_open(&results, sweep->plan, sweep->plan->asked);
  if (status) {
    mn_results_release(&results);
    return status;
  }
  pthread_mutex_lock(&sweep->lock);
  sweep->results = results;
  pthread_mutex_unlock(&sweep->lock);
  count_members(sweep);
  size_t paused = 0;
  for (size_t slot = 0; results.progress && slot < results.slots; slot++)
    paused += !!results.progress[slot];
  Phrase rest = {""};
  if (paused)
    snprintf(rest.text, sizeof rest.text, " and %zu under way", paused);
  if (path)
    mn_note(leader->options, "resuming from %s, with %zu of %zu member%s finished%s", path,
            sweep->info.finished, results.slots, plural(results.slots), rest.text);
  return MINNOW_OK;
}

static Status record(void *context, const Wave *wave) {
  Leader *leader = context;
  minnow_sweep *sweep = leader->sweep;
  size_t parameters = sweep->plan->cohorts[wave->cohort].parameter_count, points = 0;
  Status status = MINNOW_OK;
  mn_scheduler_finish(&leader->scheduler, wave);
  leader->unsaved = true;
  pthread_mutex_lock(&sweep->lock);
  for (size_t i = 0; !status && i < wave->count; i++) {
    const Progress *progress = wave->progress ? progress_of(sweep->plan, wave, i) : NULL;
    status = progress && progress->paused
                 ? mn_results_pause(&sweep->results, wave->members[i], &wave->outcomes[i], progress)
                 : mn_results_add(&sweep->results, wave->members[i], FINISHED, &wave->outcomes[i],
                                  wave->weights + i * parameters, wave->points + points);
    points += (size_t)wave->outcomes[i].point_count;
  }
  pthread_mutex_unlock(&sweep->lock);
  count_members(sweep);
  return status;
}

/* ---- The other ranks ---- */

static Status compare_rank(const SweepPlan *plan, json_t *hello) {
  const char *version = json_string_value(json_object_get(hello, "version"));
  const char *route = json_string_value(json_object_get(hello, "route"));
  if (version && strcmp(version, MINNOW_VERSION))
    return FAIL(MINNOW_BAD_USAGE, "it runs minnow %s, not " MINNOW_VERSION, version);
  if (!version || !route)
    return MINNOW_BAD_DATA;
  TRY(mn_compare_fingerprint(hello, plan, &(Retention){0}));
  if (strcmp(route, plan->route))
    return FAIL(MINNOW_BAD_USAGE, "it would train on %s, not %s, and so round in another way",
                route, plan->route);
  return MINNOW_OK;
}

static Status admit(Scheduler *scheduler, const Message *message, json_t *hello) {
  Status status = compare_rank(scheduler->plan, hello);
  if (status == MINNOW_BAD_USAGE)
    return FAIL(status,
                "the sweep of rank %zu is not that of rank 0: %s; give every rank the same minnow, "
                "data, options and kind of device",
                message->from, minnow_error());
  TRY(status);
  json_int_t workers = json_integer_value(json_object_get(hello, "workers"));
  json_int_t threads = json_integer_value(json_object_get(hello, "threads"));
  if (workers < 1 || threads < 1 || scheduler->rank_states[message->from].workers)
    return MINNOW_BAD_DATA;
  for (size_t i = 0; i < scheduler->plan->cohort_count; i++) {
    json_int_t most = json_integer_value(json_array_get(json_object_get(hello, "most"), i));
    if (most < 1)
      return MINNOW_BAD_DATA;
    scheduler->queues[i].most = min_size(scheduler->queues[i].most, (size_t)most);
  }
  mn_scheduler_join(scheduler, message->from, (size_t)workers, (size_t)threads);
  return MINNOW_OK;
}

static Status read_message(Leader *leader, Message *message) {
  Status status = MINNOW_BAD_DATA;
  if (message->kind == HELLO) {
    json_t *hello;
    if (!(status = mn_json_parse(message->bytes, message->size, "it", &hello)))
      status = admit(&leader->scheduler, message, hello);
    json_decref(hello);
  } else if (message->kind == RESULTS) {
    Wave *wave = NULL, **held = &leader->scheduler.rank_states[message->from].held;
    if (!(status = mn_read_results(message, leader->scheduler.plan, held, &wave)))
      status = record(leader, wave);
    mn_wave_free(wave);
  } else if (message->kind == GOODBYE) {
    return mn_blame(mn_read_goodbye(message), "rank %zu", message->from);
  }
  return status == MINNOW_BAD_DATA ? mn_garbled(message) : status;
}

static Status read_messages(Leader *leader) {
  for (Message message;;) {
    TRY(mn_receive(&leader->sweep->channel, &message));
    if (message.kind == NO_MESSAGE)
      return MINNOW_OK;
    TRY(read_message(leader, &message));
  }
}

/* Goes on to the next round of a search in which any member is due, if this one is over. */
static Status advance(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  Scheduler *scheduler = &leader->scheduler;
  while (scheduler->joined == scheduler->ranks && !scheduler->groups && !scheduler->waves &&
         sweep->info.finished < sweep->results.slots) {
    pthread_mutex_lock(&sweep->lock);
    Status status = mn_search_advance(&sweep->results);
    pthread_mutex_unlock(&sweep->lock);
    TRY(status);
    count_members(sweep);
    mn_scheduler_refill(scheduler);
  }
  return MINNOW_OK;
}

static Status dispatch(Leader *leader) {
  TRY(advance(leader));
  for (Wave *wave;;) {
    TRY(mn_scheduler_next(&leader->scheduler, &wave));
    if (!wave)
      return MINNOW_OK;
    if (wave->rank) {
      wave->next = leader->scheduler.rank_states[wave->rank].held;
      leader->scheduler.rank_states[wave->rank].held = wave;
      TRY(mn_send_wave(&leader->sweep->channel, leader->scheduler.plan, wave));
    } else {
      mn_pool_submit(leader->pool, wave);
    }
  }
}

/* ---- The observer and the checkpoint ---- */

/* Emits the finished members that come next in the order of work. Sets *more if it leaves some for
 * the next call. */
static Status tell_members(minnow_sweep *sweep, bool *more) {
  for (size_t count = 0;; count++) {
    const size_t id = sweep->told < sweep->plan->work ? mn_member_at(sweep->plan, sweep->told) : 0;
    *more = sweep->told < sweep->plan->work && is_settled(&sweep->results, id);
    if (!*more || count == MEMBERS_AT_A_TIME)
      return MINNOW_OK;
    sweep->told++;
    const minnow_member *member = minnow_cursor_member(sweep->cursor, id);
    if (member)
      TRY(mn_emit(&sweep->plan->options,
                  &(minnow_event){.kind = MINNOW_EVENT_MEMBER, .member = member}));
  }
}

static Status tell_progress(Leader *leader) {
  const Scheduler *scheduler = &leader->scheduler;
  if (mn_seconds() < leader->progress_at)
    return MINNOW_OK;
  leader->progress_at = mn_seconds() + PROGRESS_SECONDS;
  double done = scheduler->returned_seconds + mn_pool_progress(leader->pool);
  double fraction = scheduler->all_seconds > 0 ? done / scheduler->all_seconds : 0;
  if (scheduler->plan->searches) /* each round takes about a quarter of what is left */
    fraction = 1 - pow(0.75, (double)scheduler->results->round + fraction);
  leader->fraction = fmin(fmax(leader->fraction, fraction), 1);
  return mn_emit(leader->options,
                 &(minnow_event){.kind = MINNOW_EVENT_PROGRESS, .fraction = leader->fraction});
}

/* Saves a checkpoint if one is due. A disk that is full for a while does not end the run. */
static void save_if_due(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  if (!leader->checkpoint || !leader->unsaved || mn_seconds() < leader->save_at)
    return;
  leader->unsaved = false;
  if (minnow_sweep_save_checkpoint(sweep, leader->checkpoint))
    mn_note(leader->options, "training goes on without a new checkpoint: %s", minnow_error());
  leader->save_at = mn_seconds() + mn_option_real(leader->options, OPTION_CHECKPOINT_EVERY);
}

/* ---- The run ---- */

static Status begin(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  if (!sweep->results.slots) {
    TRY(mn_check_checkpoint(leader->options, NULL));
    TRY(open_results(leader));
  } else if (leader->checkpoint) {
    TRY(minnow_writer_check(leader->checkpoint));
  }
  return mn_sweep_start(sweep);
}

static void compare_routes(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  const char *then = sweep->results.route, *now = sweep->plan->route;
  pthread_mutex_lock(&sweep->lock);
  if (!sweep->results.finished && !sweep->results.round)
    memcpy(sweep->results.route, now, ROUTE_SIZE);
  pthread_mutex_unlock(&sweep->lock);
  if (sweep->info.finished < sweep->results.slots && strcmp(then, now))
    mn_note(leader->options,
            "the sweep began on %s; the other members train on %s, and so round in another way",
            then, now);
}

static Status train(Leader *leader) {
  minnow_sweep *sweep = leader->sweep;
  size_t ranks = sweep->channel.ranks;
  compare_routes(leader);
  TRY(mn_scheduler_open(&leader->scheduler, &sweep->results, ranks));
  TRY(mn_pool_create(sweep->plan, &leader->pool));
  mn_scheduler_join(&leader->scheduler, 0, sweep->plan->workers,
                    mn_option_threads(leader->options));
  leader->save_at = mn_seconds() + mn_option_real(leader->options, OPTION_CHECKPOINT_EVERY);
  for (bool more;;) {
    TRY(mn_pool_collect(leader->pool, record, leader));
    TRY(read_messages(leader));
    TRY(dispatch(leader));
    TRY(tell_progress(leader));
    TRY(tell_members(sweep, &more));
    if (sweep->told == sweep->plan->work && leader->scheduler.joined == ranks)
      return MINNOW_OK;
    save_if_due(leader);
    if (!more)
      mn_pool_wait(leader->pool, ranks > 1 ? POLL_SECONDS : PROGRESS_SECONDS);
  }
}

static Status check_candidates(const Leader *leader) {
  const Results *results = &leader->sweep->results;
  const bool unscaled = mn_option_is(leader->options, OPTION_SCALE, "none");
  if (!results->leading)
    return FAIL(MINNOW_DIVERGED,
                "%s diverged: the loss or the weights stopped being finite; try a far lower --lr%s",
                results->slots == 1 ? "the one member" : "every candidate",
                unscaled ? ", or --scale standard, since the inputs are not scaled" : "");
  if (!results->plan->searches && results->leading < mn_option_count(leader->options, OPTION_TOP))
    mn_note(leader->options, "--top %s gets only %zu candidate%s, as %s",
            mn_option_text(leader->options, OPTION_TOP), results->leading, plural(results->leading),
            results->leading < results->placed ? "the rest diverged" : "there are no more");
  return MINNOW_OK;
}

/* Saves the last checkpoint, without waiting for any wave or rank. A failure to save is the call's
 * unless it has failed already. A run that fails with nothing finished replaces no file. */
static Status save_last(Leader *leader, Status status) {
  char message[MESSAGE_SIZE];
  snprintf(message, sizeof message, "%s", minnow_error());
  if (leader->pool) {
    mn_pool_halt(leader->pool);
    mn_pool_collect(leader->pool, record, leader);
  }
  bool false_start = status && status != MINNOW_STOPPED && !leader->sweep->info.finished;
  Status saved = leader->checkpoint && !(false_start && !access(leader->checkpoint, F_OK))
                     ? minnow_sweep_save_checkpoint(leader->sweep, leader->checkpoint)
                     : MINNOW_OK;
  if (!status || (saved && status == MINNOW_STOPPED))
    return saved;
  if (saved)
    mn_note(leader->options, "there is no new checkpoint: %s", minnow_error());
  return FAIL(status, "%s", message);
}

Status mn_lead(minnow_sweep *sweep) {
  const minnow_options *options = &sweep->plan->options;
  Leader leader = {
      .sweep = sweep, .options = options, .checkpoint = mn_option_text(options, OPTION_CHECKPOINT)};
  Status status = begin(&leader);
  if (!status || status == MINNOW_STOPPED) {
    if (!status)
      status = train(&leader);
    status = save_last(&leader, status ? status : check_candidates(&leader));
  }
  for (size_t rank = 1; rank < sweep->channel.ranks; rank++)
    mn_send_goodbye(&sweep->channel, rank, status);
  sweep->info.train_seconds += mn_pool_free(leader.pool);
  mn_scheduler_release(&leader.scheduler);
  return status;
}
