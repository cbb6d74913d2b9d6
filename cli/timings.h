/* The timings of minnow bench, as they are kept for its picture. */
#ifndef MINNOW_TIMINGS_H
#define MINNOW_TIMINGS_H

#include "report.h"

typedef struct Timing Timing;

/* Start from zeroes but for `layers`. */
typedef struct {
  const char *layers; /* as they were typed, with any {NAME}; or NULL */
  Timing *all;
  size_t count;
  size_t devices; /* every point of the grid has them all, in one order */
  char **names;   /* of the grid, up to a NULL */
  Label title, subtitle;
} Timings;

/* Takes a MINNOW_EVENT_TIMING. */
minnow_status timings_add(Timings *timings, const minnow_event *event);
/* For save_file, with the Timings as the context. */
minnow_status draw_timings(FILE *stream, const void *context);
void timings_release(Timings *timings);

/* "width=64 batch=8", but for the name `without`, which may be NULL. */
Label point_label(const char *const *names, const char *const *values, const char *without);

#endif
