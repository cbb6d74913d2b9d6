/* Groups a net's layers into stages, quantises their constants, and lays out their work. */
#include "export/int8.h"
#include "math/scalar.h"

#include <stdlib.h>

Grid mn_grid_over(Range range) {
  widen(&range, 0);
  const double step = range.high - range.low > 1e-30 ? (range.high - range.low) / 255 : 1e-6;
  return (Grid){.step = step, .zero = round(INT8_MIN - range.low / step)};
}

/* The shift rounds down, which the offset makes up for on average. */
Int8Scale mn_int8_scale(double factor, double offset) {
  int exponent;
  (void)frexp(factor, &exponent);
  const int32_t shift = nearest(30 - exponent, 0, 62);
  return (Int8Scale){
      .multiplier = nearest(ldexp(factor, shift), -INT32_MAX, INT32_MAX),
      .shift = shift,
      .offset = nearest(offset + (factor != floor(factor) ? 0.5 : 0), -INT32_MAX, INT32_MAX)};
}

/* From an integer x, which stands for factor * x + offset, to its fine value on a grid. */
static Int8Scale scale_onto(Grid grid, double factor, double offset) {
  return mn_int8_scale(INT8_FINE * factor / grid.step,
                       INT8_FINE * (offset / grid.step + grid.zero));
}

/* ---- Which layers make a stage ---- */

static bool is_idle(const Layer *layer) {
  return layer->kind == LAYER_DROPOUT || layer->kind == LAYER_FLATTEN ||
         (layer->kind == LAYER_ACTIVATION && layer->epilogue.activation == ACTIVATION_IDENTITY);
}

bool mn_takes_input_grids(const Net *net) {
  const Layer *layer = net->layers;
  while (is_idle(layer))
    layer++;
  return layer->kind == LAYER_DENSE ||
         (!layer->in.height && (layer->kind == LAYER_BATCHNORM || layer->kind == LAYER_ACTIVATION));
}

/* Windows that overlap would have each of a convolution's results worked out several times. */
static bool can_be_fused(const Layer *pool) {
  const Window w = pool->window;
  return is_pool(pool) && window_taps(pool) <= MOST_TERMS &&
         (w.stride_y >= w.size_y || w.out_height == 1) &&
         (w.stride_x >= w.size_x || w.out_width == 1);
}

static Stage stage_from(const Layer *first, const Layer *end) {
  static const StepKind kinds[] = {
      [LAYER_DENSE] = STEP_DENSE,       [LAYER_CONV] = STEP_CONV,
      [LAYER_MAXPOOL] = STEP_POOL,      [LAYER_AVGPOOL] = STEP_POOL,
      [LAYER_ACTIVATION] = STEP_AFFINE, [LAYER_BATCHNORM] = STEP_AFFINE,
      [LAYER_NORM] = STEP_LAYERNORM,    [LAYER_FORK] = STEP_SAVE_SKIP,
      [LAYER_RESIDUAL] = STEP_ADD_SKIP};
  Stage stage = {.kind = kinds[first->kind], .first = first, .last = first};
  if (stage.kind == STEP_POOL || stage.kind == STEP_SAVE_SKIP)
    return stage;
  while (stage.last + 1 < end &&
         (is_idle(stage.last + 1) || stage.last[1].kind == LAYER_ACTIVATION))
    stage.last++;
  if (stage.kind == STEP_CONV && stage.last + 1 < end && can_be_fused(stage.last + 1)) {
    stage.kind = STEP_CONV_POOL;
    stage.last++;
  }
  return stage;
}

/* ---- Activations ---- */

/* All of a stage's activations, one after another. */
static double activated(const Stage *stage, double x) {
  float value = (float)x;
  for (const Layer *layer = stage->first; layer <= stage->last; layer++)
    value = activate(layer->epilogue.activation, layer->epilogue.slope, value).value;
  return value;
}

/* Moves an end of a table's domain towards 0 for as long as the activation is flat there. */
static double trimmed(const Stage *stage, double end) {
  const double limit = activated(stage, end), tolerance = stage->unpooled.step / 16;
  for (int i = 0; i < 64 && fabs(activated(stage, 0.95 * end) - limit) < tolerance &&
                  fabs(activated(stage, 0.9 * end) - limit) < tolerance;
       i++)
    end *= 0.9;
  return end;
}

