// The population plan for the smallest nets: a net to a thread. Its parameters, their moments and
// their gradients stay in registers, so every loop over them is unrolled. Rows go through one at a
// time, straight from global memory.
#include "backend/gpu/dialect.h"

#include "backend/cuda/losses.cuh"
#include "backend/cuda/team_launch.h"

constexpr int count_numbers(int values) {
  return values ? count_numbers(values - 1) + WIDTH_LIST[values - 1] : 0;
}
template <int VALUE> constexpr int START = count_numbers(VALUE);

// The rows of a tiny batch overlap. One past the end repeats the first, with no weight.
constexpr bool UNROLLED = BATCH * PARAMETER_COUNT <= 128;

// The forward and backward passes of one row.
template <bool TRAINING> struct Row {
  const float *parameters;
  const StepParams &params;
  unsigned place; // in its batch
  float values[START<LAYERS + 1>], deltas[START<LAYERS + 1>];

  template <int VALUE> __device__ __forceinline__ void store_epilogue(int unit, float sum) {
    const Activated activated = unit_epilogue<VALUE, TRAINING>(params, place, unit, sum);
    values[START<VALUE> + unit] = activated.value;
    deltas[START<VALUE> + unit] = activated.derivative;
  }

  template <int VALUE = 1> __device__ __forceinline__ void forward() {
    const float *inputs = values + START<VALUE - 1>;
    unrolled<WIDTH<VALUE>>([&](int unit) {
      float sum = !DENSE<VALUE> ? inputs[unit] : BIASED ? parameters[BIAS<VALUE> + unit] : 0;
      unrolled<DENSE<VALUE> * WIDTH<VALUE - 1>>([&](int i) {
        sum = fmaf(parameters[WEIGHTS<VALUE> + unit * WIDTH<VALUE - 1> + i], inputs[i], sum);
      });
      store_epilogue<VALUE>(unit, sum);
    });
    if constexpr (VALUE < LAYERS)
      forward<VALUE + 1>();
  }

  __device__ __forceinline__ LastRow<1> go_forward(const Run &run, unsigned source) {
    unrolled<divide_up(WIDTH<0>, 4)>([&](int quad) {
      const Quad inputs = run.inputs(source, quad);
      unrolled<4>([&](int i) {
        if (quad * 4 + i < WIDTH<0>)
          store_epilogue<0>(quad * 4 + i, inputs.at[i]);
      });
    });
    forward();
    return {values + START<LAYERS>};
  }

  template <int VALUE = LAYERS> __device__ __forceinline__ void backward(float *gradients) {
    const float *from = deltas + START<VALUE>;
    unrolled<WIDTH<VALUE - 1>>([&](int i) {
      float sum = DENSE<VALUE> ? 0 : from[i];
      unrolled<DENSE<VALUE> * WIDTH<VALUE>>([&](int unit) {
        const int at = WEIGHTS<VALUE> + unit * WIDTH<VALUE - 1> + i;
        sum = fmaf(from[unit], parameters[at], sum);
        gradients[at] = fmaf(from[unit], values[START<VALUE - 1> + i], gradients[at]);
      });
      deltas[START<VALUE - 1> + i] *= sum;
    });
    unrolled<DENSE<VALUE> * BIASED * WIDTH<VALUE>>(
        [&](int unit) { gradients[BIAS<VALUE> + unit] += from[unit]; });
    if constexpr (VALUE > first_trained())
      backward<VALUE - 1>(gradients);
  }
};

struct Team {
  static constexpr int SIZE = 1;
  ResidentRun &args;
  const Run run;
  float state[STATE_ARRAYS * PARAMETER_COUNT];

  __device__ __forceinline__ Team(char *memory, const char *data, ResidentRun &mine, Offset,
                                  unsigned)
      : args(mine), run{memory, data, mine} {
    unrolled<STATE_ARRAYS * PARAMETER_COUNT>([&](int i) { state[i] = run.state()[i]; });
  }

  template <int ARRAYS> __device__ __forceinline__ void store(float *to, long stride) const {
    unrolled<ARRAYS * PARAMETER_COUNT>([&](int i) { to[i * stride] = state[i]; });
  }

  __device__ __forceinline__ void take_step(unsigned step) {
    const StepParams params = run.params(step);
    const unsigned rows = run.batch_rows(step);
    float gradients[PARAMETER_COUNT] = {}, total = 0;
    const float even_weight = run.loss_weight(step, 1);
#pragma unroll(UNROLLED ? BATCH : 1)
    for (unsigned place = 0; place < (UNROLLED ? BATCH : rows); place++) {
      const unsigned source = run.source(step, place);
      const float weight = place < rows ? run.weight(source) : 0;
      Row<true> row{state, params, place};
      row.go_forward(run, source)
          .find_deltas(run, run.label(source), run.targets(source),
                       WEIGHTED ? weight : weight * even_weight,
                       [&](int o, float delta) { row.deltas[START<LAYERS> + o] *= delta; });
      row.backward(gradients);
      total += weight;
    }
    unrolled<PARAMETER_COUNT>([&](int i) {
      const float gradient = WEIGHTED ? normalized_weight(gradients[i], total) : gradients[i];
      write_parameter(state + i, PARAMETER_COUNT,
                      optimizer_update(OPTIMIZER, params,
                                       read_parameter(state + i, PARAMETER_COUNT), gradient));
    });
  }

  __device__ __forceinline__ void take_steps(Key epoch, unsigned first, unsigned count) {
    begin_epoch(args, epoch, first);
#pragma unroll 1
    for (unsigned step = 0; step < count; step++)
      take_step(step);
  }

  __device__ __forceinline__ MetricSums score(const unsigned *list, unsigned first, unsigned count,
                                              MetricSums metrics) const {
    const StepParams unused = {};
#pragma unroll 1
    for (unsigned at = first; at < first + count; at++) {
      const unsigned source = list ? list[at] : at;
      Row<false> row{state, unused};
      const RowMetrics scored =
          row.go_forward(run, source).scored(run, run.any_label(source), run.targets(source));
      metrics = add_row_metrics(metrics, scored, run.any_weight(source));
    }
    return metrics;
  }
};

#include "backend/cuda/team.cuh"
