/* Sizes the cpu backend's team, buffers and panels, and packs weights into them. */
#include "backend/cpu/layout.h"

#include <math.h>

enum {
  MOST_PIECES = 8,
  LEAST_PIECE = 96,      /* inputs */
  PASS_ROWS = 240,       /* a multiple of the tile's height for most teams */
  PASS_FLOATS = 1 << 22, /* fewer rows than that, if they would take more memory than this */
};

/* A thread pays when its share of an operation takes well over the barrier that follows it. */
static size_t threads_that_pay(const Job *job, const OpList *list, size_t rows) {
  const double least_work = 60000;
  double threads = mn_walk_work(list) * (double)rows / (least_work * (double)list->count);
  return job->every_thread ? (size_t)job->threads : (size_t)fmin(fmax(threads, 1), job->threads);
}

/* An odd number of lines, so that a column is spread over all the sets of a cache. */
static size_t spread(size_t count, size_t per_line) {
  return (divide_up(count, per_line) | 1) * per_line;
}

static Panels cut_panels(size_t vectors, size_t widest, size_t threads) {
  size_t fewest = divide_up(vectors, widest), even = round_up(fewest, threads);
  /* Whole panels for each thread are worth narrower ones, but not much narrower. */
  return (Panels){vectors, even <= vectors && 2 * even <= 3 * fewest ? even : fewest};
}

static void *add(CpuLayout *layout, unsigned char *block, size_t rows, size_t columns,
                 size_t element) {
  size_t offset = mn_arena_add(&layout->arena, rows, columns, element);
  return block ? block + offset : NULL;
}

static Lists add_lists(CpuLayout *layout, unsigned char *block, size_t count, size_t longest) {
  Lists lists = {.stride = spread(longest, LINE * sizeof(float) / sizeof(Entry))};
  lists.entries = add(layout, block, count, lists.stride, sizeof(Entry));
  lists.lengths = add(layout, block, count, 1, sizeof(uint32_t));
  return lists;
}

static void add_stage(CpuLayout *layout, const Job *job, size_t value, unsigned char *block) {
  const Kernels *kernels = layout->kernels;
  const Op *op = maker_of(job->walk, value);
  Workspace *space = &layout->space;
  Stage *stage = &layout->stages[value];
  size_t rows = space->sparse && !value ? 0 : max_size(job->batch, layout->pass_rows);
  stage->stride = spread(op->outputs, LINE);
  stage->values = add(layout, block, rows, stage->stride, sizeof(float));
  stage->deltas = add(layout, block, value ? job->batch : 0, stage->stride, sizeof(float));
  if (op->kind != OP_DENSE)
    return;
  size_t vectors = divide_up(op->outputs, kernels->lanes);
  size_t widest = space->sparse && !op->in ? kernels->sparse_width : kernels->tile_width;
  stage->panels = cut_panels(vectors, widest, layout->step_threads);
  if (vectors <= kernels->tile_width && !(space->sparse && !op->in))
    for (size_t pieces = 2; pieces <= min_size(op->inputs / LEAST_PIECE, MOST_PIECES); pieces *= 2)
      stage->pieces = pieces;
  layout->partial_width = max_size(layout->partial_width, stage->pieces * vectors * kernels->lanes);
  stage->weights = layout->packed_count;
  layout->packed_count += round_up(vectors * kernels->lanes * (op->inputs + 1), LINE);
  if (op->in && job->batch) /* a panel of the weights turned round, for the way back */
    space->scratch_stride =
        max_size(space->scratch_stride, stage->stride * kernels->tile_width * kernels->lanes);
}

void mn_cpu_lay_out(CpuLayout *layout, const Job *job, const Kernels *kernels, bool sparse,
                    unsigned char *block) {
  const Walk *walk = job->walk;
  Workspace *space = &layout->space;
  layout->kernels = kernels;
  layout->pass_rows = min_size(mn_rows_per_pass(job, PASS_FLOATS), PASS_ROWS);
  layout->step_threads = threads_that_pay(job, &walk->step, job->batch);
  layout->pass_threads = threads_that_pay(job, &walk->score, layout->pass_rows);
  space->stages = layout->stages;
  space->sparse = sparse;
  for (size_t value = 0; value < walk->values; value++)
    add_stage(layout, job, value, block);

  size_t rows = max_size(job->batch, layout->pass_rows);
  layout->parameters = add(layout, block, job->member_count, layout->packed_count, sizeof(float));
  layout->active = add(layout, block, job->member_count, 1, sizeof(bool));
  space->partials = add(layout, block, rows, layout->partial_width, sizeof(float));
  space->labels = add(layout, block, rows, 1, sizeof(int32_t));
  space->verdicts = add(layout, block, layout->pass_rows, 1, sizeof(Verdict));
  space->scratch = add(layout, block, layout->step_threads, space->scratch_stride, sizeof(float));
  if (sparse) {
    space->by_row = add_lists(layout, block, rows, walk->features);
    space->by_feature = add_lists(layout, block, walk->features, job->batch);
  }
}

static void copy(const CpuLayout *layout, const Walk *walk, const float *from, float *to,
                 bool packing) {
  size_t lanes = layout->kernels->lanes;
  for (size_t value = 0; value < walk->values; value++) {
    const Op *op = maker_of(walk, value);
    const Stage *stage = &layout->stages[value];
    for (size_t panel = 0; panel < stage->panels.count; panel++) {
      size_t start = panel_start(stage->panels, panel) * lanes;
      size_t end = panel_start(stage->panels, panel + 1) * lanes;
      for (size_t o = start; o < min_size(end, op->outputs); o++)
        for (size_t i = 0; i < op->inputs + (op->bias != NO_TENSOR); i++) {
          size_t flat = i < op->inputs ? op->weights + o * op->inputs + i : op->bias + o;
          size_t packed = stage->weights + start * (op->inputs + 1) + i * (end - start) + o - start;
          to[packing ? packed : flat] = from[packing ? flat : packed];
        }
    }
  }
}

void mn_cpu_pack(const CpuLayout *layout, const Walk *walk, const float *flat, float *packed) {
  copy(layout, walk, flat, packed, true);
}

void mn_cpu_unpack(const CpuLayout *layout, const Walk *walk, const float *packed, float *flat) {
  copy(layout, walk, packed, flat, false);
}