/* Gives the stage its activation, for sums in `range`. Sets *sums to the grid that it takes. */
static Status make_activation(Stage *stage, Range range, Grid *sums) {
  bool has_relu = false, has_other = false;
  for (const Layer *layer = stage->first; layer <= stage->last; layer++) {
    const int activation = layer->epilogue.activation;
    has_relu |= activation == ACTIVATION_RELU;
    has_other |= activation != ACTIVATION_RELU && activation != ACTIVATION_IDENTITY;
  }
  *sums = stage->unpooled;
  stage->step.least = has_relu ? INT8_FINE * (int32_t)sums->zero : -INT8_LIMIT;
  if (!has_other)
    return MINNOW_OK;
  int16_t *table;
  TRY(ALLOCATE(table, TABLE_KNOTS));
  stage->step.table = table;
  *sums = mn_grid_over((Range){.low = trimmed(stage, fmin(range.low, 0)),
                               .high = trimmed(stage, fmax(range.high, 0))});
  for (int knot = 0; knot < TABLE_KNOTS; knot++) {
    const double value = activated(stage, sums->step * (knot + INT8_MIN - sums->zero));
    table[knot] = (int16_t)nearest(
        INT8_FINE * (value / stage->unpooled.step + stage->unpooled.zero), INT16_MIN, INT16_MAX);
  }
  return MINNOW_OK;
}

/* ---- Constants ---- */

/* What making one net's stages reads. */
typedef struct {
  const Int8Net *net;
  const Calibration *calibration;
  Grid skips[MAX_NESTING]; /* of each open residual block's input, by its depth */
} Quantiser;

static size_t index_of(const Quantiser *quantiser, const Layer *layer) {
  return (size_t)(layer - quantiser->net->model->net.layers);
}

static bool has_own_grids(const Quantiser *quantiser, const Stage *stage) {
  return stage == quantiser->net->stages && quantiser->net->input_grids;
}

static Grid grid_of(const Quantiser *quantiser, const Stage *stage, size_t input) {
  return has_own_grids(quantiser, stage) ? quantiser->net->input_grids[input] : stage->in;
}

/* All that the inputs of a stage's channels can stand for. */
static Range input_range(const Quantiser *quantiser, const Stage *stage) {
  Range range = EMPTY_RANGE;
  for (size_t c = 0; c < (size_t)stage->step.channels; c++) {
    const Grid grid = grid_of(quantiser, stage, c);
    widen(&range, grid.step * (INT8_MIN - grid.zero));
    widen(&range, grid.step * (INT8_MAX - grid.zero));
  }
  return range;
}

static double parameter(const Quantiser *quantiser, size_t tensor, size_t index, double absent) {
  return tensor == NO_TENSOR ? absent : quantiser->net->model->parameters[tensor + index];
}

/* Quantises one channel's weights. Its bias is corrected, so that their rounding moves the sum by
 * nothing at the inputs' means. */
static Int8Scale quantise_channel(const Quantiser *quantiser, Stage *stage, size_t channel,
                                  Grid sums, int8_t *codes) {
  const Layer *layer = stage->first;
  const size_t fan_in = mn_layer_fan_in(layer), taps = max_size(window_taps(layer), 1);
  const float *weights = quantiser->net->model->parameters + layer->weights + channel * fan_in;
  const double *means = quantiser->calibration->means[index_of(quantiser, layer)];
  double largest = 0, offset = parameter(quantiser, layer->bias, channel, 0), total = 0;
  for (size_t i = 0; i < fan_in; i++) {
    largest = fmax(largest, fabs(weights[i] * grid_of(quantiser, stage, i).step));
    offset += weights[i] * means[i / taps];
  }
  /* The floor leaves room in int32 for the bias of a channel that has next to no weights. */
  const double step = fmax(largest / INT8_MAX, fmax(fabs(offset) / (1 << 28), 1e-20));
  for (size_t i = 0; i < fan_in; i++) {
    const Grid grid = grid_of(quantiser, stage, i);
    codes[i] = (int8_t)nearest(weights[i] * grid.step / step, -INT8_MAX, INT8_MAX);
    offset -= step * codes[i] * (means[i / taps] / grid.step + grid.zero);
    total += codes[i];
  }
  stage->weight_steps[channel] = (float)(step / stage->in.step);
  stage->biases[channel] = nearest(offset / step + total * stage->in.zero, -INT32_MAX, INT32_MAX);
  return scale_onto(sums, step, offset);
}

