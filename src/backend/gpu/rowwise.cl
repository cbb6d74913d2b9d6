/* Skip connections and layernorm (math/rowwise.h). LOSS_LANES threads share a segment that has
 * statistics; in an operation with none, a thread has one number. Part of kernels.cl. */

/* The operands at number `at` of the batch. */
FORMULA RowwiseOperands operands_at(PARAMETERS, const bool backward, long at) {
  const int channel = op.units ? (int)(at % op.units) : 0;
  const RowwiseOperands x = {MINE(float, in)[at], MINE(float, other)[at],
                             op.units ? MINE(float, state)[op.weights + channel] : 1,
                             bias_of(ARGUMENTS, channel),
                             backward ? MINE(float, out_deltas)[at] : 0};
  return x;
}

FORMULA void rowwise_pass(PARAMETERS, const bool backward, LOCAL float *numbers) {
  const int stages = statistic_count(op.formula, backward);
  const int lanes = stages ? LOSS_LANES : 1, size = stages ? op.segment : 1;
  const long start = ((long)GROUP * (GROUP_SIZE / lanes) + THREAD / lanes) * size;
  const long first = start + THREAD % lanes;
  const long end = start < (long)BATCH_INFO->rows * op.inputs ? start + size : 0;
  Statistics found = {{0, 0, 0, 0}};
#pragma unroll
  for (int stage = 0; stage < MOST_STATISTICS; stage++) {
    if (stage >= stages)
      break;
    float sum = 0;
    for (long at = first; at < end; at += lanes)
      sum += rowwise_term(op.formula, stage, operands_at(ARGUMENTS, backward, at), found);
    found.at[stage] = rowwise_statistic(op.formula, stage, row_total(numbers, sum) / size);
  }
  for (long at = first; at < end; at += lanes) {
    const RowwiseOperands x = operands_at(ARGUMENTS, backward, at);
    if (backward)
      MINE(float, in_deltas)[at] *= rowwise_backward(op.formula, x, found);
    else
      store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at, rowwise_forward(op.formula, x, found), 1);
  }
  REJOIN();
}

KERNEL void rowwise(PARAMETERS) {
  LOCAL_ARRAY float numbers[GROUP_SIZE];
  rowwise_pass(ARGUMENTS, false, numbers);
}

KERNEL void rowwise_input_gradient(PARAMETERS) {
  LOCAL_ARRAY float numbers[GROUP_SIZE];
  rowwise_pass(ARGUMENTS, true, numbers);
}

/* partials[splits][weight, bias][units] = the split-K partial sums of the gradients, for
 * apply_gradient. A thread has one unit, in every op.splits-th segment of the batch. */
KERNEL void affine_gradient(PARAMETERS) {
  const long task = (long)GROUP * GROUP_SIZE + THREAD, tasks = (long)op.splits * op.units;
  if (task >= tasks)
    return;
  float weight = 0, bias = 0;
#pragma unroll 4
  for (long at = task; at < (long)BATCH_INFO->rows * op.inputs; at += tasks) {
    const float delta = MINE(float, out_deltas)[at];
    weight = real_fma(delta, MINE(float, in)[at], weight);
    bias += delta;
  }
  GLOBAL float *sums = MINE(float, partials) + task + (op.bias >= 0 ? task - task % op.units : 0);
  sums[0] = weight;
  if (op.bias >= 0)
    sums[op.units] = bias;
}
