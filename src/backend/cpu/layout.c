/* Sizes and places the cpu backend's buffers and panels. */
#include "backend/cpu/layout.h"

#include "backend/cpu/sharing.h"
#include "backend/cpu/team_size.h"
#include "backend/muon.h"
#include "math/scalar.h"
#include "math/window.h"

enum {
  MOST_CONV_SPLITS = 16,
  LEAST_CONV_SPLIT = 4,         /* rows */
  LEAST_WINOGRAD_SPLIT = 128,   /* tiles, since each split ends by transforming a whole bank */
  LEAST_IMAGE_SPLIT = 16,       /* places in an image that is a batchnorm's split by itself */
  CONV_GRADIENTS = 1 << 22,     /* floats in all of a layer's splits, unless one is more */
  CHUNK_PLACES = 96,            /* their sums stay in L1; a multiple of the tile's height */
  LEAST_SPLIT = 96,             /* inputs, */
  LEAST_TRANSPOSED_SPLIT = 192, /* and with transposed weights */
  MOST_DOT_ROWS = 16,           /* rows in a backward pass by dot products */
  TRANSPOSED_ROWS = 64,         /* in a batch, from which an update transposes the values, */
  COPIED_ROWS = 384,            /* and from which it copies the deltas */
  COPIED_FLOATS = 1 << 19,    /* in the panels that a thread keeps copies of, unless one is more */
  SCATTERED_UNITS = 32,       /* in a layer that scatter.h takes, */
  SCATTERED_FLOATS = 1 << 16, /* and in its weights, which stay in L2 */
  PASS_ROWS = 144,            /* for each thread; a multiple of the tile's height */
  PASS_FLOATS = 1 << 22,      /* fewer rows than that, if they would take more memory than this */
};

static Panels cut_panels(size_t vectors, size_t widest, size_t threads) {
  size_t fewest = divide_up(vectors, widest), even = round_up(fewest, threads);
  /* Whole panels for each thread are worth narrower ones, but not much narrower. */
  return make_panels(vectors, even <= vectors && 2 * even <= 3 * fewest ? even : fewest);
}

static void *add(CpuLayout *layout, unsigned char *block, size_t rows, size_t columns,
                 size_t element) {
  return mn_arena_place(&layout->arena, block, rows, columns, element);
}

static Lists add_lists(CpuLayout *layout, unsigned char *block, size_t count, size_t longest) {
  Lists lists = {.stride = odd_stride(longest, LINE * sizeof(float) / sizeof(Entry))};
  lists.entries = add(layout, block, count, lists.stride, sizeof(Entry));
  lists.lengths = add(layout, block, count, 1, sizeof(uint32_t));
  return lists;
}

static void need(Scratch *scratch, size_t floats) {
  scratch->stride = max_size(scratch->stride, round_up(floats, LINE));
}

static bool slides(const Graph *graph, size_t value) {
  return value < graph->values && producer_of(graph, value)->window.size_y;
}

static bool has_segments(const Graph *graph, size_t value) {
  const Op *op = producer_of(graph, value);
  return value < graph->values && op->segment && op->segment < op->inputs;
}

/* The vectors of a window, or of a segment, may reach past the end of a row. Values that share a
 * buffer need the same stride. */
static size_t stride_of(const CpuLayout *layout, const Graph *graph, size_t value) {
  bool slack = layout->space.convolves || slides(graph, value) || slides(graph, value + 1) ||
               has_segments(graph, value) || has_segments(graph, value + 1);
  return odd_stride(producer_of(graph, value)->outputs + (slack ? LINE : 0), LINE);
}

/* How many rows a value and its delta need. */
static size_t value_rows(const CpuLayout *layout, const Job *job) {
  return max_size(job->batch, layout->pass_rows);
}
static size_t delta_rows(const CpuLayout *layout, const Job *job, size_t value) {
  return job->derives ? value_rows(layout, job) : value ? job->batch : 0;
}

