/* A run on rank 0, which is the only rank unless the sweep is shared. The calling thread deals
 * waves out, records what comes back, tells the observer and writes the checkpoints. */
#include "base/host.h"
#include "sweep/rota.h"
#include "sweep/sweep.h"
#include "train/overwrite.h"
#include "train/resume.h"

#include <stdlib.h>
#include <unistd.h>

enum { MEMBERS_AT_A_TIME = 1024 }; /* that the observer is told of, so that no worker waits long */

typedef struct {
  minnow_sweep *sweep;
  const minnow_options *options;
  const char *checkpoint; /* or NULL */
  Crew *crew;
  Rota rota;
  Parcel **held; /* [ranks]: a list of the waves that each other rank has */
  double progress_at, save_at;
  size_t saved; /* members that were finished at the last save */
  double fraction;
} Lead;

/* ---- Results ---- */

static void count_members(minnow_sweep *sweep) {
  sweep->info.finished = sweep->results.finished;
  sweep->info.diverged = sweep->results.diverged;
}

static Status open_results(Lead *lead) {
  minnow_sweep *sweep = lead->sweep;
  const char *path = mn_checkpoint_to_resume(lead->options, false);
  Results results = {0};
  Status status = path ? mn_sweep_resume(&results, sweep->programme, path)
                       : mn_results_open(&results, sweep->programme, sweep->outline->asked);
  if (status) {
    mn_results_release(&results);
    return status;
  }
  pthread_mutex_lock(&sweep->lock);
  sweep->results = results;
  pthread_mutex_unlock(&sweep->lock);
  count_members(sweep);
  if (path)
    mn_note(lead->options, "resuming from %s, with %zu of %zu member%s finished", path,
            results.finished, results.slots, plural(results.slots));
  return MINNOW_OK;
}

static Status record(Lead *lead, size_t rank, const Parcel *parcel) {
  minnow_sweep *sweep = lead->sweep;
  const Wave *wave = &parcel->wave;
  size_t parameters = sweep->outline->cohorts[wave->cohort].parameter_count, points = 0;
  Status status = MINNOW_OK;
  mn_rota_return(&lead->rota, rank, parcel);
  pthread_mutex_lock(&sweep->lock);
  for (size_t i = 0; !status && i < wave->count; i++) {
    status =
        mn_results_add(&sweep->results, wave->members[i], FINISHED, &wave->outcomes[i],
                       wave->weights + i * parameters, wave->points ? wave->points + points : NULL);
    points += (size_t)wave->outcomes[i].point_count;
  }
  pthread_mutex_unlock(&sweep->lock);
  count_members(sweep);
  return status;
}

static Status collect(Lead *lead) {
  for (Parcel *parcel;;) {
    TRY(mn_crew_take(lead->crew, &parcel));
    if (!parcel)
      return MINNOW_OK;
    Status status = record(lead, 0, parcel);
    mn_parcel_free(parcel);
    TRY(status);
  }
}

/* ---- The other ranks ---- */

static Status compare_rank(const Lead *lead, json_t *hello) {
  const Programme *programme = lead->sweep->programme;
  const char *version = json_string_value(json_object_get(hello, "version"));
  const char *route = json_string_value(json_object_get(hello, "route"));
  if (version && strcmp(version, MINNOW_VERSION))
    return FAIL(MINNOW_BAD_USAGE, "it runs minnow %s, not " MINNOW_VERSION, version);
  if (!version || !route)
    return MINNOW_BAD_DATA;
  TRY(mn_compare_terms(hello, programme, &(Keeping){0}));
  const char *own = lead->sweep->outline->route.text;
  if (strcmp(route, own))
    return FAIL(MINNOW_BAD_USAGE, "it would train on %s, not %s, and so round in another way",
                route, own);
  return MINNOW_OK;
}

