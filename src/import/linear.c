/* The nodes of dense layers, convolutions and pools. */
#include "import/trace.h"

/* Gives the step the third operand, if there is one, times `factor`. */
static Status add_bias(Call *call, Step *step, double factor) {
  const Constant *bias = constant_of(call->in[2]);
  const size_t units = step->shape.channels;
  if (!call->in[2])
    return MINNOW_OK;
  if (!bias)
    return UNSOUND("its bias is not numbers");
  TRY(TAKE(call->trace->arena, step->tensors[SLOT_BIAS], units));
  TRY(mn_broadcast(bias, &(Axes){1, {units}}, step->tensors[SLOT_BIAS]));
  for (size_t i = 0; i < units; i++)
    step->tensors[SLOT_BIAS][i] *= factor;
  return MINNOW_OK;
}

/* A matmul over just the channels of an image is a convolution of 1x1. */
Status mn_trace_matmul(Call *call) {
  View view = call->in[0]->view;
  const Constant *weights = constant_of(call->in[1]);
  const bool transposed = mn_number(call, "transB", 0) != 0;
  if (mn_number(call, "transA", 0) != 0)
    return UNSOUND("it has transA, which mixes the rows of a batch");
  if (!count_of(weights) || weights->axes.rank != 2 || !view.axes.rank)
    return UNSOUND("its weights are not a matrix, or its rows have no axis");
  const size_t inputs = weights->axes.sizes[transposed], units = weights->axes.sizes[!transposed];
  const size_t last = view.axes.rank - 1, size = axes_count(&view.axes);
  const bool pointwise = inputs != size;
  if (inputs != view.axes.sizes[last])
    return UNSOUND("its weights take %zu numbers, but it gets %zu", inputs, view.axes.sizes[last]);
  Step step = {.kind = STEP_LAYER, .layer.kind = LAYER_DENSE, .shape.channels = units};
  if (pointwise) {
    if (!mn_spans_channels(&view, 1U << last))
      return UNSOUND("it works on one axis of a row, and minnow's dense takes all; flatten first");
    step.layer = (Layer){.kind = LAYER_CONV,
                         .window = {.size_y = 1, .size_x = 1, .stride_y = 1, .stride_x = 1}};
    step.shape = (Shape){units, view.step->shape.height, view.step->shape.width};
    if ((double)units * (double)size / (double)inputs > (double)MAX_PARAMETERS)
      return UNSOUND("its result is past the limit of %zu numbers", MAX_PARAMETERS);
  }
  const double alpha = mn_number(call, "alpha", 1);
  TRY(TAKE(call->trace->arena, step.tensors[SLOT_WEIGHTS], units * inputs));
  for (size_t i = 0; i < inputs; i++)
    for (size_t unit = 0, place = pointwise ? i : mn_place_of(&view, i); unit < units; unit++)
      step.tensors[SLOT_WEIGHTS][unit * inputs + place] =
          alpha * weights->numbers[transposed ? unit * inputs + i : i * units + unit];
  TRY(add_bias(call, &step, mn_number(call, "beta", 1)));
  view.axes.sizes[last] = units;
  view.interleaved = pointwise && units > 1 ? units : 0;
  return mn_add_step(call, &view, view.step, step);
}

/* ---- Windows ---- */

/* How a window moves along one axis. */
typedef struct {
  size_t length, size, stride, before, after;
} Slide;

static size_t places_along(Slide slide) {
  return (slide.length + slide.before + slide.after - slide.size) / slide.stride + 1;
}

static Status read_size(const Call *call, const char *name, size_t index, size_t count,
                        size_t least, size_t *size) {
  const Constant *list = mn_numbers(call, name, 0);
  if (!list)
    return MINNOW_OK;
  if (count_of(list) != count ||
      !(list->numbers[index] >= (double)least && list->numbers[index] <= (double)MAX_FEATURES))
    return UNSOUND("its %s are not %zu numbers from %zu to %zu", name, count, least, MAX_FEATURES);
  *size = (size_t)list->numbers[index];
  return MINNOW_OK;
}