static void add_weights(CpuLayout *layout, const Op *op, size_t widest, size_t threads) {
  Stage *stage = &layout->stages[op->out];
  size_t vectors = divide_up(op->units, layout->kernels->lanes);
  stage->panels = cut_panels(vectors, widest, threads);
  stage->weights = layout->space.packed_count;
  size_t row = vectors * layout->kernels->lanes;
  layout->space.packed_count += round_up(
      row + (stage->weights_transposed ? op->units * stage->pitch : op->fan_in * row), LINE);
}

/* Reserves scratch for the panels of a matmul's right operand, as run_partition copies them. */
static void need_copies(CpuLayout *layout, size_t width, size_t depth, size_t height) {
  size_t panel = layout->kernels->tile_width * layout->kernels->lanes;
  size_t room = round_up(depth, LINE) * panel;
  size_t panels = divide_up(width, panel) + layout->step_threads;
  need(&layout->space.sums, height > block_height(depth)
                                ? max_size(min_size(panels * room, COPIED_FLOATS), room)
                                : room);
}

/* Whether to store a layer's weights transposed, for dot products. Each of those takes about four
 * operations to add its lanes up. */
static bool transposes_weights(const Op *op, size_t lanes) {
  size_t vectors = divide_up(op->outputs, lanes);
  size_t transposed_cost = round_up(op->outputs, 2) * (divide_up(op->inputs, lanes) + 4);
  return vectors <= 2 && transposed_cost < op->inputs * vectors;
}

/* Split-K in a step's backward pass pays where the weights that would cross between cores far
 * outnumber the partial sums. */
static size_t backward_splits(const Job *job, const Op *op) {
  enum { FEWEST_WEIGHTS = 1 << 13, FEWEST_OUTPUTS = 128, OUTPUTS_PER_ROW = 4 };
  const size_t fewest = max_size(FEWEST_OUTPUTS, OUTPUTS_PER_ROW * job->batch);
  if (!job->batch || op->outputs < fewest || op->inputs * op->outputs < FEWEST_WEIGHTS)
    return 0;
  size_t splits = 2;
  while (splits < MOST_SPLITS && op->outputs >= 2 * splits * fewest)
    splits *= 2;
  return splits;
}

/* Half the multiply-adds, and then the packing: of the weights once for all the rows, and of a row
 * once for all that it meets. */
double mn_cpu_bfloat16_cost(const Job *job, const Op *op) {
  const double rows =
      (double)(job->batch ? job->batch : min_size(mn_rows_per_pass(job, PASS_FLOATS), PASS_ROWS));
  return 0.5 + 4 / rows + 4 / (double)op->inputs + 4 / (double)op->outputs;
}

bool mn_cpu_rounds(const Job *job, const Kernels *kernels, const Op *op) {
  if (job->precision != PRECISION_BFLOAT16 || op->kind != OP_DENSE)
    return false;
  return forces_bfloat16(job) || (!transposes_weights(op, kernels->lanes) &&
                                  mn_cpu_bfloat16_cost(job, op) < WORTH_ROUNDING);
}

/* Scattering is only for a team of one. A larger team is as fast with lists by feature, even if
 * each of its threads is given a narrow panel of its own. */
static void try_scattering(CpuLayout *layout, const Op *op) {
  size_t vectors = layout->stages[op->out].panels.vectors, units = vectors * layout->kernels->lanes;
  if (layout->step_threads == 1 && vectors <= SCATTER_WIDTH && units <= SCATTERED_UNITS &&
      units * op->inputs <= SCATTERED_FLOATS)
    need(&layout->space.scattered, units * op->inputs + divide_up(op->inputs, sizeof(float)));
}

