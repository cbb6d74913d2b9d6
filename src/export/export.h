/* What the writers of both formats share: the row that an exported model takes, and the way from it
 * to each net's inputs.
 *
 * That row has one number for each of a table's columns, or else the net's own inputs. A text
 * column holds the number of its category, and NaN is a missing cell. */
#ifndef MN_EXPORT_H
#define MN_EXPORT_H

#include "model/model.h"
#include "model/producer.h"

/* One net's inputs: scaled = isnan(raw) ? fill : (raw - origin - shift) * gain. */
typedef struct {
  size_t groups;   /* equal parts of the inputs, each with its own entry of the next four */
  double *origins; /* NULL unless some mean is far from 0: it comes off before any rounding */
  float *shifts, *gains;
  float *fills; /* NULL if the net has nothing to put in a missing cell's place */
  /* Where there is a text column: */
  int32_t *columns; /* [inputs]: the one that each input comes from */
  int32_t *places;  /* the input that each category sets, or -1; column after column */
} Intake;

/* target = output * spread + mean, by group. Free `spreads`, which holds both. */
typedef struct {
  size_t groups;
  float *spreads, *means;
} Unscaling;

typedef struct {
  const minnow_model *model;
  const minnow_model *nets; /* its members, or itself */
  size_t net_count;
  Shape input, output; /* of a row */
  bool has_text;
  size_t category_count; /* of all columns */
  size_t coarse_input;   /* from 1: the first that float32 would blur; else 0 */
} Export;

/* How many categories a column of the exported row has numbers for, and the one of a number. */
static inline size_t numbered(const Field *field) {
  return field->categories.count + field->pooled.count;
}
static inline const char *category_of(const Field *field, size_t number) {
  size_t own = field->categories.count;
  return number < own ? field->categories.names[number] : field->pooled.names[number - own];
}

static inline bool scales_targets(const minnow_model *net) {
  return net->target_scaling.mean || net->target_scaling.divisor != 1;
}

/* intake.c */
Export mn_export_describe(const minnow_model *model);
/* Fills a zeroed intake, which is to be released even after a failure. `wide` says that the row
 * comes as doubles. */
Status mn_intake_find(Intake *intake, const Export *export, const minnow_model *net, bool wide);
void mn_intake_release(Intake *intake);
Status mn_unscaling_find(Unscaling *unscaling, const minnow_model *net);
typedef struct {
  char text[2 * sizeof(Phrase)];
} Reason;
/* Of the coarse input, for a note. */
Reason mn_coarse_text(const Export *export);

/* onnx.c and c_files.c */
Status mn_export_onnx(const Export *export, const char *path);
Status mn_export_c(const Export *export, const char *path);

#endif
