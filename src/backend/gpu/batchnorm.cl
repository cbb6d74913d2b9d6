/* Batch normalisation (math/batchnorm.h). Part of kernels.cl.
 *
 * The batch's places are dealt among op.splits splits. `choices` holds [mean, scale, mean_product,
 * mean_delta][units], and after those a step's Moments[splits][units]. */

FORMULA long places_in_batch(PARAMETERS) {
  return (long)BATCH_INFO->rows * (op.inputs / op.units);
}

FORMULA GLOBAL float *channel_tensor(PARAMETERS, int tensor, int channel) {
  return MINE(float, state) + op.weights + (long)tensor * op.units + channel;
}

FORMULA bool takes_batch_statistics(PARAMETERS) {
  return op.by_batch && places_in_batch(ARGUMENTS) > 1;
}

FORMULA Standard channel_standard(PARAMETERS, int channel) {
  if (!takes_batch_statistics(ARGUMENTS))
    return standard_of(*channel_tensor(ARGUMENTS, BATCHNORM_MEAN, channel),
                       *channel_tensor(ARGUMENTS, BATCHNORM_VARIANCE, channel));
  const Standard standard = {MINE(float, choices)[channel],
                             MINE(float, choices)[op.units + channel]};
  return standard;
}

/* How many of the batch's places a split has. */
FORMULA float split_size(PARAMETERS, long split) {
  return (float)((places_in_batch(ARGUMENTS) + op.splits - 1 - split) / op.splits);
}

/* A thread has one channel of one split. */
KERNEL void batchnorm_moments(PARAMETERS) {
  const long task = (long)GROUP * GROUP_SIZE + THREAD, tasks = (long)op.splits * op.units;
  const long end = (long)BATCH_INFO->rows * op.inputs;
  if (task >= tasks)
    return;
  Moments moments = {0, 0};
#pragma unroll 4
  for (long at = task; at < end; at += tasks)
    moments.mean += MINE(float, in)[at];
  moments.mean = task < end ? moments.mean / split_size(ARGUMENTS, task / op.units) : 0;
#pragma unroll 4
  for (long at = task; at < end; at += tasks) {
    const float gap = MINE(float, in)[at] - moments.mean;
    moments.squares = real_fma(gap, gap, moments.squares);
  }
  MINE(Moments, choices)[2 * op.units + task] = moments;
}

/* A group has one channel, and merges its splits. */
KERNEL void batchnorm_merge(PARAMETERS) {
  LOCAL_ARRAY float means[GROUP_SIZE], squares[GROUP_SIZE], counts[GROUP_SIZE];
  Moments all = {0, 0};
  float count = 0;
  for (long split = THREAD; split < op.splits; split += GROUP_SIZE) {
    const float more = split_size(ARGUMENTS, split);
    all = merge_moments(all, count, MINE(Moments, choices)[(2 + split) * op.units + GROUP], more);
    count += more;
  }
  for (int reach = GROUP_SIZE / 2; reach; reach /= 2) {
    if (THREAD < 2 * reach && THREAD >= reach)
      means[THREAD] = all.mean, squares[THREAD] = all.squares, counts[THREAD] = count;
    BARRIER();
    if (THREAD < reach) {
      const Moments other = {means[THREAD + reach], squares[THREAD + reach]};
      all = merge_moments(all, count, other, counts[THREAD + reach]);
      count += counts[THREAD + reach];
    }
  }
  REJOIN();
  if (THREAD == 0 && takes_batch_statistics(ARGUMENTS)) {
    const Standard standard = standard_of(all.mean, all.squares / count);
    GLOBAL float *mean = channel_tensor(ARGUMENTS, BATCHNORM_MEAN, GROUP);
    GLOBAL float *variance = channel_tensor(ARGUMENTS, BATCHNORM_VARIANCE, GROUP);
    MINE(float, choices)[GROUP] = standard.mean;
    MINE(float, choices)[op.units + GROUP] = standard.scale;
    *mean = moved_towards(*mean, all.mean, op.momentum);
    *variance = moved_towards(*variance, all.squares / (count - 1), op.momentum);
  }
}

KERNEL void batchnorm(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const int channel = in_row % op.units;
  store_epilogue(ARGUMENTS, KEYED_EPILOGUE, at,
                 real_fma(standardized(channel_standard(ARGUMENTS, channel), MINE(float, in)[at]),
                          *channel_tensor(ARGUMENTS, 0, channel), bias_of(ARGUMENTS, channel)),
                 1);
}

/* partials[splits][weight, bias][units], as affine_gradient makes them. */
KERNEL void batchnorm_gradient(PARAMETERS) {
  const long task = (long)GROUP * GROUP_SIZE + THREAD, tasks = (long)op.splits * op.units;
  if (task >= tasks)
    return;
  const Standard standard = channel_standard(ARGUMENTS, (int)(task % op.units));
  float weight = 0, bias = 0;
#pragma unroll 4
  for (long at = task; at < (long)BATCH_INFO->rows * op.inputs; at += tasks) {
    const float delta = MINE(float, out_deltas)[at];
    weight = real_fma(delta, standardized(standard, MINE(float, in)[at]), weight);
    bias += delta;
  }
  GLOBAL float *sums = MINE(float, partials) + 2 * task - task % op.units;
  sums[0] = weight;
  sums[op.units] = bias;
}

/* mean_product and mean_delta, from those partial sums. */
KERNEL void batchnorm_means(PARAMETERS) {
  LOCAL_ARRAY float sums[GROUP_SIZE];
  GLOBAL float *means = MINE(float, choices) + 2 * op.units;
  const float sum = sum_split_k(ARGUMENTS, sums, 2 * op.units);
  if (gets_total(ARGUMENTS, 2 * op.units))
    means[split_k_number(ARGUMENTS)] =
        takes_batch_statistics(ARGUMENTS) ? sum / (float)places_in_batch(ARGUMENTS) : 0;
}

KERNEL void batchnorm_backward(PARAMETERS) {
  BEGIN_NUMBER(op.inputs);
  const int channel = in_row % op.units;
  GLOBAL const float *means = MINE(float, choices) + 2 * op.units + channel;
  MINE(float, in_deltas)
  [at] *= batchnorm_backward_of(channel_standard(ARGUMENTS, channel),
                                *channel_tensor(ARGUMENTS, 0, channel), MINE(float, in)[at],
                                MINE(float, out_deltas)[at], means[0], means[op.units]);
}