/* Reserves scratch for both operands of a layer's matmuls, as bfloat16.h packs them. */
static void need_pairs(CpuLayout *layout, const Job *job, const Op *op) {
  const size_t rows = value_rows(layout, job);
  const size_t sides[] = {op->inputs, op->outputs};
  for (size_t back = 0; back <= (delta_rows(layout, job, op->in) > 0); back++) {
    const size_t depth = sides[back];
    need_copies(layout, sides[!back], depth, rows);
    need(&layout->space.halos,
         min_size(paired_block_height(depth), rows) * odd_stride(pairs_in(depth), LINE));
  }
  if (!job->batch)
    return;
  need_copies(layout, op->outputs, job->batch, op->inputs);
  need(&layout->space.halos,
       pairs_in(job->batch) *
           odd_stride(min_size(paired_block_height(job->batch), op->inputs), LINE));
}

static void add_dense(CpuLayout *layout, const Job *job, const Op *op, unsigned char *block) {
  const Kernels *kernels = layout->kernels;
  Stage *stage = &layout->stages[op->out];
  bool sparse = layout->space.sparse && !op->in;
  stage->bfloat16 = !sparse && mn_cpu_rounds(job, kernels, op);
  stage->weights_transposed = !sparse && !stage->bfloat16 && transposes_weights(op, kernels->lanes);
  stage->pitch = odd_stride(op->inputs, LINE);
  add_weights(layout, op, sparse ? kernels->sparse_width : kernels->tile_width,
              stage->weights_transposed ? 1 : layout->step_threads);
  if (stage->bfloat16) {
    need_pairs(layout, job, op);
    return;
  }
  if (sparse && job->batch)
    try_scattering(layout, op);
  size_t vectors = stage->panels.vectors;
  size_t most = op->inputs / (stage->weights_transposed ? LEAST_TRANSPOSED_SPLIT : LEAST_SPLIT);
  /* A transposed first layer does best by rows, which no other thread's prefetches reach into. */
  if (vectors <= kernels->tile_width && !sparse && (op->in || !stage->weights_transposed))
    for (size_t splits = 2; splits <= min_size(most, MOST_SPLITS); splits *= 2)
      stage->splits = splits;
  if (stage->splits)
    stage->partials = add(layout, block, value_rows(layout, job),
                          stage->splits * vectors * kernels->lanes, sizeof(float));
  if (stage->weights_transposed)
    return;
  stage->dots = job->batch && job->batch <= MOST_DOT_ROWS && op->outputs >= 2 * job->batch;
  if (delta_rows(layout, job, op->in) && (stage->backward_splits = backward_splits(job, op)))
    stage->partial_deltas = add(layout, block, stage->backward_splits * job->batch,
                                layout->stages[op->in].stride, sizeof(float));
  stage->update_block = sparse || !job->batch ? op->inputs : block_height(job->batch);
  stage->transposes_values = !sparse && job->batch >= TRANSPOSED_ROWS;
  stage->copies_deltas = !sparse && job->batch >= COPIED_ROWS;
  if (delta_rows(layout, job, op->in) && !stage->dots)
    need_copies(layout, op->inputs, op->outputs, delta_rows(layout, job, op->in));
  if (stage->copies_deltas)
    need_copies(layout, op->outputs, job->batch, op->inputs);
  if (stage->transposes_values)
    need(&layout->space.halos,
         round_up(min_size(stage->update_block, op->inputs), LINE) * odd_stride(job->batch, LINE));
}

static size_t halo_side(int side, int pad, int out_side, int stride, int size) {
  return max_size((size_t)pad + (size_t)side,
                  (size_t)(out_side - 1) * (size_t)stride + (size_t)size);
}

/* A sparse backward pass's time over that of dense tiles, from the cycles for each delta. A
 * max-pool leaves one in each window, and a ReLU a little over half of those. Each takes about
 * 8 to list and to end, and 4 or more for each panel of its patch. */
