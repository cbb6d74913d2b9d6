/* Moves the weights that read an image between the net's order, NCHW, and the graph's, NHWC. */
#include "graph/graph.h"

#include <string.h>

static void reorder(const Graph *graph, const float *from, float *to, bool arranging) {
  memcpy(to, from, graph->parameter_count * sizeof *to);
  for (const Op *op = graph->step.ops; op < graph->step.ops + graph->values; op++) {
    size_t down = arranging ? op->transposed : op->fan_in / op->transposed;
    for (size_t unit = 0; op->transposed > 1 && unit < op->units; unit++) {
      size_t start = op->weights + unit * op->fan_in, across = op->fan_in / down;
      for (size_t y = 0; y < down; y++)
        for (size_t x = 0; x < across; x++)
          to[start + x * down + y] = from[start + y * across + x];
    }
  }
}

void mn_graph_arrange(const Graph *graph, const float *net_order, float *graph_order) {
  reorder(graph, net_order, graph_order, true);
}

void mn_graph_restore(const Graph *graph, const float *graph_order, float *net_order) {
  reorder(graph, graph_order, net_order, false);
}