/* `size` is that of the weights along the axis, or 0 for a pool. */
static Status read_slide(const Call *call, size_t axis, size_t size, Slide *slide) {
  const View *view = &call->in[0]->view;
  const size_t count = view->axes.rank - 1;
  const Slice padding = mn_word(call, "auto_pad", "NOTSET");
  size_t dilation = 1;
  *slide = (Slide){.length = view->axes.sizes[axis + 1], .size = size, .stride = 1};
  TRY(read_size(call, "kernel_shape", axis, count, 1, &slide->size));
  TRY(read_size(call, "strides", axis, count, 1, &slide->stride));
  TRY(read_size(call, "dilations", axis, count, 1, &dilation));
  TRY(read_size(call, "pads", axis, 2 * count, 0, &slide->before));
  TRY(read_size(call, "pads", count + axis, 2 * count, 0, &slide->after));
  if (!slide->size || (size && slide->size != size))
    return UNSOUND("its kernel_shape is missing, or is not that of its weights");
  if (dilation != 1 && slide->size > 1)
    return UNSOUND("it has dilations of %zu, and minnow's windows have none", dilation);
  const size_t length = slide->length + view->pads[0][axis + 1] + view->pads[1][axis + 1];
  if (slice_is(padding, "SAME_UPPER") || slice_is(padding, "SAME_LOWER")) {
    const size_t reach = (divide_up(length, slide->stride) - 1) * slide->stride + slide->size;
    const size_t zeros = max_size(reach, length) - length;
    slide->before = (zeros + slice_is(padding, "SAME_LOWER")) / 2;
    slide->after = zeros - slide->before;
  } else if (!slice_is(padding, "NOTSET") && !slice_is(padding, "VALID")) {
    return UNSOUND("minnow does not know its auto_pad, \"%s\"", mn_slice_text(padding).text);
  }
  slide->before += view->pads[0][axis + 1];
  slide->after += view->pads[1][axis + 1];
  if (slide->size > slide->length + slide->before + slide->after ||
      max_size(slide->size, max_size(slide->before, slide->after)) > MAX_FEATURES)
    return UNSOUND("its window of %zu does not fit an axis of %zu", slide->size, slide->length);
  return MINNOW_OK;
}

/* Fills slides[2], down and across in minnow's image, and gives *view the result's axes. */
static Status read_slides(Call *call, const Axes *weights, Slide *slides, View *view) {
  bool transposed;
  TRY(mn_need_image(call, &transposed));
  *view = call->in[0]->view;
  const size_t count = view->axes.rank - 1;
  if (view->pads[0][0] || view->pads[1][0])
    return UNSOUND("its channels are padded, and minnow pads only the places");
  if (weights && weights->rank != count + 2)
    return UNSOUND("its weights have %zu axes, not %zu", weights->rank, count + 2);
  slides[0] = (Slide){.length = 1, .size = 1, .stride = 1};
  for (size_t axis = 0; axis < count; axis++) {
    Slide *slide = &slides[count == 1 || transposed ? 1 - axis : axis];
    TRY(read_slide(call, axis, weights ? weights->sizes[axis + 2] : 0, slide));
    view->axes.sizes[axis + 1] = places_along(*slide);
  }
  if (transposed && (slides[0].size > 1 || places_along(slides[0]) > 1))
    return UNSOUND("it widens a sequence into an image");
  memset(view->pads, 0, sizeof view->pads);
  return MINNOW_OK;
}

/* minnow's 1-D layers are for nets whose input is a sequence. */
static Status add_window(Call *call, View view, const Slide *slides, Step step) {
  const Slide down = slides[0], across = slides[1];
  step.kind = STEP_LAYER;
  step.shape = (Shape){*view.axes.sizes, places_along(down), places_along(across)};
  step.layer.window = (Window){.size_y = (int)down.size,
                               .size_x = (int)across.size,
                               .stride_y = (int)down.stride,
                               .stride_x = (int)across.stride,
                               .pad_y = (int)down.before,
                               .pad_x = (int)across.before};
  if (call->trace->input.shape.height == 1 && down.length == 1 && down.size == 1 && !down.before)
    step.layer.extent = EXTENT_SEQUENCE;
  if ((double)step.shape.channels * (double)step.shape.height * (double)step.shape.width >
      (double)MAX_PARAMETERS)
    return UNSOUND("its result is past the limit of %zu numbers", MAX_PARAMETERS);
  return mn_add_step(call, &view, view.step, step);
}

static bool is_same_padding(Slide slide) {
  return slide.stride == 1 && slide.before == (slide.size - 1) / 2 && slide.after == slide.size / 2;
}

/* minnow pads both ends alike. So the window grows by zero weights at the end that has less
 * padding, unless no window would reach the difference. Returns how many come first. */
static size_t even_out(Slide *slide) {
  const Slide uneven = *slide;
  slide->after = slide->before;
  if (slide->size <= slide->length + 2 * slide->before &&
      places_along(*slide) == places_along(uneven))
    return 0;
  slide->before = slide->after = max_size(uneven.before, uneven.after);
  slide->size += 2 * slide->before - uneven.before - uneven.after;
  return slide->before - uneven.before;
}