static double listing_cost(const Kernels *kernels, const Graph *graph, const Op *op, size_t run) {
  if (!slides(graph, op->out + 1) || op[1].kind != OP_POOL || op[1].average)
    return 1;
  size_t vectors = run / kernels->lanes;
  size_t cycles = max_size(4 * divide_up(vectors, kernels->sparse_width), vectors);
  bool rectified =
      op->epilogue.activation == ACTIVATION_RELU || op[1].epilogue.activation == ACTIVATION_RELU;
  double listed =
      (rectified ? 0.6 : 1) * (double)op[1].outputs * (8 + (double)cycles * op->window.size_y);
  double filled = (double)op->units / (double)divide_up(op->units, kernels->lanes);
  return listed / ((double)op->outputs * (double)op->fan_in / (2 * filled));
}

static Conv shape_conv(const Kernels *kernels, const Job *job, const Op *op, Window region) {
  Window window = op->window;
  size_t channels = (size_t)window.channels;
  Conv conv = {.line = channels * halo_side(window.width, window.pad_x, window.out_width,
                                            window.stride_x, window.size_x),
               .run = round_up((size_t)window.size_x * channels, kernels->lanes),
               .regions = (size_t)region.out_height * (size_t)region.out_width,
               .region_places = (size_t)region.size_y * (size_t)region.size_x,
               .maximum = op->fused && !op[1].average};
  conv.halo = conv.line * halo_side(window.height, window.pad_y, window.out_height, window.stride_y,
                                    window.size_y);
  conv.patch = odd_stride((size_t)window.size_y * conv.run, LINE);
  conv.chunk = max_size(CHUNK_PLACES / conv.region_places, 1);
  const double listing = listing_cost(kernels, job->graph, op, conv.run);
  conv.sparse = listing < 1;
  for (ConvPass pass = 0; pass < CONV_PASSES; pass++) {
    conv.passes[pass] = mn_winograd_shape(op, pass, job->batch, kernels->lanes);
    if (pass != CONV_FORWARD && listing < conv.passes[pass].effort)
      conv.passes[pass] = (Winograd){.effort = listing};
  }
  return conv;
}

static void fill_tables(const Conv *conv, const Op *op, Window region) {
  Window window = op->window;
  size_t run = (size_t)window.size_x * (size_t)window.channels;
  for (size_t k = 0; k < op->fan_in; k++)
    conv->taps[k] = (uint32_t)(k / run * conv->line + k % run);
  for (size_t at = 0; at < conv->regions * conv->region_places; at++) {
    int place =
        place_read(region, (int)(at / conv->region_places), (int)(at % conv->region_places));
    size_t y = (size_t)(place / window.out_width), x = (size_t)(place % window.out_width);
    conv->places[at] = (uint32_t)(y * (size_t)window.stride_y * conv->line +
                                  x * (size_t)window.stride_x * (size_t)window.channels);
  }
}

/* Adds the split-K partial sums of a separate update, once the layer has its weights. */
static void add_gradients(CpuLayout *layout, const Job *job, const Op *op, unsigned char *block) {
  Stage *stage = &layout->stages[op->out];
  size_t size = stage->panels.vectors * layout->kernels->lanes * (op->fan_in + 1);
  stage->gradient_splits =
      min_size(min_size(divide_up(job->batch, LEAST_CONV_SPLIT), MOST_CONV_SPLITS),
               op->embedded ? 1 : divide_up(CONV_GRADIENTS, size));
  if (stage->split_by_row)
    stage->gradient_splits = job->batch;
  const size_t tiles = job->batch * stage->conv.passes[CONV_GRADIENT].tiles;
  while (tiles && stage->gradient_splits > max_size(tiles / LEAST_WINOGRAD_SPLIT, 1))
    stage->gradient_splits /= 2;
  stage->gradients = add(layout, block, stage->gradient_splits, size, sizeof(float));
}

