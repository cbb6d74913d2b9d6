/* The loss: from the last value, row metrics, outputs, or the deltas that begin the backward pass.
 * LOSS_LANES threads share each row. Part of kernels.cl. */
#include "backend/row_metrics.h"

/* A thread's part in a row of `in`. A row past the end has a width of 0. */
typedef struct {
  GLOBAL const float *values;
  long row;
  int lane, width;
  int answer;  /* the argmax (the first of equals), */
  float top;   /* its value, */
  float total; /* and under a softmax the sum of its terms */
} OutputRow;

/* The sum of `mine` over the threads that share a row. Every thread of the group calls it. */
FORMULA float row_total(LOCAL float *numbers, float mine) {
  BARRIER();
  numbers[THREAD] = mine;
  BARRIER();
  float total = 0;
  for (int lane = 0; lane < LOSS_LANES; lane++)
    total += numbers[THREAD - THREAD % LOSS_LANES + lane];
  return total;
}

/* Finds a thread's row, and if it is to be `ranked` its argmax and its softmax's total. */
FORMULA OutputRow begin_row(PARAMETERS, bool ranked, LOCAL float *numbers, LOCAL int *answers) {
  OutputRow my;
  my.row = (long)GROUP * (GROUP_SIZE / LOSS_LANES) + THREAD / LOSS_LANES;
  my.lane = THREAD % LOSS_LANES;
  my.width = my.row < BATCH_INFO->rows ? op.inputs : 0;
  my.values = MINE(float, in) + my.row * op.inputs;
  my.answer = 0;
  my.top = my.total = my.width ? my.values[0] : 0;
  if (!ranked)
    return my;
  for (int o = my.lane; o < my.width; o += LOSS_LANES)
    if (my.values[o] > my.top) {
      my.top = my.values[o];
      my.answer = o;
    }
  numbers[THREAD] = my.top;
  answers[THREAD] = my.answer;
  BARRIER();
  const int first = THREAD - my.lane;
  for (int other = first; other < first + LOSS_LANES; other++)
    if (numbers[other] > my.top || (numbers[other] == my.top && answers[other] < my.answer)) {
      my.top = numbers[other];
      my.answer = answers[other];
    }
  float terms = 0;
  for (int o = my.lane; o < my.width; o += LOSS_LANES)
    terms += softmax_term(my.values[o], my.top);
  my.total = row_total(numbers, terms);
  return my;
}

#define BEGIN_ROW(my, ranked)                                                                      \
  LOCAL_ARRAY float numbers[GROUP_SIZE];                                                           \
  LOCAL_ARRAY int answers[GROUP_SIZE];                                                             \
  const OutputRow my = begin_row(ARGUMENTS, ranked, numbers, answers)

FORMULA float output_of(int loss, OutputRow my, int o) {
  return has_softmax(loss) ? softmax_term(my.values[o], my.top) / my.total : my.values[o];
}

#define MEMBERS_OWN(array) ((GLOBAL const float *)(memory + MINE(GpuMember, members)->array))

FORMULA float raw_target(PARAMETERS, long source, int o) {
  return ((GLOBAL const float *)(data + op.data.targets))[source * op.outputs + o];
}

FORMULA TargetColumn target_column(PARAMETERS, int o) {
  const TargetColumn column = {MEMBERS_OWN(target_shifts)[o], MEMBERS_OWN(target_scales)[o],
                               loss_argument(op.loss) ? MEMBERS_OWN(loss_arguments)[o]
                                                      : MINE(GpuMember, members)->label_smoothing};
  return column;
}

/* One output's target, scaled or smoothed, and its row's weight in the batch's loss. */
typedef struct {
  float target, argument, loss_weight;
} OutputTarget;