Status mn_trace_conv(Call *call) {
  const Constant *weights = constant_of(call->in[1]);
  const double groups = mn_number(call, "group", 1);
  if (groups != 1)
    return UNSOUND("it has group=%g, and minnow's convolutions have no groups", groups);
  if (!count_of(weights))
    return UNSOUND("its weights are not numbers");
  Slide slides[2];
  View view;
  TRY(read_slides(call, &weights->axes, slides, &view));
  const size_t filters = weights->axes.sizes[0], channels = weights->axes.sizes[1];
  const size_t rows = slides[0].size, columns = slides[1].size;
  if (channels != *view.axes.sizes)
    return UNSOUND("its weights take %zu channels, but it gets %zu", channels, *view.axes.sizes);
  Step step = {.layer.kind = LAYER_CONV, .shape.channels = filters};
  step.layer.same = is_same_padding(slides[0]) && is_same_padding(slides[1]) && rows * columns > 1;
  const size_t top = step.layer.same ? 0 : even_out(&slides[0]);
  const size_t left = step.layer.same ? 0 : even_out(&slides[1]);
  const size_t area = slides[0].size * slides[1].size;
  call->trace->widened |= area > rows * columns;
  if ((double)(filters * channels) * (double)area > (double)MAX_PARAMETERS)
    return UNSOUND("its weights are past the limit of %zu", MAX_PARAMETERS);
  TRY(TAKE(call->trace->arena, step.tensors[SLOT_WEIGHTS], filters * channels * area));
  for (size_t row = 0; row < filters * channels * rows; row++)
    memcpy(step.tensors[SLOT_WEIGHTS] + row / rows * area + (top + row % rows) * slides[1].size +
               left,
           weights->numbers + row * columns, columns * sizeof(double));
  TRY(add_bias(call, &step, 1));
  *view.axes.sizes = filters;
  return add_window(call, view, slides, step);
}

static LayerKind pool_kind(const Call *call) {
  const Slice name = call->node->operation;
  return memmem(name.at, name.size, "Max", 3) ? LAYER_MAXPOOL : LAYER_AVGPOOL;
}

Status mn_trace_pool(Call *call) {
  Slide slides[2];
  View view;
  TRY(read_slides(call, NULL, slides, &view));
  for (const Slide *slide = slides; slide < slides + 2; slide++) {
    if (slide->before || slide->after)
      return UNSOUND("it has pads, and minnow's pools have no padding");
    if (mn_number(call, "ceil_mode", 0) != 0 && (slide->length - slide->size) % slide->stride)
      return UNSOUND("its ceil_mode adds a window that crosses the edge, which minnow's pools "
                     "leave out");
  }
  return add_window(call, view, slides, (Step){.layer.kind = pool_kind(call)});
}

static View reduced(const View *from, unsigned mask, bool keeps_axes) {
  View view = {.step = from->step};
  for (size_t axis = 0; axis < from->axes.rank; axis++)
    if (keeps_axes || !(mask >> axis & 1))
      view.axes.sizes[view.axes.rank++] = mask >> axis & 1 ? 1 : from->axes.sizes[axis];
  return view;
}

/* Pools over the axes of `mask`, which are the places. */
static Status add_global_pool(Call *call, unsigned mask, bool keeps_axes) {
  const View *from = &call->in[0]->view, view = reduced(from, mask, keeps_axes);
  return mn_add_step(call, &view, from->step,
                     (Step){.kind = STEP_LAYER,
                            .layer = {.kind = pool_kind(call), .extent = EXTENT_GLOBAL},
                            .shape = {from->step->shape.channels, 1, 1}});
}

Status mn_trace_global_pool(Call *call) {
  TRY(mn_need_image(call, &(bool){false}));
  return add_global_pool(call, ~1U, true);
}

/* Pools an image along one of its sides, as each half of x.mean(3).mean(2) does. */
static Status add_side_pool(Call *call, size_t axis, bool keeps_axes) {
  const View *from = &call->in[0]->view;
  Slide slides[2];
  for (size_t i = 0; i < 2; i++) {
    const size_t length = from->axes.sizes[i + 1];
    slides[i] = (Slide){.length = length, .size = i + 1 == axis ? length : 1, .stride = 1};
  }
  return add_window(call, reduced(from, 1U << axis, keeps_axes), slides,
                    (Step){.layer.kind = pool_kind(call)});
}

Status mn_trace_reduce(Call *call) {
  const View *view = &call->in[0]->view;
  const Constant *list = mn_numbers(call, "axes", 1);
  const bool keeps_axes = mn_number(call, "keepdims", 1) != 0;
  unsigned mask = 0;
  for (size_t i = 0, axis; i < count_of(list); i++) {
    TRY(mn_axis(list->numbers[i], view->axes.rank + 1, &axis));
    mask |= 1U << axis;
  }
  if (!mask || mask & 1)
    return UNSOUND("it mixes the rows of a batch");
  mask >>= 1;
  const bool pools = view->axes.rank > 1 && view->step->kind < STEP_ERF;
  if (pools && mn_spans_places(view, mask))
    return add_global_pool(call, mask, keeps_axes);
  if (pools && view->axes.rank == 3 && (mask == 1U << 1 || mask == 1U << 2) && !view->interleaved &&
      view->axes.sizes[0] == view->step->shape.channels &&
      view->axes.sizes[1] == view->step->shape.height)
    return add_side_pool(call, mask == 1U << 1 ? 1 : 2, keeps_axes);
  if (pool_kind(call) == LAYER_AVGPOOL && keeps_axes)
    return mn_trace_mean(call, mask);
  return UNSOUND("its axes are not an image's places, so it is no global pool");
}
