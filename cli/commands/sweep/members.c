/* A sweep's results for other programs, as lines of JSON and as the CSV of --log. There may be
 * millions, so they are written as they come, with no tree built for any. */
#include "commands/sweep/sweep.h"

#include <inttypes.h>
#include <math.h>

static void put_figure(double value) {
  if (isfinite(value))
    put_number(stdout, (float)value);
  else
    fputs("null", stdout);
}

/* A swept value as JSON. A number is spelled anew, since JSON has no ".5" or "007". */
static void put_value(const char *text) {
  double number = parse_number(text);
  if (number >= 1 && !text[strspn(text, "0123456789")]) /* a seed may have 19 digits */
    fputs(text + strspn(text, "0"), stdout);
  else if (!isnan(number))
    printf("%.15g", number);
  else if (!strcmp(text, "true") || !strcmp(text, "false"))
    fputs(text, stdout);
  else
    put_json_string(stdout, text);
}

static void put_options(const Sweep *sweep, const char *const *values, uint64_t seed) {
  fputs(", \"options\": {", stdout);
  for (size_t i = 0; i < sweep->names; i++) {
    fputs(i ? ", " : "", stdout);
    put_json_string(stdout, minnow_sweep_name(sweep->handle, i));
    fputs(": ", stdout);
    put_value(values[i]);
  }
  printf("}, \"seed\": %" PRIu64, seed);
}

/* Writes the scores as JSON, and ends the event's line. */
static void put_scores(const minnow_event *scores) {
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; score_of(scores, set) && metric < METRIC_COUNT; metric++) {
      double value = metric_of(score_of(scores, set), metric);
      if (metric != METRIC_LOSS && isnan(value))
        continue;
      printf(", \"%s_%s\": ", set_keys[set], metric_keys[metric]);
      put_figure(value);
    }
  fputs("}\n", stdout);
}

static const char *truth(bool value) {
  return value ? "true" : "false";
}

void emit_member(const Sweep *sweep, const minnow_member *member) {
  progress_clear();
  printf("{\"event\": \"member\", \"id\": %zu, \"candidate\": %zu", member->id, member->candidate);
  put_options(sweep, member->values, member->seed);
  printf(", \"fold\": %zu, \"diverged\": %s%s, \"epochs\": %" PRId64, member->fold,
         truth(member->diverged), member->resumed ? ", \"resumed\": true" : "", member->epochs);
  if (member->kept_epoch >= 0 && !member->diverged)
    printf(", \"kept_epoch\": %" PRId64, member->kept_epoch);
  fputs(", \"measure\": ", stdout);
  put_figure(member->measure);
  put_scores(SCORES(member));
}

void emit_candidates(const Sweep *sweep) {
  progress_clear();
  for (size_t rank = 0, taken = 0;
       rank < sweep->candidates && (rank < LEADERBOARD_ROWS || taken < sweep->top); rank++) {
    const minnow_candidate *candidate = minnow_cursor_candidate(sweep->cursor, rank);
    taken += candidate->in_model;
    Members members = members_of(sweep, candidate);
    printf("{\"event\": \"candidate\", \"rank\": %zu, \"id\": %zu, \"member_ids\": [", rank + 1,
           candidate->id);
    for (size_t i = 0; i < members.count; i++)
      printf("%s%zu", i ? ", " : "", members.first + i);
    putchar(']');
    put_options(sweep, candidate->values, candidate->seed);
    printf(", \"top\": %s, \"diverged\": %s, \"epochs\": %.9g, \"mean\": ",
           truth(candidate->in_model), truth(candidate->diverged), members.epochs);
    put_figure(candidate->mean);
    if (members.count > 1) {
      fputs(", \"spread\": ", stdout);
      put_figure(candidate->spread);
    }
    put_scores(SCORES(candidate));
  }
  if (sweep->info->estimate) {
    printf("{\"event\": \"estimate\", \"rows\": %zu, \"dropped\": %zu", sweep->info->estimate->rows,
           sweep->info->dropped);
    put_scores(&(minnow_event){.validation = sweep->info->estimate});
  }
  flush_results();
}

void emit_test_score(const minnow_score *score) {
  printf("{\"event\": \"ensemble\", \"rows\": %zu", score->rows);
  put_scores(&(minnow_event){.test = score});
}

/* Whether a swept name gets a column of the log. The seed has one anyway. */
static bool is_logged(const Sweep *sweep, size_t name) {
  return strcmp(minnow_sweep_name(sweep->handle, name), "seed");
}

static bool is_column(const char *name) {
  bool is = !strcmp(name, "member") || !strcmp(name, "epoch") || !strcmp(name, "fold");
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; metric < METRIC_COUNT; metric++)
      is |= !strcmp(name, label_of("%s_%s", set_keys[set], metric_keys[metric]).text);
  return is;
}

minnow_status check_log_names(const Sweep *sweep) {
  for (size_t i = 0; sweep->job->log_path && i < sweep->names; i++) {
    const char *name = minnow_sweep_name(sweep->handle, i);
    if (is_column(name))
      return fail(MINNOW_BAD_USAGE,
                  "--log has a column \"%s\" of its own; call {%s} something else", name, name);
  }
  return MINNOW_OK;
}

static void log_header(FILE *stream, const Sweep *sweep) {
  fputs("member,", stream);
  put_epoch(stream, &sweep->columns, NULL);
  for (size_t i = 0; i < sweep->names; i++)
    if (is_logged(sweep, i)) {
      fputc(',', stream);
      put_cell(stream, minnow_sweep_name(sweep->handle, i), "", false);
    }
  fputs(",seed,fold\n", stream);
}

static void log_epoch(FILE *stream, const Sweep *sweep, const minnow_member *member,
                      const minnow_event *event) {
  Epoch epoch = history_note(&(History){0}, event);
  fprintf(stream, "%zu,", member->id);
  put_epoch(stream, &sweep->columns, &epoch);
  for (size_t i = 0; i < sweep->names; i++)
    if (is_logged(sweep, i)) {
      fputc(',', stream);
      put_cell(stream, member->values[i], "", false);
    }
  fprintf(stream, ",%" PRIu64 ",%zu\n", member->seed, member->fold);
}

static void log_member(FILE *stream, const Sweep *sweep, const minnow_member *member) {
  const minnow_event *event;
  for (size_t i = 0; (event = minnow_cursor_epoch(sweep->cursor, member->id, i)); i++)
    log_epoch(stream, sweep, member, event);
}

minnow_status write_members(FILE *stream, const void *context) {
  const Sweep *sweep = context;
  const minnow_sweep_info *info = sweep->info;
  log_header(stream, sweep);
  for (size_t id = 0; id < info->configurations * info->seeds * info->folds && !ferror(stream);
       id++) {
    const minnow_member *member = minnow_cursor_member(sweep->cursor, id);
    if (signal_received())
      return MINNOW_STOPPED;
    if (member)
      log_member(stream, sweep, member);
  }
  return MINNOW_OK;
}
