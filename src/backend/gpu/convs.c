/* Picks each convolution's tiles from its shape alone, since they decide the order of its sums. */
#include "backend/gpu/convs.h"

#include <math.h>
#include <stdio.h>

enum {
  LARGEST_FUSED = 64, /* taps in a pool's window; a tile holds whole windows */
  USUAL_ROWS = 128,
};

bool mn_conv_fused(const Graph *graph, const Op *op) {
  if (!op->fused)
    return false;
  const Window *pool = &producer_of(graph, op->out + (op->units > 0))->window;
  return (size_t)pool->size_y * (size_t)pool->size_x <= LARGEST_FUSED;
}

static MatmulShape matmul_shape(const Op *op, size_t rows) {
  size_t channels = (size_t)op->window.channels, results = rows * (op->outputs / op->units);
  if (op->kind == OP_CONV)
    return (MatmulShape){results, op->units, op->fan_in};
  if (op->kind == OP_CONV_BACKWARD)
    return (MatmulShape){rows * (op->inputs / channels), channels,
                         op->fan_in / channels * op->units};
  return (MatmulShape){op->fan_in + (op->bias != NO_TENSOR), op->units, results};
}

static size_t lines_used(const Conv *conv) {
  int area = conv->matmul == FORWARD ? conv->pool.size_y * conv->pool.size_x : 1;
  return (size_t)(conv->tall / area) * (size_t)area;
}

static size_t tiles_of(const Conv *conv, size_t group, MatmulShape shape) {
  const Window *window = &conv->window;
  size_t square = group / TEAM_LANES;
  if (conv->method == FROM_ARGMAX)
    return shape.height / ((size_t)window->height * (size_t)window->width) *
           divide_up((size_t)window->height, square) * divide_up((size_t)window->width, square) *
           divide_up(shape.width, TEAM_LANES);
  return divide_up(shape.height, lines_used(conv)) * divide_up(shape.width, (size_t)conv->wide);
}

/* An update has few sums and many terms, so split-K cuts it enough to fill the card twice. */
static size_t splits_of(const Conv *conv, size_t group, MatmulShape shape, size_t nets) {
  if (conv->matmul != UPDATE)
    return 1;
  size_t chunks = divide_up(shape.depth, (size_t)conv->deep);
  size_t most =
      max_size(2 * (size_t)USUAL_MULTIPROCESSORS / tiles_of(conv, group, shape) / nets, 1);
  return divide_up(chunks, divide_up(chunks, most));
}

/* A tiling's cost, in instructions of one thread on the busiest multiprocessor. A lone group hides
 * no waiting. */
static double cost_of(const Conv *conv, size_t group, MatmulShape shape) {
  const double fetching = 14, waiting = 60, epilogue = 300;
  size_t splits = splits_of(conv, group, shape, 1);
  double rounds = (double)divide_up(tiles_of(conv, group, shape) * splits, USUAL_MULTIPROCESSORS);
  double chunk =
      (conv->tall * conv->wide + fetching * (conv->tall + conv->wide)) * conv->deep / (double)group;
  return (rounds + 0.3) *
         ((double)divide_up(shape.depth, splits * (size_t)conv->deep) * (chunk + waiting) +
          epilogue);
}

/* Visiting only each argmax pays where a ReLU zeroes many of their deltas, and where a team's lanes
 * have channels to take. An update gains nothing by it, as its reads are then scattered. */
static bool suits_argmax(const Conv *conv) {
  const Window *window = &conv->window, *pool = &conv->pool;
  bool relu = conv->activation == ACTIVATION_RELU || conv->pool_activation == ACTIVATION_RELU;
  if (!relu || conv->pooling != MAX_POOLED || conv->matmul != BACKWARD)
    return false;
  int area = pool->size_y * pool->size_x;
  long patch = ((pool->size_y - 1L) * window->stride_y + window->size_y) *
               ((pool->size_x - 1L) * window->stride_x + window->size_x);
  return area > 1 && area <= MOST_POOL_TAPS && patch <= MOST_PATCH &&
         window->channels >= TEAM_LANES / 4;
}

static Conv shape_of(const Graph *graph, const Op *op) {
  Window window = op->window;
  Conv conv = {window,
               NOT_POOLED,
               {window.out_channels, window.out_height, window.out_width, window.out_channels,
                window.out_height, window.out_width, 1, 1, 1, 1, 0, 0},
               op->epilogue.activation,
               .matmul = matmul_of(op)};
  if (mn_conv_fused(graph, op)) {
    const Op *pool = producer_of(graph, op->out + 1);
    conv.pooling = pool->average ? MEAN_POOLED : MAX_POOLED;
    conv.pool = pool->window;
    conv.pool_activation = pool->epilogue.activation;
  }
  return conv;
}