static Status quantise_matmul(const Quantiser *quantiser, Stage *stage, Grid sums,
                              Int8Scale *scales) {
  const size_t fan_in = mn_layer_fan_in(stage->first), channels = stage->first->out.channels;
  int8_t *weights;
  TRY(ALLOCATE(weights, channels * fan_in));
  stage->step.weights = weights;
  stage->step.fan_in = (int32_t)fan_in;
  stage->step.constants[0] = (int32_t)stage->in.zero;
  TRY(ALLOCATE(stage->weight_steps, channels));
  TRY(ALLOCATE(stage->biases, channels));
  for (size_t c = 0; c < channels; c++)
    scales[c] = quantise_channel(quantiser, stage, c, sums, weights + c * fan_in);
  return MINNOW_OK;
}

static Int8Scale quantise_sum(Stage *stage, Grid skip, Grid sums) {
  const double step = fmax(stage->in.step, skip.step) / (1 << 20);
  int32_t *factors = stage->step.constants;
  factors[0] = (int32_t)round(stage->in.step / step);
  factors[1] = (int32_t)round(skip.step / step);
  return scale_onto(sums, step, -step * (factors[0] * stage->in.zero + factors[1] * skip.zero));
}

static void quantise_affine(const Quantiser *quantiser, Stage *stage, Grid sums,
                            Int8Scale *scales) {
  const bool normalises = stage->kind == STEP_LAYERNORM;
  if (normalises)
    stage->step.constants[0] = nearest(NORM_EPSILON * pow(64 / stage->in.step, 2), 1, INT8_LIMIT);
  for (size_t c = 0; c < (size_t)stage->step.channels; c++) {
    const Grid in = normalises ? (Grid){.step = 1. / 4096} : grid_of(quantiser, stage, c);
    const double factor = in.step * parameter(quantiser, stage->first->weights, c, 1);
    scales[c] =
        scale_onto(sums, factor, parameter(quantiser, stage->first->bias, c, 0) - factor * in.zero);
  }
}

static Int8Window window_of(const Layer *layer) {
  const Window w = layer->window;
  return (Int8Window){.channels = w.channels,
                      .height = w.height,
                      .width = w.width,
                      .out_height = w.out_height,
                      .out_width = w.out_width,
                      .size_y = w.size_y,
                      .size_x = w.size_x,
                      .stride_y = w.stride_y,
                      .stride_x = w.stride_x,
                      .pad_y = w.pad_y,
                      .pad_x = w.pad_x};
}

/* `fineness` is how many of the pooled integers make one step of their `grid`. */
static void make_pool(Stage *stage, Grid grid, double fineness) {
  const bool largest = stage->last->kind == LAYER_MAXPOOL;
  const double terms = largest ? 1 : (double)window_taps(stage->last);
  stage->pool = (Int8Pool){
      .window = window_of(stage->last),
      .largest = largest,
      .scale = scale_onto(stage->out, grid.step / fineness / terms, -grid.step * grid.zero)};
  stage->step.pool = &stage->pool;
}

static Status check_terms(const Layer *layer) {
  const size_t terms = is_matmul(layer)            ? mn_layer_fan_in(layer)
                       : layer->kind == LAYER_NORM ? layer->out.channels
                                                   : 0;
  if (terms > MOST_TERMS)
    return FAIL(MINNOW_BAD_USAGE, "%s (layer %s) adds up %zu numbers; int8 takes at most %d",
                layer->text, layer->number, terms, MOST_TERMS);
  return MINNOW_OK;
}

