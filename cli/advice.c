/* What a user may do after a sweep: widen a grid, and train the best candidate on all rows. */
#include "sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void note_edge(const Sweep *sweep, size_t index) {
  Values values;
  survey_values(sweep, index, &values);
  const char *name = minnow_sweep_name(sweep->handle, index), *text = values.texts[0];
  double best = number_in(text);
  bool can_fall = best > (values.whole ? 1 : 0);
  bool tied = sweep->sound > 1 && mean_at(sweep, 0) == mean_at(sweep, 1);
  if (values.numeric && values.count >= 3 && !tied &&
      (best == values.high || (best == values.low && can_fall)))
    say(stderr, "Note:   the best %s, %s, is the %s that was tried; a %s one may be better", name,
        text, best == values.high ? "highest" : "lowest", best == values.high ? "higher" : "lower");
}

/* NULL unless the first `length` bytes of `name` are swept. */
static const char *swept_value(const Sweep *sweep, const minnow_candidate *best, const char *name,
                               size_t length) {
  for (size_t i = 0; i < sweep->names; i++) {
    const char *swept = minnow_sweep_name(sweep->handle, i);
    if (strlen(swept) == length && !strncmp(swept, name, length))
      return best->values[i];
  }
  return NULL;
}

/* One word for a shell. With `best`, its values fill in any {NAME}. */
static void put_word(FILE *stream, const char *text, const Sweep *sweep,
                     const minnow_candidate *best) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-=.,:/";
  const char *quote = text[strspn(text, plain)] ? "'" : "";
  fputs(quote, stream);
  for (; *text; text++) {
    size_t length = best && *text == '{' ? strcspn(text, "}") : 0;
    const char *value =
        length && text[length] ? swept_value(sweep, best, text + 1, length - 1) : NULL;
    if (value)
      fputs(value, stream);
    else if (*text == '\'')
      fputs("'\\''", stream);
    else
      fputc(*text, stream);
    text += value ? length : 0;
  }
  fputs(quote, stream);
}

/* Whether the option describes the net and its steps, and not what is held out or when to stop. */
static bool carries_over(const minnow_option *option) {
  static const char *const others[] = {"epochs",   "validation", "folds", "split-seed",
                                       "patience", "min-gain",   "seed"};
  for (size_t i = 0; i < COUNT(others); i++)
    if (!strcmp(option->name, others[i]))
      return false;
  return option_group(&train_command, option) && option->group != MINNOW_GROUP_CHECKPOINT;
}

static void put_option(FILE *stream, const Sweep *sweep, const minnow_candidate *best,
                       const minnow_option *option) {
  const Job *job = sweep->job;
  bool layers = !strcmp(option->name, "layers");
  const char *value = swept_value(sweep, best, option->name, strlen(option->name));
  if (!value && json_object_get(job->typed, option->name))
    value = minnow_options_get(job->options, option->name);
  if (!value && layers && !is_swept(job, "loss")) /* the default net follows the number of rows */
    value = setting(job, "layers");
  if (!value || (!option->argument && strcmp(value, "true")))
    return;
  fprintf(stream, " --%s", option->name);
  if (option->argument) {
    fputc(' ', stream);
    put_word(stream, value, sweep, layers ? best : NULL);
  }
}

static void put_command(FILE *stream, const Sweep *sweep) {
  const minnow_candidate *best = minnow_sweep_candidate(sweep->handle, 0);
  const char *data = sweep->job->data_path;
  fprintf(stream, "minnow train %s", data[0] == '-' && data[1] ? "./" : "");
  put_word(stream, data, sweep, NULL);
  for (size_t i = 0; minnow_option_at(i); i++)
    if (carries_over(minnow_option_at(i)))
      put_option(stream, sweep, best, minnow_option_at(i));
  fprintf(stream, " --seed %" PRIu64 " --epochs %.0f", best->seed,
          members_of(sweep, best).kept_epochs);
}

void advise(const Sweep *sweep) {
  if (sweep->candidates < sweep->info->configurations * sweep->info->seeds ||
      sweep->info->members < sweep->info->folds)
    return; /* under --only, nothing was compared */
  for (size_t i = 0; i < sweep->names; i++)
    note_edge(sweep, i);
  char *command = NULL;
  size_t size;
  FILE *stream = open_memstream(&command, &size);
  if (!stream)
    return;
  put_command(stream, sweep);
  if (!fclose(stream) && command) {
    say(stderr, "Best:   to train it on all of the rows:");
    say(stderr, "        %s", command);
  }
  free(command);
}
