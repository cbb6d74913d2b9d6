// The job as constants, from the definitions that resident.c puts before a kernel's source. Values
// are numbered as in graph.h, except that the inputs' dropout and transpose belong to value 0, and
// a convolution and its fused pool make one value.
#pragma once

#include "backend/cuda/resident_launch.h"
#include "backend/cuda/warp.cuh"
#include "math/scalar.h"

constexpr int BLOCKS = SHAPE_blocks, THREADS = SHAPE_threads, SHARED_BYTES = SHAPE_shared_bytes;
constexpr int WARPS = THREADS / 32;
constexpr int LAYERS = SHAPE_layers, LOSS = SHAPE_loss, OPTIMIZER = SHAPE_optimizer;
constexpr int STATE_ARRAYS = 1 + moment_count(OPTIMIZER);
constexpr long PARAMETER_COUNT = SHAPE_parameter_count;
constexpr unsigned BATCH = SHAPE_batch;
constexpr int ELEMENT = SHAPE_element; // bytes in a raw input
constexpr bool SHIFTED = SHAPE_shifted, BIASED = SHAPE_biased, WEIGHTED = SHAPE_weighted;

#define FOR_EACH_VALUE(NAME, ...)                                                                  \
  constexpr int NAME##_LIST[] = {__VA_ARGS__};                                                     \
  template <int VALUE> constexpr int NAME = NAME##_LIST[VALUE]

FOR_EACH_VALUE(WIDTH, SHAPE_width);
FOR_EACH_VALUE(DENSE, SHAPE_dense);     // a dense layer makes it,
FOR_EACH_VALUE(ROWWISE, SHAPE_rowwise); // or a row-wise one; else a convolution or activation
FOR_EACH_VALUE(ROWWISE_FORMULA, SHAPE_formula);
FOR_EACH_VALUE(OTHER, SHAPE_other);     // the second operand
FOR_EACH_VALUE(AFFINE, SHAPE_affine);   // that operation has a weight and a bias for each unit
FOR_EACH_VALUE(TRAINED, SHAPE_trained); // parameters make it,
FOR_EACH_VALUE(WEIGHTS, SHAPE_weights); // and this is where they are
FOR_EACH_VALUE(BIAS, SHAPE_bias);
FOR_EACH_VALUE(ACTIVATION, SHAPE_activation); // its Epilogue, with floats as their bits
FOR_EACH_VALUE(SLOPE, SHAPE_slope);
FOR_EACH_VALUE(DROPOUT, SHAPE_dropout);
FOR_EACH_VALUE(MASK, SHAPE_mask);

constexpr int OUTPUTS = WIDTH<LAYERS>;

constexpr int first_trained(int value = 0) {
  return TRAINED_LIST[value] ? value : first_trained(value + 1);
}

constexpr bool has_dropout(int value = 0) {
  return DROPOUT_LIST[value] || (value < LAYERS && has_dropout(value + 1));
}

// The epilogue of one unit's sum. `row` is counted from the start of the batch.
template <int VALUE, bool TRAINING = true>
FORMULA Activated unit_epilogue(const StepParams &params, unsigned row, unsigned unit, float sum) {
  Epilogue epilogue = {ACTIVATION<VALUE>, __int_as_float(SLOPE<VALUE>),
                       TRAINING ? __int_as_float(DROPOUT<VALUE>) : 0, MASK<VALUE>};
  if constexpr (SHAPE_own_dropouts)
    epilogue = with_own_dropout(epilogue, params.dropouts);
  return apply_epilogue(epilogue, params.dropout_key, row * WIDTH<VALUE> + unit, sum);
}

// A parameter's moments follow it, `distance` floats apart.
FORMULA Parameter read_parameter(const float *at, long distance) {
  return {at[0], STATE_ARRAYS > 1 ? at[distance] : 0, STATE_ARRAYS > 2 ? at[2 * distance] : 0};
}

FORMULA void write_parameter(float *at, long distance, Parameter parameter) {
  at[0] = parameter.value;
  if constexpr (STATE_ARRAYS > 1)
    at[distance] = parameter.first;
  if constexpr (STATE_ARRAYS > 2)
    at[2 * distance] = parameter.second;
}
