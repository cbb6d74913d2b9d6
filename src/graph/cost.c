/* Counts the arithmetic of a list of operations, for the plans' estimates and for profiles. */
#include "graph/graph.h"

double mn_graph_work(const OpList *list) {
  double work = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    work +=
        op->units && !op->embedded ? (double)op->outputs * (double)op->fan_in : (double)op->inputs;
  return work;
}

double mn_graph_flops(const OpList *list) {
  double flops = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    flops += op->segment || op->embedded ? 0 : 2 * (double)op->outputs * (double)op->fan_in;
  return flops;
}
