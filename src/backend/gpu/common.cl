/* What all of the walk's kernels begin with. A launch has a row of groups for each member. The
 * kernels assume no warp size, and every sum has a fixed order. Values and deltas are
 * [rows][width], and a member's state is as backend.h has it. */
#include "backend/gpu/dialect.h"
#include "backend/gpu/launch.h"
#include "formulas/scalar.h"
#include "formulas/window.h"

#define PARAMETERS GLOBAL char *memory, GLOBAL const char *data, const Launch op
#define ARGUMENTS memory, data, op
#define MEMBER (op.first_member + GROUP_ROW)
#define MINE(type, buffer) ((GLOBAL type *)(memory + op.buffer.start + MEMBER * op.buffer.stride))
#define TAKEN MINE(Taken, taken)

/* Makes number `at` of the value from its sum, where `gate` is d sum / d what came before it. */
FORMULA void settle(PARAMETERS, Finish finish, long at, float sum, float gate) {
  Key key = 0;
  if (finish.dropout > 0) {
    key = TAKEN->pace.dropout_key;
    finish = with_own_dropout(finish, TAKEN->pace.dropouts);
  }
  const Activated is = finish_sum(finish, key, (Words)at, sum);
  MINE(float, out)[at] = is.value;
  if (op.gated)
    MINE(float, out_deltas)[at] = is.gate * gate;
}

FORMULA float bias_of(PARAMETERS, long unit) {
  return op.bias < 0 ? 0 : MINE(float, state)[op.bias + unit];
}

/* A unit's bias is the weight of one more input, which is always 1. */
FORMULA void learn(PARAMETERS, long unit, long input, float gradient) {
  GLOBAL float *state =
      MINE(float, state) +
      (input < op.fan_in ? op.weights + unit * op.fan_in + input : op.bias + unit);
  const long count = op.parameter_count;
  Parameter is = {state[0], op.rule > 0 ? state[count] : 0, op.rule > 1 ? state[2 * count] : 0};
  is = take_step(op.rule, TAKEN->pace, is, gradient);
  state[0] = is.value;
  if (op.rule > 0)
    state[count] = is.first;
  if (op.rule > 1)
    state[2 * count] = is.second;
}
