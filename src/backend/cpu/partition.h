/* Partitions a dense layer's matmuls among threads, and blocks each partition for the caches. */
#ifndef MN_PARTITION_H
#define MN_PARTITION_H

#include "backend/cpu/matmul.h"

/* What a range has of the `count` things from `start` on, counted from there. */
static Range part_of(Range partition, size_t start, size_t count) {
  return (Range){min_size(max_size(partition.first, start) - start, count),
                 min_size(max_size(partition.end, start) - start, count)};
}

static Range overlap(Range a, Range b) {
  return (Range){max_size(a.first, b.first), min_size(a.end, b.end)};
}

/* Four of a matrix's `count` rows. Those past the last repeat it. */
INLINE void find_four(const float *matrix, size_t stride, size_t first, size_t count,
                      const float *rows[4]) {
  UNROLL
  for (size_t i = 0; i < 4; i++)
    rows[i] = matrix + min_size(first + i, count - 1) * stride;
}

/* Transposes whole vectors of four rows, as to[column][4]. */
INLINE void transpose_four(const float *const rows[4], size_t columns, float *to, size_t stride) {
  for (size_t at = 0; at < columns; at += LANES) {
    real four[4] = {load(rows[0] + at), load(rows[1] + at), load(rows[2] + at), load(rows[3] + at)};
    transpose_squares(four);
    UNROLL
    for (int i = 0; i < LANES; i++)
      store_quad(to + (at + (size_t)i) * stride, quad_of(four[i % 4], i / 4));
  }
}

/* Whether a value is partitioned by rows. In a step, the panels of a wide layer stay with the
 * threads that update them, and so do the split-K splits of a narrow one, unless those are too few
 * or its input is partitioned by rows. */
static bool made_by_rows(const Pass *pass, size_t value) {
  const Op *op = producer_of(pass->job->graph, value);
  const size_t rows = pass->batch.rows, threads = pass->worker.threads;
  const size_t splits = pass->space->stages[value].splits;
  if (op->kind == OP_GATHER)
    return !pass->space->stages[1].splits || made_by_rows(pass, 1);
  if (op->kind != OP_DENSE)
    return true;
  if (rows < 4 * threads || (pass->space->sparse && !op->in))
    return false;
  if (splits)
    return !pass->stepping || threads > splits || (op->in && made_by_rows(pass, op->in));
  return op->outputs <= rows * (pass->stepping ? 1 : 4);
}

/* In the backward pass, a thread takes the rows whose activation derivatives it made. */
static bool backward_by_rows(const Op *op, const Pass *pass) {
  return made_by_rows(pass, op->in) && op->outputs <= pass->batch.rows;
}

/* A thread's part of a matmul of `height` rows: some rows of every panel, or else one stretch of
 * the rows of all panels laid end to end, which is whole panels where there are many. */
typedef struct {
  Panels panels;
  size_t height;
  Range part;
  bool by_rows;
} Partition;

/* The partition of a matmul whose rows are the batch's. */
static Partition partition_batch(const Pass *pass, Panels panels, bool by_rows) {
  size_t rows = pass->batch.rows;
  return (Partition){panels, rows, worker_range(pass->worker, by_rows ? rows : panels.count * rows),
                     by_rows};
}

static Range panels_of(Partition partition) {
  return partition.by_rows ? (Range){0, partition.panels.count}
                           : (Range){partition.part.first / partition.height,
                                     divide_up(partition.part.end, partition.height)};
}

/* The rows that the thread has in any of its panels. */
static Range rows_of(Partition partition) {
  const Range panels = panels_of(partition);
  if (partition.by_rows)
    return partition.part;
  return panels.end - panels.first == 1
             ? part_of(partition.part, panels.first * partition.height, partition.height)
             : (Range){0, partition.height};
}

/* A panel's columns of the result, and the copy of its part of the right operand if there is
 * one. */
typedef struct {
  size_t number, first, width; /* the last two in floats */
  float *copy;
} Panel;

/* What run_partition calls for each panel and each block of rows. The first two may be NULL. */
typedef struct {
  void (*copy_panel)(const Op *op, const Matmul *matmul, Panel panel);
  void (*begin_block)(const Op *op, Matmul *matmul, Range rows);
  void (*work)(const Op *op, Matmul *matmul, Panel panel, Range rows);
  size_t block; /* rows */
} PanelCallbacks;

/* Cache blocking: a block of rows meets all of a group of panels before the next does. A group is
 * as many as have room to be copied, which a lone block does as it goes. An update takes its panels
 * in reverse, so that each pass begins with the weights that are still in the cache. */
INLINE void run_partition(const Op *op, Matmul *matmul, Partition partition,
                          const PanelCallbacks callbacks) {
  const Range all = panels_of(partition), rows = rows_of(partition);
  const bool kept = callbacks.copy_panel && rows.end - rows.first > callbacks.block;
  const size_t room = kept ? round_up(max_size(matmul->depth, 1), LANES) * TILE_WIDTH * LANES : 0;
  const size_t group = kept ? matmul->pass->space->sums.stride / room : SIZE_MAX / 2;
  float *copies = own_scratch(matmul->pass, matmul->pass->space->sums);
  for (size_t done = 0; done < all.end - all.first; done += group)
    for (size_t first = rows.first; first < rows.end; first += callbacks.block) {
      const Range block = {first, min_size(first + callbacks.block, rows.end)};
      if (callbacks.begin_block)
        callbacks.begin_block(op, matmul, block);
      for (size_t i = done; i < min_size(done + group, all.end - all.first); i++) {
        size_t number = op->kind == OP_DENSE_UPDATE ? all.end - 1 - i : all.first + i;
        size_t start = panel_start(partition.panels, number);
        matmul->width = panel_width(partition.panels, number);
        Panel panel = {number, start * LANES, matmul->width * LANES,
                       callbacks.copy_panel ? copies + (i - done) * room : NULL};
        if (callbacks.copy_panel && first == rows.first)
          callbacks.copy_panel(op, matmul, panel);
        Range mine =
            partition.by_rows
                ? block
                : overlap(part_of(partition.part, number * partition.height, partition.height),
                          block);
        if (mine.first < mine.end)
          callbacks.work(op, matmul, panel, mine);
      }
    }
}

#endif
