/* The walk's operations as GPU kernels, for every member of a population in one launch. Sizes are
 * arguments, so one compilation serves all nets. They assume no warp size, and every sum has a
 * fixed order. Values and deltas are [rows][width], and parameters are in the net's own order. */
#include "backend/gpu/dialect.h"
#include "backend/gpu/launch.h"
#include "backend/verdict.h"
#include "formulas/random.h"
#include "formulas/scalar.h"

#define PARAMETERS GLOBAL char *memory, GLOBAL const char *data, const Launch op
#define MEMBER (GROUP / op.groups)
#define PIECE (GROUP % op.groups)
#define MINE(type, buffer) ((GLOBAL type *)(memory + op.buffer.start + MEMBER * op.buffer.stride))
#define TAKEN (*MINE(int, taken))

#include "backend/gpu/product.cl"

/* out = the scaled rows. Also decides `taken` and `labels` for the kernels that follow. */
KERNEL void gather(PARAMETERS) {
  const GpuMember member = *MINE(GpuMember, members);
  const Cursor cursor = *(GLOBAL Cursor *)(memory + op.cursor);
  const bool stepping = op.take >= TAKE_STEP;
  unsigned long first = stepping ? cursor.step * op.most : op.first;
  unsigned long count = op.take == TAKE_ALL        ? op.data.rows
                        : op.take == TAKE_HELD_OUT ? member.held_out
                                                   : member.training;
  unsigned long left = first < count && (!stepping || *MINE(char, active)) ? count - first : 0;
  unsigned rows = left < op.most ? (unsigned)left : op.most;
  unsigned row = PIECE * (GROUP_SIZE / GATHER_LANES) + THREAD / GATHER_LANES;
  int lane = THREAD % GATHER_LANES;
  if (row == 0 && lane == 0)
    TAKEN = (int)rows;
  if (row >= rows)
    return;

  unsigned source = (unsigned)first + row + (op.take == TAKE_HELD_OUT ? member.training : 0);
  if (op.take == TAKE_SHUFFLED_STEP)
    source = shuffled(shuffle_key(member.seed, cursor.epoch), member.training, source);
  if (op.take != TAKE_ALL && member.rows)
    source = ((GLOBAL const unsigned *)(memory + member.rows))[source];
  GLOBAL const int *all_labels = (GLOBAL const int *)(data + op.data.labels);
  GLOBAL int *labels = MINE(int, labels);
  if (lane == 0)
    labels[row] = op.data.labels ? all_labels[source] : -1;

  GLOBAL const char *raw = data + source * op.data.pitch;
  GLOBAL const float *shifts = (GLOBAL const float *)(memory + member.shifts);
  GLOBAL const float *gains = (GLOBAL const float *)(memory + member.gains);
  GLOBAL float *out = MINE(float, out) + (long)row * op.outputs;
#pragma unroll 4
  for (int i = lane; i < op.outputs; i += GATHER_LANES) {
    float input =
        op.data.bytes ? ((GLOBAL const unsigned char *)raw)[i] : ((GLOBAL const float *)raw)[i];
    out[i] = member.shifts ? scale_input(input, shifts[i], gains[i])
                           : scale_input(input, 0, member.gain);
  }
}

KERNEL void activation(PARAMETERS) {
  long at = (long)PIECE * GROUP_SIZE + THREAD;
  if (at < (long)TAKEN * op.inputs)
    MINE(float, out)[at] = activate(op.activation, MINE(float, in)[at]);
}

/* out = the deltas of the values `with`, from the deltas `in`. */
KERNEL void activation_back(PARAMETERS) {
  long at = (long)PIECE * GROUP_SIZE + THREAD;
  if (at < (long)TAKEN * op.inputs)
    MINE(float, out)[at] = activate_back(op.activation, MINE(float, with)[at], MINE(float, in)[at]);
}

/* A thread's part in the softmax of a row of `in`. A row past the end has no classes. */
typedef struct {
  GLOBAL const float *logits;
  long row;
  int lane, classes, answer;
  float top, total;
} Softmax;

FORMULA Softmax begin_softmax(PARAMETERS, LOCAL float *numbers, LOCAL int *answers) {
  Softmax my;
  my.row = (long)PIECE * (GROUP_SIZE / SOFTMAX_LANES) + THREAD / SOFTMAX_LANES;
  my.lane = THREAD % SOFTMAX_LANES;
  my.classes = my.row < TAKEN ? op.inputs : 0;
  my.logits = MINE(float, in) + my.row * op.inputs;
  my.answer = 0;
  my.top = my.classes ? my.logits[0] : 0;
  for (int c = my.lane; c < my.classes; c += SOFTMAX_LANES)
    if (my.logits[c] > my.top) {
      my.top = my.logits[c];
      my.answer = c;
    }
  numbers[THREAD] = my.top;
  answers[THREAD] = my.answer;
  BARRIER();
  const int first = THREAD - my.lane;
  for (int other = first; other < first + SOFTMAX_LANES; other++)
    if (numbers[other] > my.top || (numbers[other] == my.top && answers[other] < my.answer)) {
      my.top = numbers[other];
      my.answer = answers[other];
    }
  float terms = 0;
  for (int c = my.lane; c < my.classes; c += SOFTMAX_LANES)
    terms += softmax_term(my.logits[c], my.top);
  numbers[GROUP_SIZE + THREAD] = terms;
  BARRIER();
  my.total = 0;
  for (int other = first; other < first + SOFTMAX_LANES; other++)
    my.total += numbers[GROUP_SIZE + other];
  return my;
}

#define BEGIN_SOFTMAX(my)                                                                          \
  LOCAL_ARRAY float numbers[2 * GROUP_SIZE];                                                       \
  LOCAL_ARRAY int answers[GROUP_SIZE];                                                             \
  const Softmax my = begin_softmax(memory, data, op, numbers, answers)

/* out = the logits' deltas. Only `gather` reads the cursor, so this kernel can move it on. */
KERNEL void loss_back(PARAMETERS) {
  BEGIN_SOFTMAX(my);
  for (int c = my.lane; c < my.classes; c += SOFTMAX_LANES) {
    float delta = cross_entropy_back(softmax_term(my.logits[c], my.top) / my.total,
                                     c == MINE(int, labels)[my.row], 1.0f / TAKEN);
    MINE(float, out)[my.row * op.inputs + c] = activate_back(op.activation, my.logits[c], delta);
  }
  if (GROUP == 0 && THREAD == 0)
    ((GLOBAL Cursor *)(memory + op.cursor))->step++;
}

/* out = the verdicts. */
KERNEL void score(PARAMETERS) {
  BEGIN_SOFTMAX(my);
  if (!my.classes || my.lane)
    return;
  Verdict verdict;
  verdict.answer = my.answer;
  verdict.label = MINE(int, labels)[my.row];
  verdict.loss = verdict.label < 0 ? 0 : cross_entropy(my.logits[verdict.label], my.top, my.total);
  MINE(Verdict, out)[my.row] = verdict;
}

/* out = the probabilities. */
KERNEL void output(PARAMETERS) {
  BEGIN_SOFTMAX(my);
  for (int c = my.lane; c < my.classes; c += SOFTMAX_LANES)
    MINE(float, out)[my.row * op.inputs + c] = softmax_term(my.logits[c], my.top) / my.total;
}