/* Reserves the forward bank and the scratch of the passes that take Winograd's algorithm. */
static void need_winograd(CpuLayout *layout, const Job *job, const Op *op) {
  Workspace *space = &layout->space;
  Conv *conv = &layout->stages[op->out].conv;
  const size_t lanes = layout->kernels->lanes;
  const size_t channels = (size_t)op->window.channels, filters = round_up(op->units, lanes);
  const Winograd *forward = &conv->passes[CONV_FORWARD], *gradient = &conv->passes[CONV_GRADIENT];
  conv->bank = space->bank_count;
  if (forward->points)
    space->bank_count +=
        forward->points * bank_point(channels, filters, lanes) + round_up(filters, LINE);
  for (const Winograd *pass = conv->passes; pass < conv->passes + CONV_PASSES; pass++) {
    need(&space->halos, pass->points * (block_point(pass, channels) + block_point(pass, filters)));
    if (op->fused && pass->points)
      need(&space->sums, (pass->group + 1) * conv->regions * conv->region_places * filters);
  }
  if (job->batch)
    need(&space->lists, gradient->points * bank_point(channels, gradient->part, lanes) +
                            round_up(gradient->part, lanes));
}

static void add_conv(CpuLayout *layout, const Job *job, const Op *op, unsigned char *block) {
  const Kernels *kernels = layout->kernels;
  Workspace *space = &layout->space;
  Stage *stage = &layout->stages[op->out];
  Conv *conv = &stage->conv;
  int height = op->window.out_height, width = op->window.out_width;
  const Window one_place = {.channels = 1,
                            .height = height,
                            .width = width,
                            .out_channels = 1,
                            .out_height = height,
                            .out_width = width,
                            .size_y = 1,
                            .size_x = 1,
                            .stride_y = 1,
                            .stride_x = 1};
  const Window region = op->fused ? op[1].window : one_place;
  *conv = shape_conv(kernels, job, op, region);
  add_weights(layout, op, kernels->tile_width, 1);
  size_t places = conv->regions * conv->region_places, rows = delta_rows(layout, job, op->out);
  size_t filters = stage->panels.vectors * kernels->lanes;
  size_t panel = kernels->tile_width * kernels->lanes;

  conv->places = add(layout, block, places + op->fan_in, 1, sizeof(uint32_t));
  if (block) {
    conv->taps = conv->places + places;
    fill_tables(conv, op, region);
  }
  add_gradients(layout, job, op, block);
  need_winograd(layout, job, op);
  const size_t points = conv->passes[CONV_BACKWARD].points;
  conv->transposed =
      add(layout, block, delta_rows(layout, job, op->in) > 0,
          points ? points * bank_point(op->units, (size_t)op->window.channels, kernels->lanes)
                 : op->units * conv->patch,
          sizeof(float));
  need(&space->halos, conv->halo + LINE);
  size_t chunk = conv->chunk * conv->region_places;
  if (rows && conv->sparse) { /* entries and lengths, by place or by filter */
    need(&space->lists, 2 * max_size(chunk * (op->units + 1), panel * (conv->regions + 1)));
    need(&space->sums, panel * conv->patch);
  }
  if (!op->fused)
    return;
  need(&space->sums, chunk * max_size(2 * panel, filters));
  if (conv->maximum) {
    conv->max_indices =
        add(layout, block, rows, stride_of(layout, job->graph, op->out + 1), sizeof(float));
  } else { /* the activation derivatives, as [places][filters] */
    stage->stride = odd_stride(places * filters, LINE);
    stage->deltas = add(layout, block, rows, stage->stride, sizeof(float));
  }
}

static void add_batchnorm(CpuLayout *layout, const Job *job, const Op *op, unsigned char *block) {
  Stage *stage = &layout->stages[op->out];
  add_weights(layout, op, op->units, 1);
  const size_t width = stage->panels.vectors * layout->kernels->lanes;
  layout->space.packed_count = stage->weights + round_up(BATCHNORM_TENSORS * width, LINE);
  stage->split_by_row =
      layout->space.convolves && op->in && op->inputs / op->units >= LEAST_IMAGE_SPLIT;
  add_gradients(layout, job, op, block);
  stage->moments = add(layout, block, stage->gradient_splits, 2 * width, sizeof(float));
  stage->standards = add(layout, block, max_size(layout->step_threads, layout->pass_threads),
                         standards_size(stage, layout->kernels->lanes), sizeof(float));
}

