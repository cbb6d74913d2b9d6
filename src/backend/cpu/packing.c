/* Moves a member's parameters between the graph's order and the cpu backend's panels, and averages
 * them there. */
#include "backend/cpu/layout.h"
#include "math/scalar.h"

/* A weight's offset among its layer's packed parameters. A unit's bias follows its last input. */
static size_t place_of(const Op *op, const Stage *stage, Range panel, size_t unit, size_t input) {
  if (stage->weights_transposed)
    return input < op->fan_in ? unit * stage->pitch + input : op->units * stage->pitch + unit;
  return panel.first * (op->fan_in + 1) + input * (panel.end - panel.first) + unit - panel.first;
}

static void copy(const CpuLayout *layout, const Graph *graph, const float *from, float *to,
                 bool packing) {
  size_t lanes = layout->kernels->lanes;
  for (size_t value = 0; value < graph->values; value++) {
    const Op *op = producer_of(graph, value);
    const Stage *stage = &layout->stages[value];
    const size_t depth =
        op->kind == OP_BATCHNORM ? BATCHNORM_TENSORS : op->fan_in + (op->bias != NO_TENSOR);
    for (size_t panel = 0; panel < stage->panels.count; panel++) {
      size_t start = panel_start(stage->panels, panel) * lanes;
      size_t end = panel_start(stage->panels, panel + 1) * lanes;
      for (size_t o = start; o < min_size(end, op->units); o++)
        for (size_t i = 0; i < depth; i++) {
          size_t flat = i < op->fan_in ? op->weights + o * op->fan_in + i
                                       : op->bias + (i - op->fan_in) * op->units + o;
          size_t packed = stage->weights + place_of(op, stage, (Range){start, end}, o, i);
          to[packing ? packed : flat] = from[packing ? flat : packed];
        }
    }
  }
}

void mn_cpu_pack(const CpuLayout *layout, const Graph *graph, const float *flat, float *packed) {
  copy(layout, graph, flat, packed, true);
}

void mn_cpu_unpack(const CpuLayout *layout, const Graph *graph, const float *packed, float *flat) {
  copy(layout, graph, packed, flat, false);
}

/* A panel's weights come before its biases, so each is a run that begins with what is penalised. */
void mn_cpu_average(const CpuLayout *layout, const Graph *graph, AveragingStep step, float *weights,
                    float *averages) {
  const size_t lanes = layout->kernels->lanes;
  size_t done = 0;
  for (size_t value = 0, end = mn_graph_penalised(graph); value < end; value++) {
    const Op *op = producer_of(graph, value);
    const Stage *stage = &layout->stages[value];
    for (size_t i = 0; op->units && i < stage->panels.count; i++) {
      const Range panel = {panel_start(stage->panels, i) * lanes,
                           panel_start(stage->panels, i + 1) * lanes};
      const size_t first = stage->weights + place_of(op, stage, panel, panel.first, 0);
      const size_t last = stage->weights + place_of(op, stage, panel, panel.first, op->fan_in);
      update_averages(step, 0, weights + done, averages + done, first - done);
      update_averages(step, last - first, weights + first, averages + first, last - first);
      done = last;
    }
  }
  update_averages(step, 0, weights + done, averages + done, layout->space.packed_count - done);
}
