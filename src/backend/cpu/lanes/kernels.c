/* Runs the graph on a pack, a tile of rows at a time. The build compiles this file once for each
 * instruction set, with LANE_KERNELS as the name of the result. */
#include "backend/cpu/lanes/feed.h"
#include "backend/cpu/lanes/layers.h"
#include "backend/cpu/lanes/loss.h"

static void step(const Pack *pack, const RowSpan *batch) {
  const Graph *graph = pack->job->graph;
  const Op *ops = graph->step.ops, *loss_op = ops + graph->values, *end = ops + graph->step.count;
  PackVector scales = {0};
  if (batch->sources)
    find_scales(pack, batch, scales);
  for (size_t done = 0; done < batch->count; done += TILE_ROWS) {
    const RowSpan tile = tile_of(batch, done);
    if (batch->sources) {
      gather(pack, tile);
      find_loss_weights(pack, tile.count, scales);
    }
    for (const Op *op = ops + 1; op < loss_op; op++)
      forward(op, pack, done, tile.count);
    loss_backward(pack, tile.count);
    for (const Op *op = loss_op + 1; op < end; op++)
      if (op->kind == OP_DENSE_UPDATE)
        add_gradients(op, pack, tile.count);
      else
        backward(op, pack, tile.count);
  }
  apply_update(pack);
}

static void score(const Pack *pack, const RowSpan *span, MetricSumLanes *scores) {
  const Graph *graph = pack->job->graph;
  for (size_t done = 0; done < span->count; done += TILE_ROWS) {
    const RowSpan tile = tile_of(span, done);
    if (span->sources)
      gather(pack, tile);
    for (size_t value = 1; value < graph->values; value++)
      forward(&graph->score.ops[value], pack, done, tile.count);
    if (takes_labels(graph->loss))
      score_labels(pack, tile, scores);
    else
      score_targets(pack, tile, scores);
  }
}

static void keep_best(const Pack *pack, const uint32_t *which) {
  PackVector *best = (PackVector *)pack->best, *own = (PackVector *)pack->state;
  Integers chosen[PACK_VECTORS];
  EACH_VECTOR (v)
    chosen[v] = load_words(which + v * LANES) != 0;
  for (size_t at = 0, count = pack->job->graph->parameter_count; at < count; at++)
    EACH_VECTOR (v)
      best[at][v] = real_select(chosen[v], own[at][v], best[at][v]);
}

const LaneKernels LANE_KERNELS = {.pack_lanes = PACK_LANES,
                                  .find_rows = find_rows,
                                  .step = step,
                                  .score = score,
                                  .keep_best = keep_best};
