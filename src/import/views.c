/* The nodes that only rearrange a row, and what a view's axes mean in minnow's terms. */
#include "import/trace.h"

size_t mn_place_of(const View *view, size_t index) {
  const size_t channels = view->interleaved;
  return channels ? index % channels * (axes_count(&view->axes) / channels) + index / channels
                  : index;
}

bool mn_is_padded(const View *view) {
  return memcmp(view->pads, (View){0}.pads, sizeof view->pads) != 0;
}

bool mn_same_layout(const View *one, const View *other) {
  return one->interleaved == other->interleaved && one->axes.rank == other->axes.rank &&
         !memcmp(one->axes.sizes, other->axes.sizes, one->axes.rank * sizeof *one->axes.sizes);
}

/* Whether the axes of `mask` make `count` numbers, and are the first or else the last ones. */
static bool spans(const Axes *axes, unsigned mask, size_t count, bool first) {
  size_t product = 1;
  bool ended = false;
  for (size_t i = 0; i < axes->rank; i++) {
    const size_t axis = first ? i : axes->rank - 1 - i, size = axes->sizes[axis];
    const bool inside = mask >> axis & 1;
    if (size > 1 && inside && ended)
      return false;
    ended |= size > 1 && !inside;
    product *= inside ? size : 1;
  }
  return product == count;
}

static bool shows_image(const View *view) {
  const Shape shape = view->step->shape;
  return shape.height && (!view->interleaved || view->interleaved == shape.channels);
}

bool mn_spans_channels(const View *view, unsigned mask) {
  return shows_image(view) &&
         spans(&view->axes, mask, view->step->shape.channels, !view->interleaved);
}

bool mn_spans_places(const View *view, unsigned mask) {
  return shows_image(view) &&
         spans(&view->axes, mask, shape_places(view->step->shape), view->interleaved);
}

Status mn_need_image(Call *call, bool *transposed) {
  const View *view = &call->in[0]->view;
  const size_t *sizes = view->axes.sizes, rank = view->axes.rank;
  if (rank != 2 && rank != 3)
    return UNSOUND("its rows have %zu axes, and minnow slides only over sequences and images",
                   rank);
  const Shape has = view->step->shape,
              wants = {sizes[0], rank == 3 ? sizes[1] : 1, sizes[rank - 1]};
  *transposed = has.height == 1 && wants.width == 1 && wants.height > 1;
  if (!view->interleaved && has.channels == wants.channels &&
      has.height == (*transposed ? 1 : wants.height))
    return MINNOW_OK;
  if (view->step->like_input) {
    InputLayout *input = &call->trace->input;
    *input = (InputLayout){wants, input->channels_last != !!view->interleaved};
    call->trace->restart = true;
  }
  return UNSOUND("it takes an image of %s from %s numbers%s, and minnow cannot rearrange them so",
                 mn_shape_text(wants).text, mn_shape_text(has).text,
                 view->interleaved ? " that are transposed" : "");
}

Status mn_by_group(Call *call, const View *view, const Constant *constant, size_t *groups,
                   double **numbers) {
  const Axes *own = &constant->axes;
  const size_t rank = view->axes.rank, size = axes_count(&view->axes);
  unsigned mask = 0;
  if (own->rank > rank + 1 || (own->rank > rank && *own->sizes != 1))
    return UNSOUND("its constant has more axes than a row, or differs from row to row");
  for (size_t back = 1; back <= min_size(own->rank, rank); back++) {
    if (own->sizes[own->rank - back] == 1)
      continue;
    if (own->sizes[own->rank - back] != view->axes.sizes[rank - back])
      return UNSOUND("the shapes of its operands do not agree");
    mask |= 1U << (rank - back);
  }
  const bool grouped = !mask || mn_spans_channels(view, mask);
  *groups = grouped ? count_of(constant) : size;
  TRY(TAKE(call->trace->arena, *numbers, *groups));
  if (grouped) {
    memcpy(*numbers, constant->numbers, *groups * sizeof **numbers);
    return MINNOW_OK;
  }
  double *in_view;
  TRY(TAKE(call->trace->arena, in_view, size));
  TRY(mn_broadcast(constant, &view->axes, in_view));
  for (size_t i = 0; i < size; i++)
    (*numbers)[mn_place_of(view, i)] = in_view[i];
  return MINNOW_OK;
}

