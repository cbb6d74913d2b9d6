/* The pictures that commands draw: learning curves, evaluations, feature maps and timings. */
#ifndef MINNOW_PLOTS_H
#define MINNOW_PLOTS_H

#include "results/results.h"

/* curves.c */
/* `what`, and the name of the data. */
Label data_title(const Job *job, const char *what);
minnow_status write_curves(FILE *stream, const History *history, const Job *job);

/* evaluation.c */
typedef struct {
  const Job *job;
  const minnow_evaluation *evaluation;
  const Importances *importances; /* which may have no columns */
} EvaluationPlot;
/* For save_file, with an EvaluationPlot as the context. */
minnow_status draw_evaluation(FILE *stream, const void *context);

/* feature_maps.c */
enum { MOST_BANDS = 32 };
/* Of the picture's border: red, green and blue. Not a grey, so that every map has an edge. */
#define MAPS_BACKGROUND 0xc6, 0xdb, 0xef
/* How many rows of an image layer's outputs a picture has room for. */
size_t maps_capacity(const minnow_layer *layer);
/* Writes outputs[rows][channels][height][width] as a PNG file. */
minnow_status write_maps(FILE *stream, const minnow_layer *layer, const float *outputs,
                         size_t rows);

/* timings.c */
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
