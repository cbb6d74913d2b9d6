/* Post-training quantisation: a model's nets in int8, calibrated on a sample of rows.
 *
 * Weights are symmetric, with a scale for each channel. The values between layers have one scale
 * and one zero point for each tensor, but the net's inputs may have their own. */
#ifndef MN_INT8_H
#define MN_INT8_H

#include "export/export.h"
#include "export/int8_types.h"

enum {
  MOST_CALIBRATION_ROWS = 2000,
  MOST_TERMS = 1 << 16, /* of a sum, which then fits in int32 */
  TABLE_KNOTS = 257,
};

typedef struct {
  double low, high;
} Range;
#define EMPTY_RANGE ((Range){.low = INFINITY, .high = -INFINITY})

static inline void widen(Range *range, double value) {
  range->low = value < range->low ? value : range->low;
  range->high = value > range->high ? value : range->high;
}

/* An int8 code stands for step * (code - zero). */
typedef struct {
  double step, zero;
} Grid;

/* An integer of the row or of the outputs stands for origin + step * integer. */
typedef struct {
  double origin, step;
} Unit;

static inline int32_t nearest(double value, double least, double most) {
  return (int32_t)fmin(fmax(round(value), least), most);
}

/* The calibration rows. */
typedef struct {
  size_t rows;
  double *cells;   /* [rows][the exported row] */
  double *answers; /* [rows][outputs]: the float model's */
} Sample;

/* What the float net does on the sample. Each is [body_count]. */
typedef struct {
  Range *ranges;  /* of each layer's result */
  double **means; /* of a matmul's input: for each channel of a convolution, else for each number */
} Calibration;

/* X(id, the name of its routine before _int8) */
#define INT8_STEPS(X)                                                                              \
  X(DENSE, dense)                                                                                  \
  X(CONV, conv)                                                                                    \
  X(CONV_POOL, conv_pool)                                                                          \
  X(POOL, pool)                                                                                    \
  X(AFFINE, affine)                                                                                \
  X(LAYERNORM, layernorm)                                                                          \
  X(SAVE_SKIP, save_skip)                                                                          \
  X(ADD_SKIP, add_skip)

typedef enum {
#define X(id, name) STEP_##id,
  INT8_STEPS(X)
#undef X
} StepKind;

/* A step, with what its constants were made from. It owns all that `step` points to. */
typedef struct {
  StepKind kind;
  const Layer *first, *last; /* those that it stands for */
  Grid in, unpooled, out;
  Int8Step step;
  Int8Window window;
  Int8Pool pool;
  float *weight_steps; /* [channels], of a matmul */
  int32_t *biases;     /* [channels], in steps of its sums, for inputs less their zero point */
} Stage;

/* How one input of a net follows from the exported row, in floating point. */
typedef struct Source Source;

typedef struct {
  const minnow_model *model;
  InputTables tables;
  Source *sources; /* [the first layer's inputs] */
  /* [the same]: a grid for each, from which it goes on with a step of 1; or NULL. */
  Grid *input_grids;
  Grid input_grid;
  Int8Encoding encoding;
  size_t place_count, code_count;
  Stage *stages;
  size_t stage_count;
  size_t start, work; /* in bytes: where the inputs go, and all that it works in */
  Int8Output *outputs;
  size_t output_run; /* how many outputs in a row each of those serves */
} Int8Net;

struct Int8Model {
  Int8Net *nets; /* [net_count] */
  size_t net_count;
  bool takes_bytes;                 /* and else int32 */
  Unit *input_units, *output_units; /* for each channel of the row, and of the outputs */
  size_t work;                      /* in int32, with an ensemble's one more set of outputs */
};

static inline Unit input_unit(const Export *export, size_t index) {
  return export->int8->input_units[index / shape_places(export->input)];
}
static inline Unit output_unit(const Export *export, size_t index) {
  return export->int8->output_units[index / shape_places(export->output)];
}

/* int8.c */
/* Gives the export its `int8`, and the report its agreement. */
Status mn_int8_make(Export *export, const minnow_data *data, minnow_export_report *report);
void mn_int8_free(Int8Model *int8);
/* Tells the observer how far a pass over the sample is. Each net takes one, and then the agreement.
 */
Status mn_int8_progress(const Export *export, size_t pass, size_t row, size_t rows);

/* int8_sample.c */
/* Fills a zeroed sample. Free its arrays even after a failure. */
Status mn_int8_take_sample(Sample *sample, const Export *export, const minnow_data *data);
/* Leaves out wild rows, and notes that, or that the rows are few. The nets need their sources. */
Status mn_int8_vet_sample(Sample *sample, const Export *export, const minnow_data *data);

/* int8_units.c */
/* Chooses the units of export->int8. */
Status mn_int8_find_units(const Export *export, const Sample *sample, const minnow_data *data);

/* int8_inputs.c */
Status mn_int8_find_sources(Int8Net *net, const Export *export);
/* The float net's inputs for one exported row. */
void mn_int8_float_inputs(const Int8Net *net, const double *cells, float *inputs);
/* The largest size among those of them that come from numbers. */
double mn_int8_reach(const Int8Net *net, const double *cells);
/* Chooses the inputs' grids, and makes the encoding. */
Status mn_int8_make_encoding(Int8Net *net, const Export *export, const Sample *sample);

/* int8_calibrate.c */
/* Fills a zeroed calibration, which is to be released even after a failure. */
Status mn_calibrate(Calibration *calibration, const Int8Net *net, const Export *export,
                    const Sample *sample);
void mn_calibration_release(Calibration *calibration, const Net *net);

/* int8_layers.c */
/* The grid that spans a range, and has a code for 0. */
Grid mn_grid_over(Range range);
/* The integer form of factor * x + offset. */
Int8Scale mn_int8_scale(double factor, double offset);
/* Whether the first layer that does anything can take a grid for each input into its constants. */
bool mn_takes_input_grids(const Net *net);
Status mn_int8_make_stages(Int8Net *net, const Calibration *calibration);

/* int8_run.c */
/* What NAME_predict_int8 of the C export does. */
void mn_int8_predict(const Export *export, const int32_t *in, int32_t *out, int32_t *work);

#endif