static Conv fit_chunks(Conv conv, size_t group, const Op *op) {
  MatmulShape shape = matmul_shape(op, USUAL_ROWS);
  Conv best = conv;
  int all = (int)group * CONV_SUMS_EACH;
  double least = INFINITY;
  for (conv.wide = 8; conv.wide <= 64; conv.wide *= 2)
    for (conv.tall = 16; conv.tall * conv.wide <= all; conv.tall *= 2) {
      conv.pitch = conv.wide;
      conv.slices = all / (conv.tall * conv.wide);
      int step = 4 * conv.slices; /* a quad for each */
      /* A thread holds four quads of an operand at most, and both reuse the sums' memory. */
      for (conv.deep = step;
           conv.deep <= 4 * step && lines_used(&conv) &&
           conv.deep * (conv.tall > conv.wide ? conv.tall : conv.wide) <= 16 * (int)group &&
           (conv.deep + 4) * (conv.tall + conv.wide) <= all;
           conv.deep += step)
        if (cost_of(&conv, group, shape) < least) {
          least = cost_of(&conv, group, shape);
          best = conv;
        }
    }
  return best;
}

HaloTiling mn_conv_tiling(const Job *job, GpuGroup group, const Op *op) {
  HaloTiling tiling = {.conv = shape_of(job->graph, op)};
  mn_fit_halo(job, group, &tiling);
  if (tiling.conv.method == FROM_HALO)
    return tiling;
  if (suits_argmax(&tiling.conv))
    tiling.conv.method = FROM_ARGMAX;
  else
    tiling.conv = fit_chunks(tiling.conv, group.threads, op);
  tiling.splits = splits_of(&tiling.conv, group.threads, matmul_shape(op, job->batch),
                            divide_up(cohort_of(job), 4));
  return tiling;
}

size_t mn_conv_groups(GpuGroup group, const Op *op, const HaloTiling *tiling, size_t rows) {
  if (tiling->conv.method != FROM_HALO)
    return tiles_of(&tiling->conv, group.threads, matmul_shape(op, rows)) * tiling->splits;
  return tiling->tiles * (op->kind == OP_CONV_UPDATE ? tiling->splits : rows);
}

Phrase mn_conv_name(const Op *op) {
  static const char *const names[] = {"conv", "conv_backward", "conv_update"};
  Phrase name;
  snprintf(name.text, sizeof name.text, "%s_%zu", names[matmul_of(op)], op->out);
  return name;
}

size_t mn_conv_number(const Op *op) {
  return MATMULS * op->out + (size_t)matmul_of(op);
}

Op mn_conv_numbered(const Graph *graph, size_t number) {
  Op op = *producer_of(graph, number / MATMULS);
  op.kind = (OpKind[]){OP_CONV, OP_CONV_BACKWARD, OP_CONV_UPDATE}[number % MATMULS];
  return op;
}

static char *write_window(char *end, Window w) {
  return end + sprintf(end, "{%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d}, ", w.channels, w.height,
                       w.width, w.out_channels, w.out_height, w.out_width, w.size_y, w.size_x,
                       w.stride_y, w.stride_x, w.pad_y, w.pad_x);
}

static char *write_conv(char *end, const Conv *conv) {
  end = write_window(end + sprintf(end, "{"), conv->window);
  end = write_window(end + sprintf(end, "%d, ", conv->pooling), conv->pool);
  return end + sprintf(end, "%d, %d, %d, %d, %d, %d, %d, %d, %d}\n", conv->activation,
                       conv->pool_activation, conv->matmul, conv->method, conv->tall, conv->wide,
                       conv->slices, conv->pitch, conv->deep);
}

void mn_conv_kernel(const Op *op, const HaloTiling *tiling, char source[CONV_SOURCE_SIZE]) {
  const Halo f = tiling->halo;
  const Phrase name = mn_conv_name(op);
  char *end = write_conv(source + sprintf(source, "#define %s_shape ", name.text), &tiling->conv);
  if (tiling->conv.method != FROM_HALO) {
    sprintf(end, "#include \"backend/gpu/conv.cl\"\nCONVOLUTION(%s)\n", name.text);
    return;
  }
  end += sprintf(end, "#define HALO_SHAPE {%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d}\n", f.down,
                 f.across, f.band, f.step_y, f.step_x, f.height, f.width, f.deep, f.folded,
                 f.patch_tall, f.patch_wide, f.threads);
  sprintf(end,
          "#define CONV_NAME %s\n#define CONV_SHAPE %s_shape\n#include \"backend/cuda/halo.cuh\"\n",
          name.text, name.text);
}

Status mn_conv_source(const Job *job, GpuGroup group, const OpList *list, char **source) {
  *source = NULL;
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    if (!is_conv(op))
      continue;
    if (!*source)
      TRY(ALLOCATE(*source, list->count * CONV_SOURCE_SIZE));
    const HaloTiling tiling = mn_conv_tiling(job, group, op);
    mn_conv_kernel(op, &tiling, strchr(*source, '\0'));
  }
  return MINNOW_OK;
}