FORMULA OutputTarget output_target(PARAMETERS, long row, int o) {
  const long source = MINE(unsigned, sources)[row];
  const float weight =
      op.data.weights ? ((GLOBAL const float *)(data + op.data.weights))[source] : 1;
  OutputTarget wanted = {0, 0, normalized_weight(weight, BATCH_INFO->weight)};
  if (takes_labels(op.loss)) {
    wanted.target =
        smoothed(o == ((GLOBAL const int *)(data + op.data.labels))[source],
                 MINE(GpuMember, members)->label_smoothing, real_divide(1.0f, (float)op.outputs));
  } else {
    const TargetColumn column = target_column(ARGUMENTS, o);
    wanted.target = scale_input(raw_target(ARGUMENTS, source, o), column.shift, column.scale);
    wanted.argument = column.argument;
  }
  return wanted;
}

/* d loss / d output, or for the cross-entropies d loss / d logit. */
FORMULA float output_delta(PARAMETERS, float output, OutputTarget wanted) {
  return takes_labels(op.loss)
             ? cross_entropy_backward(output, wanted.target, wanted.loss_weight)
             : pointwise_loss_backward(op.loss, output, wanted.target, wanted.argument,
                                       wanted.loss_weight / op.outputs);
}

/* Only `gather` reads the cursor, so the kernel that finds the loss can move it on. */
FORMULA void count_step(PARAMETERS) {
  if (MEMBER == 0 && GROUP == 0 && THREAD == 0)
    ((GLOBAL Cursor *)(memory + op.cursor))->step++;
}

/* in_deltas *= d loss / d value, which includes the softmax gradient if the loss has one. */
KERNEL void loss_backward(PARAMETERS) {
  BEGIN_ROW(my, has_softmax(op.loss));
  float mean = 0;
  if (passes_through_softmax(op.loss)) {
    for (int o = my.lane; o < my.width; o += LOSS_LANES) {
      const float output = output_of(op.loss, my, o);
      mean += output * output_delta(ARGUMENTS, output, output_target(ARGUMENTS, my.row, o));
    }
    mean = row_total(numbers, mean);
  }
  for (int o = my.lane; o < my.width; o += LOSS_LANES) {
    const float output = output_of(op.loss, my, o);
    const float delta = output_delta(ARGUMENTS, output, output_target(ARGUMENTS, my.row, o));
    MINE(float, in_deltas)
    [my.row * op.inputs + o] *=
        passes_through_softmax(op.loss) ? softmax_backward(output, delta, mean) : delta;
  }
  count_step(ARGUMENTS);
}

/* out = the row metrics. */
KERNEL void score(PARAMETERS) {
  BEGIN_ROW(my, has_softmax(op.loss) || op.data.labels);
  const long source = my.width ? MINE(unsigned, sources)[my.row] : 0;
  RowMetrics scored = {0, 0, my.answer, 0};
  if (op.data.labels)
    scored.label = ((GLOBAL const int *)(data + op.data.labels))[source];
  if (!takes_labels(op.loss)) {
    GLOBAL const GpuMember *member = MINE(GpuMember, members);
    OutputError sum = {0, 0, 0};
    for (int o = my.lane; o < my.width; o += LOSS_LANES) {
      const OutputError error = output_error(
          op.loss, op.log_targets, output_of(op.loss, my, o), raw_target(ARGUMENTS, source, o),
          target_column(ARGUMENTS, o), member->middle, member->error_scale);
      sum.loss += error.loss;
      sum.square += error.square;
      sum.wrong += error.wrong;
    }
    scored.loss = row_total(numbers, sum.loss) / op.inputs;
    if (!op.data.labels) {
      scored.squares = row_total(numbers, sum.square);
      scored.answer = row_total(numbers, sum.wrong) > 0;
    } else if (op.inputs == 1) {
      scored.answer = my.top > 0;
    }
  } else if (my.width && scored.label >= 0) {
    scored.loss = cross_entropy(my.values[scored.label], my.top, my.total);
  }
  if (my.width && !my.lane)
    MINE(RowMetrics, out)[my.row] = scored;
}

/* out = the outputs. */
KERNEL void output(PARAMETERS) {
  BEGIN_ROW(my, has_softmax(op.loss));
  for (int o = my.lane; o < my.width; o += LOSS_LANES)
    MINE(float, out)[my.row * op.inputs + o] = output_of(op.loss, my, o);
}