Status mn_trace_same(Call *call) {
  *call->out = *call->in[0];
  return MINNOW_OK;
}

Status mn_trace_cast(Call *call) {
  const Value *like = call->in[1];
  const bool real = like ? !like->constant.whole && !like->view.whole
                         : mn_onnx_is_real(integer_of(mn_number(call, "to", 0)));
  if (!real && call->in[0]->kind != VALUE_LABEL)
    return UNSOUND("it rounds to integers, and minnow has no such layer");
  *call->out = *call->in[0];
  call->out->view.whole = false;
  return MINNOW_OK;
}

/* The sizes that a Reshape asks for, with the batch as `rows`. */
static Status read_reshape(const Call *call, size_t rows, Axes *axes) {
  const View *view = &call->in[0]->view;
  const Constant *list = constant_of(call->in[1]);
  const double count = (double)rows * (double)shape_size(view->step->shape);
  double sizes[MAX_RANK] = {0}, known = 1;
  size_t open = MAX_RANK, unknown = 0;
  if (!list || count_of(list) > MAX_RANK)
    return UNSOUND("its shape is not a list of at most %d sizes", MAX_RANK);
  for (size_t i = 0; i < count_of(list); i++) {
    const double asked = list->numbers[i];
    const bool copies = asked == 0 && i < axes->rank && mn_number(call, "allowzero", 0) == 0;
    sizes[i] = isnan(asked) ? (double)rows : copies ? (double)axes->sizes[i] : floor(asked);
    if (sizes[i] == -1 || isinf(sizes[i]))
      open = i, unknown++;
    else
      known *= sizes[i] >= 1 ? sizes[i] : NAN;
  }
  if (unknown == 1)
    known *= sizes[open] = floor(count / known);
  if (unknown > 1 || known != count)
    return UNSOUND("its shape does not fit rows of %zu numbers", shape_size(view->step->shape));
  axes->rank = count_of(list);
  for (size_t i = 0; i < axes->rank; i++)
    axes->sizes[i] = (size_t)sizes[i];
  return MINNOW_OK;
}

/* Padding follows its axis, if only axes of size 1 come and go. */
static Status move_pads(const View *from, View *to) {
  memset(to->pads, 0, sizeof to->pads);
  for (size_t axis = 0, next = 0; mn_is_padded(from) && axis < from->axes.rank; axis++) {
    const size_t size = from->axes.sizes[axis];
    if (size == 1 && !from->pads[0][axis] && !from->pads[1][axis])
      continue;
    while (next < to->axes.rank && to->axes.sizes[next] == 1)
      next++;
    if (next == to->axes.rank || to->axes.sizes[next] != size)
      return UNSOUND("it follows a Pad, and minnow pads only for a convolution");
    to->pads[0][next] = from->pads[0][axis];
    to->pads[1][next++] = from->pads[1][axis];
  }
  return MINNOW_OK;
}

Status mn_trace_reshape(Call *call) {
  enum { FREE_BATCH = 1000003 }; /* a prime, which no product of a row's sizes passes for */
  *call->out = *call->in[0];
  if (call->out->kind == VALUE_LABEL)
    return MINNOW_OK;
  View *view = &call->out->view;
  const size_t rows = call->trace->batch ? call->trace->batch : FREE_BATCH;
  const size_t size = shape_size(view->step->shape);
  Axes axes = {view->axes.rank + 1, {rows * (size / axes_count(&view->axes))}};
  memcpy(axes.sizes + 1, view->axes.sizes, view->axes.rank * sizeof *axes.sizes);
  TRY(is_operation(call, "Reshape") ? read_reshape(call, rows, &axes) : mn_regroup(call, &axes));
  view->axes.rank = axes.rank ? axes.rank - 1 : 0;
  memcpy(view->axes.sizes, axes.sizes + 1, view->axes.rank * sizeof *axes.sizes);
  view->split = !axes.rank || axes_count(&view->axes) != size;
  if (size % axes_count(&view->axes) || (view->split && view->interleaved))
    return UNSOUND("it mixes the rows of a batch");
  return move_pads(&call->in[0]->view, view);
}

