/* What the writers of both formats share: the row that an exported model takes, and the
 * preprocessing that turns it into each net's inputs.
 *
 * That row has one number for each of a table's columns, or else the net's own inputs. A text
 * column holds the number of its category, a date its seconds, and NaN or a sentinel is a missing
 * cell. */
#ifndef MN_EXPORT_H
#define MN_EXPORT_H

#include "model/fold.h"
#include "model/producer.h"
#include "prepare/cells.h"

#include <math.h>

/* One net's input preprocessing: scaled = isnan(raw) ? fill : (raw - origin - shift) * factor. */
typedef struct {
  size_t groups;   /* equal parts of the inputs, each with its own entry of the next four */
  double *origins; /* NULL unless some mean is far from 0: it comes off before any rounding */
  float *shifts, *factors;
  float *fills; /* NULL if the net has nothing to put in a missing cell's place */
  /* Text, dates and encodings go by rules instead, with an origin for each feature: */
  Rules rules; /* whose codebook is the exported row's numbers */
  size_t variables;
} InputTables;

static inline double origin_in(const InputTables *tables, Variable variable) {
  return tables->origins && !is_text(variable) ? tables->origins[variable.feature] : 0;
}

/* The inverse of one net's target scaling: output * spread + mean, by group. Free `spreads`, which
 * holds both. */
typedef struct {
  size_t groups;
  float *spreads;
  float *means; /* 0 where the export's `offsets` stand for them; NULL if that leaves none */
} Unscaling;

typedef struct Int8Model Int8Model; /* int8.h */

typedef struct {
  const minnow_model *model;
  const minnow_model *nets; /* its members, or itself */
  size_t net_count;
  Shape input, output; /* of a row */
  bool has_text, has_dates;
  size_t category_count;              /* of all columns */
  size_t coarse_input, coarse_output; /* from 1: the first that float32 would blur; else 0 */
  /* With a coarse output: the mean of the nets' target means, by group, or 0 where float32 will do.
   * The nets run and are averaged in float32 without them, and these are added last, in double
   * precision. */
  double *offsets;
  size_t offset_groups;
  double *sentinels; /* the numbers among the words of the option "missing" */
  size_t sentinel_count;
  FoldedNet *folded;    /* [net_count], if any net has a batchnorm; else NULL */
  minnow_model *copies; /* likewise: the models of those, which `nets` then points to */
  Int8Model *int8;      /* or NULL: the same nets, quantised */
} Export;

/* How many categories a column of the exported row has numbers for, and the one of a number. */
static inline size_t numbered(const Field *field) {
  return field->categories.count + field->pooled.count;
}
static inline const char *category_of(const Field *field, size_t number) {
  size_t own = field->categories.count;
  return number < own ? field->categories.names[number] : field->pooled.names[number - own];
}

static inline bool has_target_scaling(const minnow_model *net) {
  return net->target_scaling.mean || net->target_scaling.divisor != 1;
}

/* The link function, or the exponential that undoes a logarithm. */
static inline int link_of(const minnow_model *net) {
  return net->log_targets ? LINK_EXP : loss_link(net->net.loss);
}

/* Whether the export's offsets can stand for its target means, as they cannot for logarithms. */
static inline bool has_offsets(const minnow_model *net) {
  return net->target_scaling.mean && !net->log_targets;
}

/* Whether one does stand for the mean of that group of the net's targets. */
static inline bool is_offset(const Export *export, const minnow_model *net, size_t group) {
  return export->offsets && has_offsets(net) &&
         (net->target_scaling.groups < export->offset_groups || export->offsets[group] != 0);
}

/* What a sentinel is in a row of floats; NaN, which equals no cell, if it would pass for 0. */
static inline float float_sentinel(double sentinel) {
  return (float)sentinel != 0 || sentinel == 0 ? (float)sentinel : NAN;
}

static inline bool is_pool(const Layer *layer) {
  return layer->kind == LAYER_MAXPOOL || layer->kind == LAYER_AVGPOOL;
}

/* 0 for a layer that has no window. */
static inline size_t window_taps(const Layer *layer) {
  return (size_t)layer->window.size_y * (size_t)layer->window.size_x;
}

/* The height of the stack of skip connections after `layer`, given that before it. */
static inline size_t skips_after(const Layer *layer, size_t before) {
  size_t size = shape_size(layer->out);
  return before + (layer->kind == LAYER_FORK ? size : 0) -
         (layer->kind == LAYER_RESIDUAL ? size : 0);
}

/* A kind of file. Its two allow-lists are asked first, so `write` meets only what they have. */
typedef struct {
  const char *name;
  bool (*has_layer)(const Layer *layer); /* by its kind and its row-wise formula */
  bool (*has_link)(int link);            /* a LINK_ value */
  Status (*write)(const Export *export, const char *path);
} ExportFormat;
extern const ExportFormat mn_onnx_format, mn_c_format;

/* describe.c */
/* Fills an export, which is to be released even after a failure. */
Status mn_export_describe(Export *export, const minnow_model *model);
/* Makes the nets copies with their batchnorms folded away, if they have any. */
Status mn_export_fold(Export *export);
void mn_export_release(Export *export);
/* Notes that float32 is too coarse for the coarse input or output, if there is one, "so `cure`". */
void mn_note_coarse(const Export *export, bool output, const char *cure);

/* c_size.c */
/* Sets the report's sizes, which are those of the C export whatever the format. */
Status mn_export_measure(const Export *export, minnow_export_report *report);

/* preprocessing.c */
/* Fills zeroed tables, which are to be released even after a failure. `wide` says that the row
 * comes as doubles. */
Status mn_input_tables_find(InputTables *tables, const Export *export, const minnow_model *net,
                            bool wide);
/* The same, by rules even where scales would do. */
Status mn_input_rules_find(InputTables *tables, const Export *export, const minnow_model *net,
                           bool wide);
void mn_input_tables_release(InputTables *tables);
Status mn_unscaling_find(Unscaling *unscaling, const Export *export, const minnow_model *net);
/* The least of each output of a net that has `never_negative`, or -INFINITY. It is below 0 by any
 * target mean that the export's offsets add later. Free floors[outputs]. */
Status mn_floors_find(float **floors, const Export *export, const minnow_model *net);

#endif
