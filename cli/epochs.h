/* The scores of a run's epochs: as they are printed, and as they are kept for a log or a plot. */
#ifndef MINNOW_EPOCHS_H
#define MINNOW_EPOCHS_H

#include "cli.h"

enum { SET_TRAIN, SET_VALIDATION, SET_TEST, SET_COUNT };
enum { FIGURE_LOSS, FIGURE_ERROR, FIGURE_RMSE, FIGURE_COUNT };

/* epochs.c */
/* Joined by an underscore, these are the keys of JSON and the columns of a log. */
extern const char *const set_keys[SET_COUNT], *const figure_keys[FIGURE_COUNT];
extern const char *const set_titles[SET_COUNT];
/* NULL if the event has none for that set. */
const minnow_score *score_of(const minnow_event *event, int set);
double figure_of(const minnow_score *score, int figure);
void emit_epoch(const minnow_event *event);
/* A line of the table: the figures of `event`, or their titles. */
void print_epoch(const minnow_event *event, bool titles);
void announce_best(const minnow_event *event);

/* history.c */
typedef struct {
  int64_t epoch;
  float figures[SET_COUNT][FIGURE_COUNT]; /* as a checkpoint keeps them; NaN if there is none */
} Epoch;

typedef struct {
  Epoch *epochs; /* those that were evaluated; for free() */
  size_t count, room;
  bool lost; /* some, for want of memory */
  bool has_set[SET_COUNT], has_figure[FIGURE_COUNT];
} History;

void history_begin(History *history, const Job *job, const minnow_event *start);
/* Learns which figures there are from those of `event`, and returns them without keeping them. */
Epoch history_note(History *history, const minnow_event *event);
void history_add(History *history, const minnow_event *event);
/* The cells of a log's line, or of its header if `epoch` is NULL. */
void put_epoch(FILE *stream, const History *history, const Epoch *epoch);

/* plot.c */
/* `what`, and the name of the data. */
Label data_title(const Job *job, const char *what);
minnow_status write_plot(FILE *stream, const History *history, const Job *job);

#endif