static Status admit(Lead *lead, const Letter *letter, json_t *hello) {
  Rota *rota = &lead->rota;
  Status status = compare_rank(lead, hello);
  if (status == MINNOW_BAD_USAGE)
    return FAIL(status,
                "the sweep of rank %zu is not that of rank 0: %s; give every rank the same minnow, "
                "data, options and kind of device",
                letter->from, minnow_error());
  TRY(status);
  json_int_t workers = json_integer_value(json_object_get(hello, "workers"));
  json_int_t threads = json_integer_value(json_object_get(hello, "threads"));
  if (workers < 1 || threads < 1 || rota->hands[letter->from].workers)
    return MINNOW_BAD_DATA;
  for (size_t i = 0; i < rota->outline->cohort_count; i++) {
    json_int_t most = json_integer_value(json_array_get(json_object_get(hello, "most"), i));
    if (most < 1)
      return MINNOW_BAD_DATA;
    rota->piles[i].most = min_size(rota->piles[i].most, (size_t)most);
  }
  mn_rota_join(rota, letter->from, (size_t)workers, (size_t)threads);
  return MINNOW_OK;
}

static Status read_letter(Lead *lead, Letter *letter) {
  Status status = MINNOW_BAD_DATA;
  if (letter->kind == HELLO) {
    json_t *hello;
    if (!(status = mn_json_parse(letter->bytes, letter->size, "it", &hello)))
      status = admit(lead, letter, hello);
    json_decref(hello);
  } else if (letter->kind == RESULTS) {
    Parcel *parcel = NULL;
    if (!(status = mn_read_results(letter, lead->rota.outline, &lead->held[letter->from], &parcel)))
      status = record(lead, letter->from, parcel);
    mn_parcel_free(parcel);
  } else if (letter->kind == GOODBYE) {
    return mn_blame(mn_read_goodbye(letter), "rank %zu", letter->from);
  }
  return status == MINNOW_BAD_DATA ? mn_garbled(letter) : status;
}

static Status read_letters(Lead *lead) {
  for (Letter letter;;) {
    TRY(mn_post_fetch(&lead->sweep->post, &letter));
    if (letter.kind == NO_LETTER)
      return MINNOW_OK;
    TRY(read_letter(lead, &letter));
  }
}

static Status deal(Lead *lead) {
  for (;;) {
    size_t rank;
    Parcel *parcel;
    TRY(mn_rota_deal(&lead->rota, &rank, &parcel));
    if (!parcel)
      return MINNOW_OK;
    if (rank) {
      parcel->next = lead->held[rank];
      lead->held[rank] = parcel;
    }
    TRY(rank ? mn_post_wave(&lead->sweep->post, rank, parcel) : mn_crew_give(lead->crew, parcel));
  }
}

/* ---- The observer and the checkpoint ---- */

/* Sets *more if it stops short of a member that is finished. */
static Status tell_members(minnow_sweep *sweep, bool *more) {
  for (size_t count = 0;; count++) {
    bool left = sweep->told < sweep->outline->work;
    size_t member = left ? mn_member_at(sweep->programme, sweep->told) : 0;
    *more = left && is_finished(&sweep->results, member);
    if (!*more || count == MEMBERS_AT_A_TIME)
      return MINNOW_OK;
    sweep->told++;
    TRY(mn_emit_member(sweep, member));
  }
}

static Status tell_progress(Lead *lead) {
  const Rota *rota = &lead->rota;
  if (mn_seconds() < lead->progress_at)
    return MINNOW_OK;
  lead->progress_at = mn_seconds() + PROGRESS_SECONDS;
  double done = rota->returned_seconds + mn_crew_progress(lead->crew);
  if (rota->all_seconds > 0)
    lead->fraction = fmin(fmax(lead->fraction, done / rota->all_seconds), 1);
  return mn_emit(lead->options,
                 &(minnow_event){.kind = MINNOW_EVENT_PROGRESS, .fraction = lead->fraction});
}

/* A disk that is full for a while does not end the run. */
static void save_if_due(Lead *lead) {
  minnow_sweep *sweep = lead->sweep;
  if (!lead->checkpoint || lead->saved == sweep->info.finished || mn_seconds() < lead->save_at)
    return;
  lead->saved = sweep->info.finished;
  if (minnow_sweep_save_checkpoint(sweep, lead->checkpoint))
    mn_note(lead->options, "training goes on without a new checkpoint: %s", minnow_error());
  lead->save_at = mn_seconds() + mn_option_real(lead->options, OPTION_CHECKPOINT_EVERY);
}

/* ---- The run ---- */

