/* What all of the walk's kernels begin with. A launch has a row of groups for each member. The
 * kernels assume no warp size, and every sum has a fixed order. Values and deltas are
 * [rows][width], and a member's state is as backend.h has it. */
#ifndef MN_COMMON_CL
#define MN_COMMON_CL

#include "backend/gpu/dialect.h"
#include "backend/gpu/launch.h"
#include "formulas/scalar.h"
#include "formulas/window.h"

#define PARAMETERS GLOBAL char *memory, GLOBAL const char *data, const Launch op
#define ARGUMENTS memory, data, op
#define MEMBER (op.first_member + GROUP_ROW)
#define MINE(type, buffer) ((GLOBAL type *)(memory + op.buffer.start + MEMBER * op.buffer.stride))
#define TAKEN MINE(Taken, taken)

/* A Finish with what its dropout needs of the member and the step. */
typedef struct {
  Finish how;
  Key key;
} Finisher;

FORMULA Finisher finisher_of(PARAMETERS, Finish finish) {
  Finisher is = {finish, 0};
  if (finish.dropout > 0) {
    is.how = with_own_dropout(finish, TAKEN->pace.dropouts);
    is.key = TAKEN->pace.dropout_key;
  }
  return is;
}
#define FINISHER finisher_of(ARGUMENTS, op.finish)

/* Makes number `at` of the value from its sum, where `gate` is d sum / d what came before it. */
FORMULA void settle(PARAMETERS, Finisher finisher, long at, float sum, float gate) {
  const Activated is = finish_sum(finisher.how, finisher.key, (Words)at, sum);
  MINE(float, out)[at] = is.value;
  if (op.gated)
    MINE(float, out_deltas)[at] = is.gate * gate;
}

FORMULA float bias_of(PARAMETERS, long unit) {
  return op.bias < 0 ? 0 : MINE(float, state)[op.bias + unit];
}

/* A unit's bias is the weight of one more input, which is always 1. */
FORMULA GLOBAL float *parameter_at(PARAMETERS, long unit, long input) {
  return MINE(float, state) +
         (input < op.fan_in ? op.weights + unit * op.fan_in + input : op.bias + unit);
}

FORMULA Parameter read_state(PARAMETERS, GLOBAL const float *at) {
  const long count = op.parameter_count;
  const Parameter is = {at[0], op.rule > 0 ? at[count] : 0, op.rule > 1 ? at[2 * count] : 0};
  return is;
}

FORMULA void write_state(PARAMETERS, GLOBAL float *at, Parameter is) {
  at[0] = is.value;
  if (op.rule > 0)
    at[op.parameter_count] = is.first;
  if (op.rule > 1)
    at[2 * op.parameter_count] = is.second;
}

FORMULA void learn(PARAMETERS, long unit, long input, float gradient) {
  GLOBAL float *at = parameter_at(ARGUMENTS, unit, input);
  write_state(ARGUMENTS, at, take_step(op.rule, TAKEN->pace, read_state(ARGUMENTS, at), gradient));
}

#endif
