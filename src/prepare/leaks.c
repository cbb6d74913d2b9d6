/* Sorts a sample of rows by one input, and predicts each row's target by its neighbour's. That
 * finds any smooth or one-to-one relation, and needs no fit. */
#include "prepare/create.h"

#include "math/random.h"

#include <math.h>
#include <stdlib.h>

enum {
  FEWEST_ROWS = 50,
  QUICK_ROWS = 64, /* which rule out nearly all inputs */
  SAMPLE_ROWS = 4096,
  FEWEST_ERRORS = 20, /* that a random order makes among classes, for fewer to mean anything */
  WIDEST_ARRAY = 256,
  MOST_NOTES = 3,
};
/* The most unexplained_fraction for a leak, in the whole sample and in the quick one: */
#define LEAKY_FRACTION 0.01
#define QUICK_FRACTION 0.5

typedef struct {
  double target, input; /* in that order, for compare_doubles */
  size_t place;         /* in the sample, whose order is random */
} Pair;

static int by_input(const void *first, const void *second) {
  const Pair *a = first, *b = second;
  return a->input != b->input ? (a->input > b->input) - (a->input < b->input)
                              : (a->place > b->place) - (a->place < b->place);
}

static double neighbours_error(const Pair *pairs, size_t count, bool classes) {
  double error = 0;
  for (size_t i = 1; i < count; i++) {
    double difference = pairs[i].target - pairs[i - 1].target;
    error += classes ? difference != 0 : difference * difference;
  }
  return error;
}

/* Where the error of `count` rows, sorted by the input, lies between that of a perfect order at 0
 * and that of a random one at 1. NaN if the rows say too little. */
static double unexplained_fraction(const minnow_data *data, const double *values, bool classes,
                                   size_t input, Pair *pairs, size_t count) {
  size_t rows = data->rows - data->validation_rows;
  for (size_t i = 0; i < count; i++) {
    size_t row = shuffled(0, (unsigned)rows, (unsigned)i);
    double value = raw_input(data, row, input);
    pairs[i] = (Pair){.input = isnan(value) ? INFINITY : value,
                      .target = data->labels ? values[data->labels[row]] : exact_target(data, row),
                      .place = i};
  }
  double chance = neighbours_error(pairs, count, classes);
  qsort(pairs, count, sizeof *pairs, by_input);
  double error = neighbours_error(pairs, count, classes);
  qsort(pairs, count, sizeof *pairs, compare_doubles);
  double least = neighbours_error(pairs, count, classes);
  return chance - least > (classes ? FEWEST_ERRORS : 0) ? (error - least) / (chance - least) : NAN;
}

static void look_for_leaks(const minnow_model *model, const minnow_data *data, double *values,
                           Pair *pairs) {
  size_t rows = data->rows - data->validation_rows, notes = 0;
  bool classes = model->classes.count;
  for (size_t i = 0; i < data->classes.count; i++)
    if (classes || !mn_parse_real(data->classes.names[i], &values[i]))
      values[i] = (double)i;
  for (size_t i = 0; notes < MOST_NOTES && i < data->features; i++) {
    if ((data->cells && data->schema.inputs[i].is_date) ||
        unexplained_fraction(data, values, classes, i, pairs, min_size(rows, QUICK_ROWS)) >
            QUICK_FRACTION ||
        !(unexplained_fraction(data, values, classes, i, pairs, min_size(rows, SAMPLE_ROWS)) <=
          LEAKY_FRACTION))
      continue;
    notes++;
    mn_note(&model->options,
            "%s alone all but determines the target; if it will not be known when you predict, the "
            "scores are false, so %s",
            mn_column_text(data->cells ? &data->schema.inputs[i].about
                                       : &(minnow_column){.position = i + 1})
                .text,
            data->cells ? "--drop it" : "leave it out");
  }
}

Status mn_note_leaks(const minnow_model *model, const minnow_data *data) {
  if (data->features < 2 || data->rows - data->validation_rows < FEWEST_ROWS ||
      target_columns(data) != 1 || is_autoencoder(model) || model->net.input.height ||
      (!data->cells && data->features > WIDEST_ARRAY))
    return MINNOW_OK;
  double *values; /* [classes]: what each label counts as */
  Pair *pairs = NULL;
  TRY(ALLOCATE(values, data->classes.count));
  Status status = ALLOCATE(pairs, min_size(data->rows, SAMPLE_ROWS));
  if (!status)
    look_for_leaks(model, data, values, pairs);
  free(pairs);
  free(values);
  return status;
}
