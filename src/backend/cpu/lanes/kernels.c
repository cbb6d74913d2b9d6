/* Runs a walk over a pack, a tile of rows at a time. The build compiles this file once for each
 * instruction set, with LANE_KERNELS as the name of the result. */
#include "backend/cpu/lanes/endings.h"
#include "backend/cpu/lanes/feed.h"
#include "backend/cpu/lanes/layers.h"

static void step(const Pack *pack, const uint32_t *sources, size_t first, size_t rows) {
  const Walk *walk = pack->job->walk;
  const Op *ops = walk->step.ops, *ending = ops + walk->values, *end = ops + walk->step.count;
  Seats totals = {0};
  if (sources)
    find_totals(pack, sources, first, rows, totals);
  for (size_t done = 0; done < rows; done += TILE_ROWS) {
    size_t count = min_size(TILE_ROWS, rows - done);
    if (sources) {
      gather(pack, pack->job->training, sources + done * SEATS, count);
      find_shares(pack, sources + done * SEATS, first + done, count, totals);
    }
    for (const Op *op = ops + 1; op < ending; op++)
      forward(op, pack, done, count);
    loss_back(pack, count);
    for (const Op *op = ending + 1; op < end; op++)
      if (op->kind == OP_DENSE_UPDATE)
        add_gradients(op, pack, count);
      else
        back(op, pack, count);
  }
  learn(pack);
}

static void score(const Pack *pack, const Dataset *data, size_t rows) {
  const Walk *walk = pack->job->walk;
  for (size_t done = 0; done < rows; done += TILE_ROWS) {
    size_t count = min_size(TILE_ROWS, rows - done);
    gather(pack, data, pack->sources + done * SEATS, count);
    for (size_t value = 1; value < walk->values; value++)
      forward(&walk->score.ops[value], pack, done, count);
    if (walk->loss == LOSS_CROSS_ENTROPY)
      score_labels(pack, count, pack->verdicts + done);
    else
      score_targets(pack, count, data->labels, pack->verdicts + done);
  }
}

const LaneKernels LANE_KERNELS = {SEATS, find_rows, step, score};
