/* Results as text, CSV, JSON or .npy: the scores of epochs and of classes, and predictions. */
#ifndef MINNOW_RESULTS_H
#define MINNOW_RESULTS_H

#include "job/job.h"

enum { SET_TRAIN, SET_VALIDATION, SET_TEST, SET_COUNT };
enum { METRIC_LOSS, METRIC_ERROR, METRIC_RMSE, METRIC_COUNT };

/* epochs.c */
/* Joined by an underscore, these are the keys of JSON and the columns of a log. */
extern const char *const set_keys[SET_COUNT], *const metric_keys[METRIC_COUNT];
extern const char *const set_titles[SET_COUNT], *const metric_titles[METRIC_COUNT];
/* NULL if the event has no score for that set. */
const minnow_score *score_of(const minnow_event *event, int set);
double metric_of(const minnow_score *score, int metric);
/* Whether a metric's value is too large or too small to be shown with a fixed point. */
bool needs_exponent(double value, int metric);
void emit_epoch(const minnow_event *event);
/* A line of the table: the metrics of `event`, or their titles. */
void print_epoch(const minnow_event *event, bool titles);
void announce_best(const minnow_event *event);

/* history.c */
typedef struct {
  int64_t epoch;
  float metrics[SET_COUNT][METRIC_COUNT]; /* as a checkpoint keeps them; NaN if there is none */
} Epoch;

typedef struct {
  Epoch *epochs; /* those that were evaluated; for free() */
  size_t count, room;
  bool lost; /* some epochs, for want of memory */
  bool has_set[SET_COUNT], has_metric[METRIC_COUNT];
} History;

/* The metric that is shown beside the loss. */
static inline int second_metric(const History *history) {
  return history->has_metric[METRIC_ERROR] ? METRIC_ERROR : METRIC_RMSE;
}

void history_begin(History *history, const Job *job, const minnow_event *start);
/* Learns which metrics there are from those of `event`, and returns them without keeping them. */
Epoch history_note(History *history, const minnow_event *event);
void history_add(History *history, const minnow_event *event);
/* The cells of a log's line, or of its header if `epoch` is NULL. */
void put_epoch(FILE *stream, const History *history, const Epoch *epoch);

/* classes.c: how a classifier does on each class, and which it confuses. */
/* How many rows are of a class that the classifier does not know. */
size_t unknown_rows(const minnow_evaluation *evaluation);
/* Adds the metrics of the classes, as with_key does. */
json_t *with_classes(json_t *event, const minnow_model *model, const minnow_evaluation *evaluation);
void print_classes(const minnow_model *model, const minnow_evaluation *evaluation);

/* importances.c: how much each column matters to a model. */
typedef struct {
  size_t column;
  double rise; /* in the loss, when the column is shuffled */
} Importance;

typedef struct {
  Importance *columns; /* by falling rise; for free(), even after a failure */
  size_t count;
} Importances;

minnow_status find_importances(const Job *job, Importances *importances);
void emit_importances(const minnow_model *model, const Importances *importances);
void print_importances(const minnow_model *model, const Importances *importances);

/* predictions.c */
/* How predictions are laid out, and where they go. */
typedef struct {
  FILE *stream;
  bool terminal;
  enum { FORM_CSV, FORM_JSON, FORM_NPY, FORM_PNG } form;
  const minnow_model *model;
  const minnow_layer *layer; /* whose outputs the rows are */
  bool inner;                /* it was asked for, in place of the model's answers */
  size_t classes;            /* that the rows choose among; 0 if they are plain numbers */
  size_t inputs;             /* the columns of a table, or the numbers in a row */
  bool probabilities;
  const double *exact;      /* the next row's targets, if they are written in double precision */
  const float *spreads;     /* the next row's, if they are written */
  const float *derivatives; /* the next row's [outputs][inputs], if they are written */
  const double *error;      /* the next row's reconstruction error, if it replaces the outputs */
  const size_t *worst;      /* and the column with the largest */
  const minnow_data *part;  /* the current rows, with their kept columns */
} PredictionWriter;
/* What ends the header of a .npy file. NumPy has a blank before the brace, so the lack of one tells
 * predictions from data. */
#define NPY_ENDING "),}"
enum { NPY_PREAMBLE = 10 }; /* bytes before that header */
bool is_kept(const PredictionWriter *rows, const char *name);
void write_header(const PredictionWriter *rows, size_t count);
/* outputs[layer->outputs] belong to `row` of the part, which is row `index` of the file. */
void write_row(const PredictionWriter *rows, size_t row, size_t index, const float *outputs);
/* Moves each of the next row's pointers on by a row. */
void advance_row(PredictionWriter *rows);

#endif
