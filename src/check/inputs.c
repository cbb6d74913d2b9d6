/* Whether the rows reach the net in a size and an order that it can learn from. */
#include "check/check.h"

#include <math.h>

/* Starting weights and the usual rates suit inputs of about 1. Measurements up to ten or so still
 * train well, and pixels from 0 to 255 do not. This is a root mean square. */
#define LARGE_INPUT 20.0
/* Inputs that all vary by less need weights that training takes an age to grow. */
#define TINY_SPAN 0.01
/* No one rate suits two inputs whose spans differ by this factor. */
#define WILD_RATIO 1000.0
/* After so many batches of one class, and so many rows, a net has forgotten the others. */
enum { LONG_RUN_BATCHES = 3, LONG_RUN_ROWS = 40 };

typedef struct {
  size_t index;
  double low, high, size;
  bool sparse; /* it is mostly zero, like a pixel at the edge, whose span says little */
} Column;

static Column measure(const Sample *sample, size_t index) {
  Column column = {.index = index, .low = INFINITY, .high = -INFINITY};
  size_t rows = sample->scored, zeros = 0;
  for (size_t row = 0; row < rows; row++) {
    double value = mn_sample_input(sample, row, index);
    column.low = value < column.low ? value : column.low;
    column.high = value > column.high ? value : column.high;
    column.size += value * value;
    zeros += value == 0;
  }
  column.size = sqrt(column.size / (double)rows);
  column.sparse = 2 * zeros > rows;
  return column;
}

static double span_of(Column column) {
  return column.high - column.low;
}

Status mn_check_inputs(Check *check) {
  const Scaling *scaling = &check->problem.model->scaling;
  const Sample *sample = &check->sample;
  if (scaling->mean)
    return PASSED(check, "they are standardised");
  if (check->net->layers->frozen)
    return PASSED(check, "they are whitened");
  if (check->start_skill >= WORKING_SKILL)
    return PASSED(check, "the weights suit their scale");
  Column largest = {0}, widest = {0}, narrowest = {.high = INFINITY};
  for (size_t i = 0; i < sample->problem->graph.features; i++) {
    Column column = measure(sample, i);
    if (column.size > largest.size)
      largest = column;
    if (span_of(column) > span_of(widest))
      widest = column;
    if (!column.sparse && span_of(column) > 0 && span_of(column) < span_of(narrowest))
      narrowest = column;
  }
  bool pixels = sample->data.element == MINNOW_UINT8, divided = scaling->divisor != 1;
  const char *cure = pixels && !divided ? "--scale auto" : "--scale standard";
  if (largest.size > LARGE_INPUT)
    return FOUND(check, "unscaled-inputs",
                 "The inputs are not scaled: input %zu runs from %g to %g, while the net "
                 "expects numbers of about 1. Scale them: %s%s",
                 largest.index + 1, largest.low, largest.high, cure, mn_cure_afresh(check));
  if (span_of(widest) > 0 && span_of(widest) < TINY_SPAN)
    return FOUND(check, "unscaled-inputs",
                 "No input varies by more than %.2g%s, while the net expects numbers of about "
                 "1. Scale them: %s%s",
                 span_of(widest), divided ? " once it is divided by 255 as a pixel" : "", cure,
                 mn_cure_afresh(check));
  if (span_of(widest) > WILD_RATIO * span_of(narrowest))
    return FOUND(check, "unscaled-inputs",
                 "The inputs are not scaled alike: input %zu varies by %.2g and input %zu by "
                 "only %.2g, and no rate suits both. Scale them: %s%s",
                 widest.index + 1, span_of(widest), narrowest.index + 1, span_of(narrowest), cure,
                 mn_cure_afresh(check));
  return PASSED(check, "they are of a size that the net can take");
}

Status mn_check_order(Check *check) {
  const Job *job = &check->problem.job;
  const int32_t *labels = check->problem.targets->labels;
  size_t rows = job->training->rows, runs = 1;
  if (job->shuffle || !labels)
    return MINNOW_OK;
  for (size_t row = 1; row < rows; row++)
    runs += labels[row] != labels[row - 1];
  /* A rare class makes long runs too, but more of them than there are classes. */
  if (runs == 1 || runs > check->problem.model->classes.count ||
      rows / runs < max_size(LONG_RUN_BATCHES * job->batch, LONG_RUN_ROWS))
    return PASSED(check, "the classes are mixed well enough without shuffling");
  return FOUND(check, "sorted-rows",
               "The rows are sorted by class, so the net forgets each class while it sees the "
               "next. Leave out --no-shuffle");
}