/* Marks the weights that Muon steps, and adds scratch for the largest matrices of muon.h. */
static void add_muon(CpuLayout *layout, const Job *job, unsigned char *block) {
  Workspace *space = &layout->space;
  const size_t lanes = layout->kernels->lanes;
  size_t floats = 0;
  space->muon_vectors = add(layout, block, space->packed_count / lanes, 1, sizeof(bool));
  for (const Op *op = NULL; (op = next_muon_layer(job, op));) {
    const Stage *stage = &layout->stages[op->out];
    floats = max_size(floats, 2 * (op->units + op->fan_in) * odd_stride(shorter_side(op), LINE));
    if (!block)
      continue;
    bool *marks = space->muon_vectors + stage->weights / lanes;
    if (stage->weights_transposed)
      memset(marks, true, op->units * stage->pitch / lanes);
    for (size_t panel = 0; !stage->weights_transposed && panel < stage->panels.count; panel++)
      memset(marks + panel_start(stage->panels, panel) * (op->fan_in + 1), true,
             panel_width(stage->panels, panel) * op->fan_in);
  }
  space->muon = add(layout, block, floats, 1, sizeof(float));
}

static Buffer owner_of(const CpuLayout *layout, const Job *job, Buffer buffer) {
  return layout->space.convolves ? mn_cpu_owner(job->graph, buffer) : buffer;
}

static float **pointer_to(CpuLayout *layout, Buffer buffer) {
  Stage *stage = &layout->stages[buffer.value];
  return buffer.delta ? &stage->deltas : &stage->values;
}

static void add_buffer(CpuLayout *layout, const Job *job, Buffer buffer, size_t rows,
                       unsigned char *block) {
  const Buffer owner = owner_of(layout, job, buffer);
  if (owner.value == buffer.value && owner.delta == buffer.delta)
    *pointer_to(layout, buffer) =
        add(layout, block, rows, layout->stages[buffer.value].stride, sizeof(float));
}

static void add_stage(CpuLayout *layout, const Job *job, size_t value, unsigned char *block) {
  const Op *op = producer_of(job->graph, value);
  Stage *stage = &layout->stages[value];
  if (op->kind != OP_CONV || !op->fused) {
    size_t rows = layout->space.sparse && !value ? 0 : value_rows(layout, job);
    stage->stride = stride_of(layout, job->graph, value);
    if (layout->space.convolves)
      stage->derivatives = mn_cpu_derivatives(job->graph, value);
    add_buffer(layout, job, (Buffer){value, false}, rows, block);
    add_buffer(layout, job, (Buffer){value, true}, delta_rows(layout, job, value), block);
  }
  if (op->kind == OP_DENSE)
    add_dense(layout, job, op, block);
  if (op->kind == OP_CONV)
    add_conv(layout, job, op, block);
  if ((op->kind == OP_ROWWISE && op->units) || op->kind == OP_EMBED) {
    add_weights(layout, op, op->units, 1);
    add_gradients(layout, job, op, block);
  }
  if (op->kind == OP_BATCHNORM)
    add_batchnorm(layout, job, op, block);
  if (op->kind == OP_POOL && !op->fused)
    need(&layout->space.halos, op->inputs + LINE);
}

