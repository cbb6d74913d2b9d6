/* The walk plan's kernels that take their sizes as arguments, so that all nets share one
 * compilation. */
#include "backend/gpu/common.cl"
#include "math/averaging.h"

#include "backend/gpu/loss.cl"

#include "backend/gpu/last_layer.cl"
#include "backend/gpu/matmul.cl"
#include "backend/gpu/muon_matmul.cl"

#include "backend/gpu/rowwise.cl"

/* out = the scaled or encoded rows. Also decides `batch_info` and `sources` for the kernels that
 * follow. */
KERNEL void gather(PARAMETERS) {
  const GpuMember member = *MINE(GpuMember, members);
  const Cursor cursor = *(GLOBAL Cursor *)(memory + op.cursor);
  const bool stepping = op.take >= TAKE_STEP;
  unsigned long first = stepping ? cursor.step * op.most : op.first;
  unsigned long count = op.take == TAKE_ALL        ? op.data.rows
                        : op.take == TAKE_HELD_OUT ? member.held_out
                                                   : member.training;
  unsigned long left =
      first < count && (!op.active.stride || *MINE(char, active)) ? count - first : 0;
  unsigned rows = left < op.most ? (unsigned)left : op.most;
  const unsigned spans = (op.outputs + GATHER_SPAN - 1) / GATHER_SPAN;
  const unsigned task = GROUP * (GROUP_SIZE / GATHER_LANES) + THREAD / GATHER_LANES;
  const unsigned row = task / spans, start = task % spans * GATHER_SPAN + THREAD % GATHER_LANES;
  /* The last group has no rows, so that none waits for this. */
  if (GROUP == op.groups - 1 && THREAD == 0) {
    BATCH_INFO->rows = (int)rows;
    BATCH_INFO->weight = (float)rows;
    if (stepping)
      BATCH_INFO->params =
          make_step_params(op.optimizer, member.hyperparameters, member.seed, cursor.epoch,
                           (member.training + op.most - 1) / op.most, cursor.step);
  }
  if (row >= rows)
    return;

  unsigned source = (unsigned)first + row + (op.take == TAKE_HELD_OUT ? member.training : 0);
  if (op.take == TAKE_SHUFFLED_STEP)
    source = shuffled(shuffle_key(member.seed, cursor.epoch), member.training, source);
  if (op.take != TAKE_ALL && member.rows)
    source = ((GLOBAL const unsigned *)(memory + member.rows))[source];
  if (start == 0)
    MINE(unsigned, sources)[row] = source;

  GLOBAL const char *raw = data + source * op.data.pitch;
  GLOBAL const float *shifts = (GLOBAL const float *)(memory + member.shifts);
  GLOBAL const float *scales = (GLOBAL const float *)(memory + member.scales);
  GLOBAL float *out = MINE(float, out) + (long)row * op.outputs;
  if (member.rules) {
    for (unsigned at = start; at < min(start + GATHER_SPAN, (unsigned)op.outputs);
         at += GATHER_LANES)
      out[at] = encode_by_rules((GLOBAL const float *)(memory + member.rules), op.outputs, at,
                                (GLOBAL const float *)raw);
    return;
  }
  float inputs[GATHER_SPAN / GATHER_LANES]; /* all are on their way before the first is stored */
#pragma unroll
  for (int i = 0; i < GATHER_SPAN / GATHER_LANES; i++) {
    const unsigned at = min(start + i * GATHER_LANES, op.outputs - 1U);
    inputs[i] =
        op.data.bytes ? ((GLOBAL const unsigned char *)raw)[at] : ((GLOBAL const float *)raw)[at];
  }
#pragma unroll
  for (int i = 0; i < GATHER_SPAN / GATHER_LANES; i++) {
    const unsigned at = min(start + i * GATHER_LANES, op.outputs - 1U);
    inputs[i] = scale_input(inputs[i], member.shifts ? shifts[at] : 0,
                            member.shifts ? scales[at] : member.scale);
  }
#pragma unroll
  for (int i = 0; i < GATHER_SPAN / GATHER_LANES; i++)
    if (start + i * GATHER_LANES < op.outputs)
      out[start + i * GATHER_LANES] = inputs[i];
}

