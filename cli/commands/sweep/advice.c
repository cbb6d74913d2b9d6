/* What a user may do after a sweep: widen a grid, and train the best candidate on all rows. */
#include "commands/commands.h"
#include "commands/sweep/sweep.h"

#include <inttypes.h>
#include <stdlib.h>

/* How many swept names are of --grid. They come before those of --range. */
static size_t grid_count(const Sweep *sweep) {
  size_t count = sweep->names;
  for (const char *at = minnow_options_get(sweep->job->options, "range"); at && *at; at++)
    count -= *at == '=';
  return count;
}

static void note_edge(const Sweep *sweep, size_t index) {
  SweptValues values;
  summarise_values(sweep, index, &values);
  if (signal_received())
    return;
  const char *name = minnow_sweep_name(sweep->handle, index), *text = values.texts[0];
  double best = parse_number(text);
  bool can_fall = best > (values.whole ? 1 : 0);
  bool tied = sweep->undiverged > 1 && mean_at(sweep, 0) == mean_at(sweep, 1);
  if (values.numeric && values.count >= 3 && !tied && strcmp(name, "seed") &&
      (best == values.high || (best == values.low && can_fall)))
    say(stderr, "Note:   the best %s, %s, is the %s that was tried; a %s one may be better", name,
        text, best == values.high ? "highest" : "lowest", best == values.high ? "higher" : "lower");
}

/* Writes `text` as one word, quoted for a shell. */
static void put_word(FILE *stream, const char *text) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-=.,:/";
  const char *quote = text[strspn(text, plain)] ? "'" : "";
  fputs(quote, stream);
  for (; *text; text++)
    if (*text == '\'')
      fputs("'\\''", stream);
    else
      fputc(*text, stream);
  fputs(quote, stream);
}

/* Whether the option describes the net and its steps, and not what is held out or when to stop. */
static bool applies_to_retraining(const minnow_option *option) {
  return option_group(&train_command, option) && option->group != MINNOW_GROUP_CHECKPOINT &&
         !is_among(option->name,
                   (const char *[]){"epochs", "validation", "folds", "fold", "split-seed",
                                    "patience", "min-gain", "seed", NULL});
}

static bool belongs_to_a_net(const minnow_option *option) {
  return option->group & (MINNOW_GROUP_NET | MINNOW_GROUP_TRAINING) ||
         !strcmp(option->name, "precision");
}

/* A hint needs this before any sweep exists. test_sweep_hints checks it against the library. */
bool can_be_swept(const minnow_option *option) {
  return belongs_to_a_net(option) &&
         !is_among(option->name,
                   (const char *[]){"preset", "loss", "target-scale", "shape", "eval-every",
                                    "validation", "folds", "fold", "split-seed", NULL});
}

/* The layers are always stated, since the default net follows the number of rows. */
static void put_option(FILE *stream, const Job *job, const minnow_options *best,
                       const minnow_option *option) {
  const char *name = option->name;
  const char *value = minnow_options_get(belongs_to_a_net(option) ? best : job->options, name);
  bool chosen = !strcmp(name, "layers") || !strcmp(name, "preset") || was_typed(job, name) ||
                is_swept(job, name);
  if (!value || !(option->argument ? chosen : !strcmp(value, "true")))
    return;
  fprintf(stream, " --%s", name);
  if (option->argument) {
    fputc(' ', stream);
    put_word(stream, value);
  }
}

static void put_command(FILE *stream, const Sweep *sweep) {
  const Job *job = sweep->job;
  const minnow_candidate *best = minnow_cursor_candidate(sweep->cursor, 0);
  const minnow_model *net = minnow_model_member(job->model, 0);
  const minnow_options *options = minnow_model_options(net ? (minnow_model *)net : job->model);
  const char *data = job->data_path;
  fprintf(stream, "minnow train %s", data[0] == '-' && data[1] ? "./" : "");
  put_word(stream, data);
  for (size_t i = 0; minnow_option_at(i); i++)
    if (applies_to_retraining(minnow_option_at(i)))
      put_option(stream, job, options, minnow_option_at(i));
  fprintf(stream, " --seed %" PRIu64 " --epochs %.0f", best->seed,
          members_of(sweep, best).kept_epochs);
  if (was_typed(job, "group") ||
      was_typed(job, "time")) /* these hold rows out under --epochs too */
    fputs(" --validation 0", stream);
}

void advise(const Sweep *sweep) {
  if (minnow_options_get(sweep->job->options, "only") || is_search(sweep->job))
    return; /* nothing was compared, or no one net is the result */
  for (size_t i = 0; i < grid_count(sweep); i++)
    note_edge(sweep, i);
  if (!model_of(sweep))
    return;
  char *command = NULL;
  size_t size;
  FILE *stream = open_memstream(&command, &size);
  if (!stream)
    return;
  put_command(stream, sweep);
  if (!fclose(stream) && command) {
    say(stderr, "Best:   to train it on all of the rows, for the epochs that did best:");
    say(stderr, "        %s", command);
  }
  free(command);
}