void mn_cpu_lay_out(CpuLayout *layout, const Job *job, const Kernels *kernels, bool sparse,
                    unsigned char *block) {
  const Graph *graph = job->graph;
  Workspace *space = &layout->space;
  layout->kernels = kernels;
  size_t most = mn_rows_per_pass(job, PASS_FLOATS);
  layout->step_threads = mn_cpu_threads_that_pay(job, &graph->step, job->batch);
  layout->pass_threads = mn_cpu_threads_that_pay(job, &graph->predict,
                                                 min_size(most, PASS_ROWS * (size_t)job->threads));
  layout->pass_rows = min_size(most, PASS_ROWS * layout->pass_threads);
  layout->thread_slices =
      layout->pass_threads > 1 && layout->pass_rows >= layout->pass_threads * PASS_ROWS / 3;
  space->stages = layout->stages;
  space->sparse = sparse;
  for (size_t value = 0; value < graph->values; value++)
    space->convolves |= producer_of(graph, value)->kind == OP_CONV;
  for (size_t value = 0; value < graph->values; value++)
    add_stage(layout, job, value, block);
  for (size_t i = 0; i < 2 * graph->values; i++) {
    const Buffer buffer = {i / 2, i % 2};
    *pointer_to(layout, buffer) = *pointer_to(layout, owner_of(layout, job, buffer));
  }
  if (job->optimizer == OPTIMIZER_MUON)
    add_muon(layout, job, block);

  size_t rows = value_rows(layout, job);
  layout->states =
      add(layout, block, job->member_count, state_arrays(job) * space->packed_count, sizeof(float));
  space->batch_splits = mn_cpu_batch_splits(layout, job);
  layout->step_threads = mn_cpu_team_for_splits(layout, job);
  space->gradients = add(layout, block, space->batch_splits > 1 ? space->batch_splits : 0,
                         space->packed_count, sizeof(float));
  layout->kept =
      add(layout, block, job->keeps ? job->member_count : 0, space->packed_count, sizeof(float));
  layout->averages =
      add(layout, block, job->averages ? job->member_count : 0, space->packed_count, sizeof(float));
  layout->banks = add(layout, block, job->member_count, space->bank_count, sizeof(float));
  layout->active = add(layout, block, job->member_count, 1, sizeof(bool));
  layout->slice_stages = add(layout, block, layout->thread_slices ? layout->pass_threads : 0,
                             graph->values, sizeof(Stage));
  space->sources = add(layout, block, rows, 1, sizeof(uint32_t));
  space->labels = add(layout, block, rows, 1, sizeof(int32_t));
  space->row_metrics = add(layout, block, layout->pass_rows, 1, sizeof(RowMetrics));
  Scratch *scratches[] = {SCRATCHES_OF(space)};
  for (size_t i = 0; i < COUNT(scratches); i++)
    scratches[i]->start = add(layout, block, max_size(layout->step_threads, layout->pass_threads),
                              scratches[i]->stride, sizeof(float));
  if (sparse) {
    space->by_row = add_lists(layout, block, rows, graph->features);
    space->by_feature = add_lists(layout, block, graph->features, job->batch);
  }
}

size_t mn_cpu_thread_slice(const CpuLayout *layout, const Graph *graph, size_t thread,
                           Workspace *space) {
  const size_t rows = layout->pass_rows / layout->pass_threads, first = thread * rows;
  *space = layout->space;
  space->stages = layout->slice_stages + thread * graph->values;
  for (size_t value = 0; value < graph->values; value++) {
    Stage *stage = &space->stages[value];
    *stage = layout->stages[value];
    stage->deltas = stage->conv.max_indices = NULL; /* a prediction needs neither */
    if (stage->values && (value || !space->sparse))
      stage->values += first * stage->stride;
    if (stage->standards)
      stage->standards += thread * standards_size(stage, layout->kernels->lanes);
    if (stage->splits)
      stage->partials += first * stage->splits * stage->panels.vectors * layout->kernels->lanes;
  }
  space->row_metrics = NULL;
  space->sources += first;
  space->labels += first;
  Scratch *scratches[] = {SCRATCHES_OF(space)};
  for (size_t i = 0; i < COUNT(scratches); i++)
    scratches[i]->start += thread * scratches[i]->stride;
  if (space->sparse) {
    space->by_row.entries += first * space->by_row.stride;
    space->by_row.lengths += first;
  }
  return rows;
}
