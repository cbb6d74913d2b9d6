/* Category embeddings (OP_EMBED in graph/graph.h). Part of kernels.cl. */

#define EMBEDDED ((op.outputs - op.inputs) / (op.units - 1))

/* A thread has one number of the result. */
KERNEL void embed(PARAMETERS) {
  BEGIN_NUMBER(op.outputs);
  const int numbers = op.inputs - EMBEDDED, past = in_row - numbers;
  float value = MINE(float, in)[row * op.inputs + (past < 0 ? in_row : numbers + past / op.units)];
  if (past >= 0)
    value = *parameter_at(ARGUMENTS, past % op.units, (long)value);
  store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at, value, 1);
}

KERNEL void clear_gradient(PARAMETERS) {
  const long at = (long)GROUP * GROUP_SIZE + THREAD;
  if (at < (long)op.fan_in * op.units)
    MINE(float, partials)[at] = 0;
}

/* partials[category][unit] = the sum of its rows' deltas, with no atomics: a thread has one unit of
 * one cell, and adds the rows up in order if its cell is the batch's first of that category. */
KERNEL void embedding_gradient(PARAMETERS) {
  BEGIN_NUMBER(EMBEDDED * op.units);
  const int numbers = op.inputs - EMBEDDED, rows = BATCH_INFO->rows;
  GLOBAL const float *categories = MINE(float, in) + numbers + in_row / op.units;
  GLOBAL const float *deltas = MINE(float, out_deltas) + numbers + in_row;
  const float category = categories[row * op.inputs];
  float sum = 0;
  for (long first = 0; first < rows; first += LOADS) {
    bool same[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      same[i] = first + i < rows && categories[(first + i) * op.inputs] == category;
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (same[i] && first + i < row)
        return;
      if (same[i])
        sum += deltas[(first + i) * op.outputs];
    }
  }
  MINE(float, partials)[(long)category * op.units + in_row % op.units] = sum;
}