static Status begin(Lead *lead) {
  minnow_sweep *sweep = lead->sweep;
  if (!sweep->results.slots) {
    TRY(mn_check_checkpoint(lead->options, NULL));
    TRY(open_results(lead));
  } else if (lead->checkpoint) {
    TRY(minnow_writer_check(lead->checkpoint));
  }
  return mn_sweep_start(sweep);
}

static void compare_routes(Lead *lead) {
  minnow_sweep *sweep = lead->sweep;
  const char *then = sweep->results.route.text, *now = sweep->outline->route.text;
  pthread_mutex_lock(&sweep->lock);
  if (!sweep->results.finished)
    sweep->results.route = sweep->outline->route;
  pthread_mutex_unlock(&sweep->lock);
  if (sweep->results.finished < sweep->results.slots && strcmp(then, now))
    mn_note(lead->options,
            "the sweep began on %s; the other members train on %s, and so round in another way",
            then, now);
}

static Status train(Lead *lead) {
  minnow_sweep *sweep = lead->sweep;
  size_t ranks = sweep->post.ranks;
  compare_routes(lead);
  TRY(ALLOCATE(lead->held, ranks));
  TRY(mn_rota_open(&lead->rota, &sweep->results, ranks));
  TRY(mn_crew_create(sweep->programme, &lead->crew));
  mn_rota_join(&lead->rota, 0, sweep->outline->workers, mn_option_threads(lead->options));
  lead->saved = sweep->info.finished;
  lead->save_at = mn_seconds() + mn_option_real(lead->options, OPTION_CHECKPOINT_EVERY);
  for (bool more;;) {
    TRY(collect(lead));
    TRY(read_letters(lead));
    TRY(deal(lead));
    TRY(tell_progress(lead));
    TRY(tell_members(sweep, &more));
    if (sweep->told == sweep->outline->work && lead->rota.joined == ranks)
      return MINNOW_OK;
    save_if_due(lead);
    if (!more)
      mn_crew_wait(lead->crew, ranks > 1 ? POLL_SECONDS : PROGRESS_SECONDS);
  }
}

static Status judge(const Lead *lead) {
  const Results *results = &lead->sweep->results;
  if (!results->leading)
    return FAIL(MINNOW_DIVERGED,
                "%s diverged: the loss or the weights stopped being finite; try a far lower --lr",
                results->slots == 1 ? "the one member" : "every candidate");
  if (results->leading < mn_option_count(lead->options, OPTION_TOP))
    mn_note(lead->options, "--top %s gets only %zu candidate%s, as %s",
            mn_option_text(lead->options, OPTION_TOP), results->leading, plural(results->leading),
            results->leading < results->placed ? "the rest diverged" : "there are no more");
  return MINNOW_OK;
}

/* Waits for no wave and no rank. A failure to save is the call's unless it has failed already. A
 * run that fails with nothing finished replaces no file. */
static Status save_last(Lead *lead, Status status) {
  char message[MESSAGE_SIZE];
  snprintf(message, sizeof message, "%s", minnow_error());
  if (lead->crew) {
    mn_crew_halt(lead->crew);
    collect(lead);
  }
  bool false_start = status && status != MINNOW_STOPPED && !lead->sweep->info.finished;
  Status saved = lead->checkpoint && !(false_start && !access(lead->checkpoint, F_OK))
                     ? minnow_sweep_save_checkpoint(lead->sweep, lead->checkpoint)
                     : MINNOW_OK;
  if (!status || (saved && status == MINNOW_STOPPED))
    return saved;
  if (saved)
    mn_note(lead->options, "there is no new checkpoint: %s", minnow_error());
  return FAIL(status, "%s", message);
}

Status mn_lead(minnow_sweep *sweep) {
  const minnow_options *options = sweep->outline->options;
  Lead lead = {sweep, options, .checkpoint = mn_option_text(options, OPTION_CHECKPOINT)};
  Status status = begin(&lead);
  if (!status || status == MINNOW_STOPPED) {
    if (!status)
      status = train(&lead);
    status = save_last(&lead, status ? status : judge(&lead));
  }
  for (size_t rank = 1; rank < sweep->post.ranks; rank++) {
    mn_post_goodbye(&sweep->post, rank, status);
    mn_parcel_free(lead.held ? lead.held[rank] : NULL);
  }
  sweep->info.train_seconds += mn_crew_free(lead.crew);
  mn_rota_release(&lead.rota);
  free(lead.held);
  return status;
}
