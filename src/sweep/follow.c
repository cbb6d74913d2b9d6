/* A run on any rank but 0: it trains the waves that it is sent, and sends their results back. */
#include "base/host.h"
#include "sweep/sweep.h"

static Status say_hello(const minnow_sweep *sweep) {
  const Outline *outline = sweep->outline;
  json_t *most = json_array();
  for (size_t i = 0; i < outline->cohort_count; i++)
    most = mn_json_append(most, json_integer((json_int_t)outline->cohorts[i].most));
  json_t *hello = mn_json_set(mn_sweep_terms(sweep->programme, outline->asked), "most", most);
  hello = mn_json_set(hello, "version", json_string(MINNOW_VERSION));
  hello = mn_json_set(hello, "route", json_string(outline->route.text));
  hello = mn_json_set(hello, "workers", json_integer((json_int_t)outline->workers));
  hello =
      mn_json_set(hello, "threads", json_integer((json_int_t)mn_option_threads(outline->options)));
  return mn_post_hello(&sweep->post, hello);
}

static Status send_results(const minnow_sweep *sweep, Crew *crew) {
  for (Parcel *parcel;;) {
    TRY(mn_crew_take(crew, &parcel));
    if (!parcel)
      return MINNOW_OK;
    Status status = mn_post_results(&sweep->post, sweep->outline, parcel);
    mn_parcel_free(parcel);
    TRY(status);
  }
}

static Status take_wave(const minnow_sweep *sweep, Crew *crew, Letter *letter) {
  Parcel *parcel = NULL;
  Status status = mn_read_wave(letter, sweep->programme, &parcel);
  if (!status)
    return mn_crew_give(crew, parcel);
  mn_parcel_free(parcel);
  return status;
}

/* Leaves the last letter in *letter. */
static Status serve(minnow_sweep *sweep, Crew **crew, Letter *letter) {
  TRY(mn_sweep_start(sweep));
  TRY(mn_crew_create(sweep->programme, crew));
  TRY(say_hello(sweep));
  for (double progress_at = 0;;) {
    TRY(send_results(sweep, *crew));
    TRY(mn_post_fetch(&sweep->post, letter));
    if (letter->kind == GOODBYE)
      return mn_read_goodbye(letter);
    if (letter->kind == NO_LETTER)
      mn_crew_wait(*crew, POLL_SECONDS);
    else
      TRY(letter->kind == WAVE ? take_wave(sweep, *crew, letter) : mn_garbled(letter));
    if (mn_seconds() >= progress_at) {
      progress_at = mn_seconds() + PROGRESS_SECONDS;
      TRY(mn_emit(sweep->outline->options, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS}));
    }
  }
}

Status mn_follow(minnow_sweep *sweep) {
  Crew *crew = NULL;
  Letter letter = {.kind = NO_LETTER};
  Status status = serve(sweep, &crew, &letter);
  if (letter.kind != GOODBYE)
    mn_post_goodbye(&sweep->post, 0, status);
  sweep->info.train_seconds += mn_crew_free(crew);
  return status;
}