static Status make_stage(Quantiser *quantiser, Stage *stage) {
  const Layer *first = stage->first;
  const Range *ranges = quantiser->calibration->ranges;
  const size_t last = index_of(quantiser, stage->last), size = shape_size(stage->last->out);
  const bool by_channel =
      first->weights != NO_TENSOR || stage->kind == STEP_POOL || has_own_grids(quantiser, stage);
  const size_t channels = by_channel ? first->out.channels : 1;
  TRY(check_terms(first));
  stage->step.channels = (int32_t)channels;
  stage->step.places = (int32_t)(size / channels);
  if (stage->kind == STEP_SAVE_SKIP) {
    quantiser->skips[first->depth] = stage->out = stage->in;
    return MINNOW_OK;
  }
  stage->out = first->kind == LAYER_MAXPOOL ? stage->in : mn_grid_over(ranges[last]);
  if (stage->kind == STEP_POOL) {
    make_pool(stage, stage->in, 1);
    return MINNOW_OK;
  }
  stage->unpooled = stage->kind == STEP_CONV_POOL ? mn_grid_over(ranges[last - 1]) : stage->out;
  if (stage->kind == STEP_CONV_POOL)
    make_pool(stage, stage->unpooled, INT8_FINE);
  if (first->kind == LAYER_CONV) {
    stage->window = window_of(first);
    stage->step.window = &stage->window;
  }
  Grid sums;
  Int8Scale *scales;
  TRY(make_activation(stage,
                      first->kind == LAYER_ACTIVATION ? input_range(quantiser, stage)
                                                      : ranges[index_of(quantiser, first)],
                      &sums));
  TRY(ALLOCATE(scales, channels));
  stage->step.scales = scales;
  if (is_matmul(first))
    return quantise_matmul(quantiser, stage, sums, scales);
  if (stage->kind == STEP_ADD_SKIP)
    *scales = quantise_sum(stage, quantiser->skips[first->depth], sums);
  else
    quantise_affine(quantiser, stage, sums, scales);
  return MINNOW_OK;
}

/* ---- The work ---- */

static bool is_out_of_place(const Stage *stage) {
  return is_matmul(stage->first) || is_pool(stage->first);
}

/* The work is a fused pool's totals, then the values, and then the stack of skip connections. A
 * stage reads one end of the values and fills the other, with a convolution's window between. */
static Status lay_out(Int8Net *net) {
  Stage *const last = net->stages + net->stage_count - 1;
  size_t room = shape_size(net->stages->first->in), skips = 0, most_skips = 0;
  for (const Stage *stage = net->stages; stage <= last; stage++) {
    if (stage->kind == STEP_CONV_POOL)
      net->start = max_size(net->start, (size_t)stage->step.channels * sizeof(int32_t));
    if (is_out_of_place(stage))
      room = max_size(room, shape_size(stage->first->in) +
                                (stage->step.window ? (size_t)stage->step.fan_in : 0) +
                                (stage < last ? shape_size(stage->last->out) : 0));
    most_skips = max_size(most_skips, skips = skips_after(stage->first, skips));
  }
  net->work = net->start + room + most_skips;
  if (net->work > INT8_LIMIT)
    return FAIL(MINNOW_BAD_USAGE, "the net would work in %s; int8 takes at most %s",
                mn_bytes_text((double)net->work).text, mn_bytes_text(INT8_LIMIT).text);
  size_t at = 0;
  bool at_start = true;
  for (Stage *stage = net->stages; stage <= last; stage++) {
    const size_t size = stage < last ? shape_size(stage->last->out) : 0;
    const size_t after = skips_after(stage->first, skips);
    const size_t gap = at_start ? shape_size(stage->first->in) : size;
    stage->step.from = (int32_t)(net->start + at);
    stage->step.spare =
        (int32_t)(net->start + (is_out_of_place(stage) ? gap : room + min_size(skips, after)));
    if (is_out_of_place(stage)) {
      at_start = !at_start;
      at = at_start ? 0 : room - size;
    }
    stage->step.to = stage < last ? (int32_t)(net->start + at) : -1;
    skips = after;
  }
  return MINNOW_OK;
}

Status mn_int8_make_stages(Int8Net *net, const Calibration *calibration) {
  const Net *body = &net->model->net;
  const Layer *const end = body->layers + body->body_count;
  Quantiser quantiser = {.net = net, .calibration = calibration};
  Grid grid = net->input_grid;
  TRY(ALLOCATE(net->stages, body->body_count));
  for (const Layer *layer = body->layers; layer < end; layer++) {
    if (is_idle(layer))
      continue;
    Stage *stage = &net->stages[net->stage_count++];
    *stage = stage_from(layer, end);
    stage->in = grid;
    TRY(make_stage(&quantiser, stage));
    grid = stage->out;
    layer = stage->last;
  }
  return lay_out(net);
}
