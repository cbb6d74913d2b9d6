/* What the kernels of the walk plan have in common. A launch has a row of groups for each member.
 * The kernels assume no warp size, and every sum has a fixed order. Values and deltas are
 * [rows][width], and a member's state is as backend.h has it. */
#ifndef MN_COMMON_CL
#define MN_COMMON_CL

#include "backend/gpu/dialect.h"
#include "backend/gpu/launch.h"
#include "math/scalar.h"
#include "math/window.h"

#define PARAMETERS GLOBAL char *memory, GLOBAL const char *data, const Launch op
#define ARGUMENTS memory, data, op
#define MEMBER (op.first_member + GROUP_ROW)
#define MINE(type, buffer) ((GLOBAL type *)(memory + op.buffer.start + MEMBER * op.buffer.stride))
#define BATCH_INFO MINE(BatchInfo, batch_info)

/* An Epilogue with what its dropout needs of the member and the step. */
typedef struct {
  Epilogue epilogue;
  Key key;
} KeyedEpilogue;

FORMULA KeyedEpilogue keyed_epilogue(PARAMETERS, Epilogue epilogue) {
  KeyedEpilogue keyed = {epilogue, 0};
  if (epilogue.dropout > 0) {
    keyed.epilogue = with_own_dropout(epilogue, BATCH_INFO->params.dropouts);
    keyed.key = BATCH_INFO->params.dropout_key;
  }
  return keyed;
}
#define KEYED_EPILOGUE keyed_epilogue(ARGUMENTS, op.epilogue)

/* Stores number `at` of the value, and its activation derivative, from its sum. `derivative` is d
 * sum / d what came before it. */
FORMULA void store_epilogue(PARAMETERS, KeyedEpilogue keyed, long at, float sum, float derivative) {
  const Activated activated = apply_epilogue(keyed.epilogue, keyed.key, (Words)at, sum);
  MINE(float, out)[at] = activated.value;
  if (op.keeps_derivatives)
    MINE(float, out_deltas)[at] = activated.derivative * derivative;
}

FORMULA float bias_of(PARAMETERS, long unit) {
  return op.bias < 0 ? 0 : MINE(float, state)[op.bias + unit];
}

/* A unit's weight from an input. Its bias is the weight of one more input, which is always 1. */
FORMULA GLOBAL float *parameter_at(PARAMETERS, long unit, long input) {
  return MINE(float, state) +
         (input < op.fan_in ? op.weights + unit * op.fan_in + input : op.bias + unit);
}

FORMULA Parameter read_state(PARAMETERS, GLOBAL const float *at) {
  const long count = op.parameter_count;
  const Parameter parameter = {at[0], moment_count(op.optimizer) > 0 ? at[count] : 0,
                               moment_count(op.optimizer) > 1 ? at[2 * count] : 0};
  return parameter;
}

FORMULA void write_state(PARAMETERS, GLOBAL float *at, Parameter parameter) {
  at[0] = parameter.value;
  if (moment_count(op.optimizer) > 0)
    at[op.parameter_count] = parameter.first;
  if (moment_count(op.optimizer) > 1)
    at[2 * op.parameter_count] = parameter.second;
}

FORMULA void apply_update(PARAMETERS, long unit, long input, float gradient) {
  GLOBAL float *at = parameter_at(ARGUMENTS, unit, input);
  write_state(ARGUMENTS, at,
              optimizer_update(optimizer_for(op.optimizer, input < op.fan_in), BATCH_INFO->params,
                               read_state(ARGUMENTS, at), gradient));
}

#endif
