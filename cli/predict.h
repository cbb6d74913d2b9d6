/* The forms that predictions are written in. */
#ifndef MINNOW_PREDICT_H
#define MINNOW_PREDICT_H

#include "cli.h"

/* rows.c */
/* How predictions are laid out, and where they go. */
typedef struct {
  FILE *stream;
  bool terminal;
  enum { FORM_CSV, FORM_JSON, FORM_NPY, FORM_PNG } form;
  const minnow_model *model;
  const minnow_layer *layer; /* whose outputs the rows are */
  bool inner;                /* it was asked for, in place of the model's answers */
  size_t classes;            /* that the rows choose among; 0 if they are plain numbers */
  bool probabilities;
  const double *exact;     /* the next row's targets, if they are written in double precision */
  const minnow_data *part; /* the rows in hand, with their kept columns */
} Rows;
/* What ends the header of a .npy file. NumPy has a blank before the brace, so the lack of one tells
 * predictions from data. */
#define NPY_ENDING "),}"
enum { NPY_PREAMBLE = 10 }; /* bytes before that header */
bool is_kept(const Rows *rows, const char *name);
void write_header(const Rows *rows, size_t count);
/* outputs[layer->outputs] belong to `row` of the part, which is row `index` of the file. */
void write_row(const Rows *rows, size_t row, size_t index, const float *outputs);

/* maps.c */
enum { MOST_BANDS = 32 };
/* Of the picture's border: red, green and blue. Not a grey, so that every map has an edge. */
#define MAPS_BACKGROUND 0xc6, 0xdb, 0xef
/* How many rows of an image layer's outputs a picture has room for. */
size_t maps_capacity(const minnow_layer *layer);
/* Writes outputs[rows][channels][height][width] as a PNG file. */
minnow_status write_maps(FILE *stream, const minnow_layer *layer, const float *outputs,
                         size_t rows);

/* recognise.c */
/* Whether the file is one that predict wrote, in the form of these rows. */
bool is_predictions(const char *path, const Rows *rows);
/* Of a file that passes for predictions by its columns: whether its numbers may be true values.
 * outputs[count][layer->outputs] are this run's first. */
bool may_hold_truth(const char *path, const Rows *rows, const float *outputs, size_t count);

#endif