/* One group adds up the weights of the rows that were gathered. */
KERNEL void weigh(PARAMETERS) {
  LOCAL_ARRAY float sums[GROUP_SIZE];
  float sum = 0;
  for (int row = THREAD; row < BATCH_INFO->rows; row += GROUP_SIZE)
    sum += ((GLOBAL const float *)(data + op.data.weights))[MINE(unsigned, sources)[row]];
  sums[THREAD] = sum;
  for (int reach = GROUP_SIZE / 2; reach; reach /= 2) {
    BARRIER();
    if (THREAD < reach)
      sums[THREAD] += sums[THREAD + reach];
  }
  if (THREAD == 0)
    BATCH_INFO->weight = sums[0];
}

/* From here on a thread has one number of a value. */
#define BEGIN_NUMBER(width)                                                                        \
  const long at = (long)GROUP * GROUP_SIZE + THREAD, row = at / (width);                           \
  const int in_row = (int)(at - row * (width));                                                    \
  if (row >= BATCH_INFO->rows)                                                                     \
  return

#include "backend/gpu/embedding.cl"

/* A lone activation is a transpose that moves nothing. */
KERNEL void transpose(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const int from = transposed_index(in_row, op.inputs / op.transposed, op.transposed);
  store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at, MINE(float, in)[row * op.inputs + from], 1);
}

KERNEL void augment(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const int height = op.window.height, width = op.window.width, place = in_row / op.transposed;
  const ImageView view = draw_view(op.augment, BATCH_INFO->params.dropout_key, row, height, width);
  const int from = place_viewed(view, height, width, place / width, place % width);
  GLOBAL const float *plane =
      MINE(float, in) + row * op.inputs + in_row % op.transposed * height * width;
  store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at, from < 0 ? 0 : plane[from], 1);
}

KERNEL void transpose_backward(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const int from = transposed_index(in_row, op.transposed, op.inputs / op.transposed);
  MINE(float, in_deltas)[at] *= MINE(float, out_deltas)[row * op.inputs + from];
}

KERNEL void pool(PARAMETERS) {
  BEGIN_NUMBER(op.outputs);
  const int channels = op.window.channels, taps = op.window.size_y * op.window.size_x;
  GLOBAL const float *image = MINE(float, in) + row * op.inputs + in_row % channels;
  float sum = 0, best = 0;
  int argmax = 0;
  for (int tap = 0; tap < taps; tap++) {
    const float seen = image[place_read(op.window, in_row / channels, tap) * channels];
    sum += seen;
    if (!tap || BEATS(seen, best)) {
      best = seen;
      argmax = tap;
    }
  }
  store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at, op.average ? sum / taps : best, 1);
  if (op.keeps_derivatives && !op.average)
    MINE(float, choices)[at] = argmax;
}

KERNEL void pool_backward(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const Window window = op.window;
  const int channels = window.channels, place = in_row / channels;
  const int y = place / window.width, x = place % window.width;
  float sum = 0;
  for (int down = y % window.stride_y; down < window.size_y; down += window.stride_y)
    for (int right = x % window.stride_x; right < window.size_x; right += window.stride_x) {
      const int tap = down * window.size_x + right, reader = place_reading(window, place, tap);
      const long from = row * op.outputs + reader * channels + in_row % channels;
      if (reader >= 0 && (op.average || MINE(float, choices)[from] == tap))
        sum += MINE(float, out_deltas)[from];
    }
  MINE(float, in_deltas)[at] *= op.average ? sum / (window.size_y * window.size_x) : sum;
}

/* Which of the split-K sums a thread shares. */
FORMULA unsigned split_k_number(PARAMETERS) {
  const unsigned each = GROUP_SIZE / split_lanes(op.splits);
  return GROUP * each + THREAD % each;
}

/* Whether a thread gets the total of its sum, and that is among the first `count`. */
FORMULA bool gets_total(PARAMETERS, unsigned count) {
  return THREAD < GROUP_SIZE / split_lanes(op.splits) && split_k_number(ARGUMENTS) < count;
}

