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
  const minnow_data *part; /* the rows in hand, with their kept columns */
} Rows;
void write_header(const Rows *rows, size_t count);
/* outputs[layer->outputs] belong to `row` of the part, which is row `index` of the file. */
void write_row(const Rows *rows, size_t row, size_t index, const float *outputs);

/* maps.c */
enum { MOST_BANDS = 32 };
/* How many rows of an image layer's outputs a picture has room for. */
size_t maps_capacity(const minnow_layer *layer);
/* Writes outputs[rows][channels][height][width] as a PNG file. */
minnow_status write_maps(FILE *stream, const minnow_layer *layer, const float *outputs,
                         size_t rows);

#endif
