/* A step's narrow last layer in one kernel: the forward pass, the loss, and the backward pass to
 * the layer before. Each of those is too small to be worth a launch. A group has one row. Part of
 * kernels.cl. */

enum {
  SHARERS = GROUP_SIZE / NARROW_OUTPUTS, /* threads that add up one output's parts */
  PARTS_PITCH = GROUP_SIZE + SHARERS,
  AT_ONCE = 4, /* inputs that a thread has in flight */
};

/* Every thread calls it. The first NARROW_OUTPUTS get the total of all threads' sums[THREAD]. */
FORMULA float add_outputs(const float *sums, LOCAL float *parts) {
#pragma unroll
  for (int o = 0; o < NARROW_OUTPUTS; o++)
    parts[o * PARTS_PITCH + THREAD] = sums[o];
  BARRIER();
  LOCAL float *mine = parts + THREAD / SHARERS * PARTS_PITCH + THREAD % SHARERS;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < GROUP_SIZE; i += SHARERS)
    sum += mine[i];
  mine[0] = sum;
  BARRIER();
  sum = 0;
#pragma unroll
  for (int i = 0; i < SHARERS; i++)
    sum += parts[THREAD % NARROW_OUTPUTS * PARTS_PITCH + i];
  return sum;
}

/* Every thread calls it, and gets all of the first threads' numbers, or `none` past the last. */
FORMULA void share_outputs(PARAMETERS, LOCAL float *room, float mine, float none, float *all) {
  if (THREAD < NARROW_OUTPUTS)
    room[THREAD] = THREAD < op.outputs ? mine : none;
  BARRIER();
#pragma unroll
  for (int o = 0; o < NARROW_OUTPUTS; o++)
    all[o] = room[o];
}

FORMULA float total_of(const float *all) {
  float total = 0;
#pragma unroll
  for (int o = 0; o < NARROW_OUTPUTS; o++)
    total += all[o];
  return total;
}

/* d loss / d value, through any softmax gradient, for the first threads. */
FORMULA float last_delta(PARAMETERS, LOCAL float *rooms, float value, OutputTarget wanted) {
  float all[NARROW_OUTPUTS];
  share_outputs(ARGUMENTS, rooms, value, -3e38f, all);
  float top = all[0];
#pragma unroll
  for (int o = 1; o < NARROW_OUTPUTS; o++)
    top = all[o] > top ? all[o] : top;
  const float term = softmax_term(value, top);
  share_outputs(ARGUMENTS, rooms + NARROW_OUTPUTS, term, 0, all);
  const float output = has_softmax(op.loss) ? term / total_of(all) : value;
  const float delta = output_delta(ARGUMENTS, output, wanted);
  share_outputs(ARGUMENTS, rooms + 2 * NARROW_OUTPUTS, output * delta, 0, all);
  return passes_through_softmax(op.loss) ? softmax_backward(output, delta, total_of(all)) : delta;
}

/* Loads a thread's next few inputs of a row and their weights. Those past the end are zero. */
FORMULA void load_inputs(PARAMETERS, GLOBAL const float *row, int first, float *numbers,
                         float weights[AT_ONCE][NARROW_OUTPUTS]) {
#pragma unroll
  for (int i = 0; i < AT_ONCE; i++) {
    const int input = first + i * GROUP_SIZE;
    GLOBAL const float *from = MINE(float, state) + op.weights + input;
    numbers[i] = input < op.inputs ? row[input] : 0;
#pragma unroll
    for (int o = 0; o < NARROW_OUTPUTS; o++)
      weights[i][o] = input < op.inputs && o < op.outputs ? from[o * op.inputs] : 0;
  }
}

KERNEL void last_layer(PARAMETERS) {
  LOCAL_ARRAY float parts[NARROW_OUTPUTS * PARTS_PITCH];
  LOCAL_ARRAY float rooms[4 * NARROW_OUTPUTS];
  count_step(ARGUMENTS);
  const long row = GROUP;
  if (row >= BATCH_INFO->rows)
    return;
  const int mine = min(THREAD, op.outputs - 1);
  const OutputTarget wanted = output_target(ARGUMENTS, row, mine);
  const KeyedEpilogue keyed = KEYED_EPILOGUE;
  const float bias = bias_of(ARGUMENTS, mine);
  float sums[NARROW_OUTPUTS] = {0}, numbers[AT_ONCE], weights[AT_ONCE][NARROW_OUTPUTS];
  for (int first = THREAD; first < op.inputs; first += AT_ONCE * GROUP_SIZE) {
    load_inputs(ARGUMENTS, MINE(float, in) + row * op.inputs, first, numbers, weights);
#pragma unroll
    for (int i = 0; i < AT_ONCE * NARROW_OUTPUTS; i++)
      sums[i % NARROW_OUTPUTS] =
          real_fma(numbers[i / NARROW_OUTPUTS], weights[i / NARROW_OUTPUTS][i % NARROW_OUTPUTS],
                   sums[i % NARROW_OUTPUTS]);
  }
  const long at = row * op.outputs + mine;
  const Activated activated =
      apply_epilogue(keyed.epilogue, keyed.key, (Words)at, add_outputs(sums, parts) + bias);
  const float delta = last_delta(ARGUMENTS, rooms, activated.value, wanted) * activated.derivative;
  if (THREAD < op.outputs)
    MINE(float, out_deltas)[at] = delta;
  share_outputs(ARGUMENTS, rooms + 3 * NARROW_OUTPUTS, delta, 0, sums);

  GLOBAL float *derivatives = MINE(float, in_deltas) + row * op.inputs;
  for (int first = THREAD; op.in_deltas.stride && first < op.inputs;
       first += AT_ONCE * GROUP_SIZE) {
    load_inputs(ARGUMENTS, derivatives, first, numbers, weights);
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      float sum = 0;
#pragma unroll
      for (int o = 0; o < NARROW_OUTPUTS; o++)
        sum = real_fma(sums[o], weights[i][o], sum);
      if (first + i * GROUP_SIZE < op.inputs)
        derivatives[first + i * GROUP_SIZE] = numbers[i] * sum;
    }
  }
  REJOIN();
}