/* The split-K sum: adds partials[op.splits][count] over the splits. */
FORMULA float sum_split_k(PARAMETERS, LOCAL float *sums, unsigned count) {
  const unsigned lanes = split_lanes(op.splits), each = GROUP_SIZE / lanes, splits = op.splits;
  GLOBAL const float *parts = MINE(float, partials) + min(split_k_number(ARGUMENTS), count - 1);
  float sum = 0;
  for (unsigned first = THREAD / each; first < splits; first += SPLITS_EACH * lanes) {
    float fetched[SPLITS_EACH];
#pragma unroll
    for (int i = 0; i < SPLITS_EACH; i++)
      fetched[i] = first + i * lanes < splits ? parts[(first + i * lanes) * count] : 0;
#pragma unroll
    for (int i = 0; i < SPLITS_EACH; i++)
      sum += fetched[i];
  }
  sums[THREAD] = sum;
  BARRIER();
  for (unsigned lane = 1; THREAD < each && lane < lanes; lane++)
    sum += sums[lane * each + THREAD];
  return sum;
}

/* out = epilogue(the sum of a dense layer's split-K partial sums + bias) */
KERNEL void dense_reduce_splits(PARAMETERS) {
  LOCAL_ARRAY float sums[GROUP_SIZE];
  const unsigned at = split_k_number(ARGUMENTS), wanted = BATCH_INFO->rows * op.outputs;
  const KeyedEpilogue keyed = KEYED_EPILOGUE;
  const float bias = bias_of(ARGUMENTS, at % op.outputs);
  const float sum = sum_split_k(ARGUMENTS, sums, op.most * op.outputs);
  if (gets_total(ARGUMENTS, wanted))
    store_epilogue(ARGUMENTS, keyed, at, sum + bias, 1);
}

/* The separate update: adds a layer's split-K partial gradients, and applies the optimiser. */
KERNEL void apply_gradient(PARAMETERS) {
  LOCAL_ARRAY float sums[GROUP_SIZE];
  const unsigned count = (op.fan_in + (op.bias >= 0)) * op.units;
  const unsigned at = min(split_k_number(ARGUMENTS), count - 1);
  const bool by_unit = op.by_unit && at < (unsigned)(op.units * op.fan_in);
  const int input = by_unit ? at % op.fan_in : at / op.units;
  GLOBAL float *place = parameter_at(ARGUMENTS, by_unit ? at / op.fan_in : at % op.units, input);
  const BatchInfo batch = *BATCH_INFO;
  const bool updates = gets_total(ARGUMENTS, count);
  Parameter parameter = {0, 0, 0};
  if (updates) /* so that it is in flight beside the partials */
    parameter = read_state(ARGUMENTS, place);
  const float sum = sum_split_k(ARGUMENTS, sums, count);
  if (updates && batch.rows)
    write_state(ARGUMENTS, place,
                optimizer_update(optimizer_for(op.optimizer, input < op.fan_in), batch.params,
                                 parameter, sum));
}

#include "backend/gpu/batchnorm.cl"

/* out = the parameters that begin `in`. */
KERNEL void keep(PARAMETERS) {
  const long at = (long)GROUP * GROUP_SIZE + THREAD;
  if (at < op.parameter_count && *MINE(char, active))
    MINE(float, out)[at] = MINE(float, in)[at];
}

/* Updates `out`, the average of the parameters that begin `in`, by the AveragingStep in `other`.
 * The first `inputs` parameters are penalised. */
KERNEL void average(PARAMETERS) {
  const long at = (long)GROUP * GROUP_SIZE + THREAD;
  const AveragingStep step = *MINE(AveragingStep, other);
  if (at >= op.parameter_count || step.rate == 0)
    return;
  const Averaged next =
      update_average(step, at < op.inputs, MINE(float, in)[at], MINE(float, out)[at]);
  MINE(float, out)[at] = next.average;
  if (step.rate < 0 || at < op.inputs)
    MINE(float, in)[at] = next.weight;
}
