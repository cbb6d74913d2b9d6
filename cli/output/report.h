/* What the tool says: results, notes, errors and progress. Any function of the tool that returns a
 * failure has already told the user why. */
#ifndef MINNOW_REPORT_H
#define MINNOW_REPORT_H

#include "output/text.h"

#include <minnow/minnow.h>

#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))
#define TRY(call)                                                                                  \
  do {                                                                                             \
    minnow_status tried = (call);                                                                  \
    if (tried)                                                                                     \
      return tried;                                                                                \
  } while (0)
/* For a call into the library, whose message has yet to be shown. */
#define CALL(call) TRY(reported(call))

/* report.c */
/* One line, written as by put_text. */
PRINTF_LIKE void say(FILE *stream, const char *format, ...);
PRINTF_LIKE minnow_status fail(minnow_status status, const char *format, ...);
minnow_status out_of_memory(void);
/* Shows the library's message if `status` is a failure, and returns it. */
minnow_status reported(minnow_status status);
/* Rounded to `digits` significant digits; null if it is not finite. */
json_t *real_json(double value, int digits);
/* A score's error or rmse: NULL, to be left out, where it does not apply. */
json_t *metric_json(double value);
/* NULL, to be left out, for 0. */
json_t *count_json(size_t count);
/* These take both values, and return the first; or NULL if memory ran out, now or for either. */
json_t *with_key(json_t *object, const char *key, json_t *value);
json_t *with_item(json_t *array, json_t *item);
enum { SCORE_DIGITS = 9, TIME_DIGITS = 12 };
/* Prints one line of JSON, and takes `event`. NULL stands for a failed allocation. */
void emit(json_t *event);
/* For results that were written with no flush of their own. */
void flush_results(void);
/* Fails if any result could not be written to stdout. */
minnow_status finish_results(void);

/* sink.c: a stdio stream onto a file that appears whole or not at all. */
typedef struct {
  FILE *stream;
  minnow_writer *file;
  minnow_status status; /* of the first failed write to `file` */
} Sink;
/* Takes a zeroed sink, which is to be closed even after a failure. No path means stdout. */
minnow_status sink_open(Sink *sink, const char *path);
/* Keeps the file only if all went well, which `status` says so far. */
minnow_status sink_close(Sink *sink, minnow_status status);
/* Opens, writes and closes one, and says so. Does nothing if there is no path. */
minnow_status save_file(const char *path, minnow_status (*write)(FILE *stream, const void *context),
                        const void *context);

/* progress.c */
double seconds_now(void);
enum { NO_FRACTION = -1 }; /* the title alone */
void progress_draw(const char *title, double fraction);
void progress_clear(void);

#endif
