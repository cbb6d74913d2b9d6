/* What the files of minnow bench share. */
#ifndef MINNOW_BENCH_H
#define MINNOW_BENCH_H

#include "chart.h"
#include "cli.h"

typedef struct {
  Job *job;
  json_t *timings; /* the `timing` events so far; NULL once memory has run out */
  json_t *first;   /* of those, the first of the point in hand */
} Bench;

/* timings.c */
/* For save_file, with a finished Bench as the context. */
minnow_status draw_timings(FILE *stream, const void *context);

/* bench.c */
/* "width=64 batch=8" of such an event, but for the name `without`, which may be NULL. */
Label point_label(const json_t *timing, const char *without);

static inline double number_at(const json_t *timing, const char *key) {
  return json_number_value(json_object_get(timing, key));
}
static inline const char *text_at(const json_t *timing, const char *key) {
  return json_string_value(json_object_get(timing, key));
}

#endif