/* y[:, 0] of a lone output is a Squeeze. */
Status mn_trace_gather(Call *call) {
  const Constant *indices = constant_of(call->in[1]);
  const double index = scalar_of(call->in[1]);
  *call->out = *call->in[0];
  Axes *axes = &call->out->view.axes;
  size_t axis;
  TRY(mn_axis(mn_number(call, "axis", 0), axes->rank + 1, &axis));
  if (!axis || axes->sizes[axis - 1] != 1 || !(index == 0 || index == -1) || indices->axes.rank)
    return UNSOUND("it picks a part of a row or of the batch, and minnow has no such layer");
  memmove(axes->sizes + axis - 1, axes->sizes + axis, (axes->rank-- - axis) * sizeof *axes->sizes);
  return MINNOW_OK;
}

/* A view can show one kind of transposition: the axes, but for those of size 1, are cut in two, and
 * the parts change places. That takes channels from first to last, and back. */
Status mn_trace_transpose(Call *call) {
  const View *from = &call->in[0]->view;
  size_t order[MAX_RANK + 1] = {0}, cuts = 0, last = 0, leading = 1, first = 0;
  TRY(mn_permutation(call, from->axes.rank + 1, order));
  if (*order)
    return UNSOUND("it moves the axis of the batch");
  *call->out = *call->in[0];
  View *view = &call->out->view;
  for (size_t axis = 0; axis < from->axes.rank; axis++) {
    const size_t source = order[axis + 1] - 1, size = from->axes.sizes[source];
    view->axes.sizes[axis] = size;
    view->pads[0][axis] = from->pads[0][source];
    view->pads[1][axis] = from->pads[1][source];
    if (size == 1)
      continue;
    first = first ? first : source + 1;
    cuts += source + 1 < last;
    cuts += cuts && source + 1 > first; /* the second part must all come before the first */
    last = source + 1;
    leading *= cuts ? 1 : size;
  }
  if (!cuts)
    return MINNOW_OK;
  view->interleaved = from->interleaved ? 0 : axes_count(&from->axes) / leading;
  if (cuts == 1 && (!from->interleaved || from->interleaved == leading))
    return MINNOW_OK;
  if (from->step->like_input && call->trace->input.channels_last && from->axes.rank == 3) {
    const size_t *sizes = from->axes.sizes;
    call->trace->input = (InputLayout){.shape = {sizes[0], sizes[1], sizes[2]}};
    call->trace->restart = true;
  }
  return UNSOUND("minnow can only move the channels from first to last, and back");
}

Status mn_trace_pad(Call *call) {
  const Constant *pads = mn_numbers(call, "pads", 1), *fill = mn_numbers(call, "value", 2);
  const Constant *named = constant_of(call->in[3]);
  *call->out = *call->in[0];
  View *view = &call->out->view;
  const size_t rank = view->axes.rank + 1, count = named ? count_of(named) : rank;
  if (count_of(pads) != 2 * count)
    return UNSOUND("its pads are not two for each axis");
  for (size_t i = 0, axis; i < 2 * count; i++) {
    const double zeros = pads->numbers[i];
    TRY(mn_axis(named ? named->numbers[i % count] : (double)(i % count), rank, &axis));
    if (zeros == 0)
      continue;
    if (!slice_is(mn_word(call, "mode", "constant"), "constant") ||
        (count_of(fill) && *fill->numbers != 0))
      return UNSOUND("its mode or value pads with other numbers than 0, and minnow pads with 0");
    if (!axis || !(zeros > 0 && zeros <= (double)MAX_FEATURES))
      return UNSOUND("its pads crop, add rows, or are past the limit of %zu", MAX_FEATURES);
    view->pads[i / count][axis - 1] += (size_t)zeros;
  }
  return MINNOW_OK;
}
