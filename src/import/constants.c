/* Constant folding: the arithmetic that exporters leave in a graph, on weights and on shapes. */
#include "import/trace.h"

#define NOT_NUMBERS UNSOUND("an operand is missing, or is not numbers")

Status mn_new_constant(Call *call, Axes axes, bool whole) {
  double count = 1;
  for (size_t axis = 0; axis < axes.rank; axis++)
    count *= fmax((double)axes.sizes[axis], 1);
  if (count > (double)MAX_PARAMETERS)
    return UNSOUND("its result claims %.15g numbers; the limit is %zu", count, MAX_PARAMETERS);
  *call->out = (Value){.kind = VALUE_CONSTANT, .constant = {.axes = axes, .whole = whole}};
  return TAKE(call->trace->arena, call->out->constant.numbers, axes_count(&axes));
}

Status mn_axis(double number, size_t rank, size_t *axis) {
  const int64_t found = integer_of(number < 0 ? number + (double)rank : number);
  if (found < 0 || found >= (int64_t)rank)
    return UNSOUND("it names axis %g of a tensor that has %zu", number, rank);
  *axis = (size_t)found;
  return MINNOW_OK;
}

/* Fills `to`, whose element at each position is that of `from` at the position times `strides`. */
static void copy_strided(const double *from, const int64_t *strides, const Axes *axes, double *to) {
  size_t position[MAX_RANK] = {0};
  int64_t at = 0;
  for (size_t i = 0, count = axes_count(axes); i < count; i++) {
    to[i] = from[at];
    for (size_t axis = axes->rank; axis--;) {
      at += strides[axis];
      if (++position[axis] < axes->sizes[axis])
        break;
      at -= strides[axis] * (int64_t)position[axis];
      position[axis] = 0;
    }
  }
}

static int64_t stride_of(const Axes *axes, size_t axis) {
  return (int64_t)axes_span(axes, axis + 1, axes->rank);
}

Status mn_broadcast(const Constant *from, const Axes *axes, double *numbers) {
  int64_t strides[MAX_RANK] = {0};
  for (size_t back = 1; back <= from->axes.rank; back++) {
    const size_t axis = from->axes.rank - back, size = from->axes.sizes[axis];
    if (size == 1)
      continue;
    if (back > axes->rank || size != axes->sizes[axes->rank - back])
      return UNSOUND("the shapes of its operands do not agree");
    strides[axes->rank - back] = stride_of(&from->axes, axis);
  }
  copy_strided(from->numbers, strides, axes, numbers);
  return MINNOW_OK;
}

static Axes broadcast_axes(Axes one, Axes other) {
  Axes longer = one.rank > other.rank ? one : other, shorter = one.rank > other.rank ? other : one;
  for (size_t back = 1; back <= shorter.rank; back++)
    if (longer.sizes[longer.rank - back] == 1)
      longer.sizes[longer.rank - back] = shorter.sizes[shorter.rank - back];
  return longer;
}

static Status sizes_of(const Constant *list, Axes *axes) {
  if (!list || count_of(list) > MAX_RANK)
    return UNSOUND("its shape is not a list of at most %d sizes", MAX_RANK);
  axes->rank = count_of(list);
  for (size_t axis = 0; axis < axes->rank; axis++) {
    if (!(list->numbers[axis] >= 0 && isfinite(list->numbers[axis])))
      return UNSOUND("its shape is negative, or depends on the batch");
    axes->sizes[axis] = (size_t)integer_of(list->numbers[axis]);
  }
  return MINNOW_OK;
}

Status mn_fold_constant(Call *call) {
  if (call->node->attribute_count != 1)
    return UNSOUND("it does not have one value");
  *call->out = (Value){.kind = VALUE_CONSTANT, .constant = *call->attributes};
  return MINNOW_OK;
}

Status mn_fold_cast(Call *call) {
  const Constant *from = constant_of(call->in[0]);
  if (!from)
    return NOT_NUMBERS;
  const Value *like = call->in[1];
  const bool whole = like ? like->constant.whole || like->view.whole
                          : !mn_onnx_is_real(integer_of(mn_number(call, "to", 0)));
  *call->out = *call->in[0];
  call->out->constant.whole = whole;
  if (!whole || from->whole)
    return MINNOW_OK;
  TRY(mn_new_constant(call, from->axes, true));
  for (size_t i = 0; i < count_of(from); i++)
    call->out->constant.numbers[i] = trunc(from->numbers[i]);
  return MINNOW_OK;
}

static double apply(const Call *call, double a, double b) {
  return is_operation(call, "Add")    ? a + b
         : is_operation(call, "Sub")  ? a - b
         : is_operation(call, "Mul")  ? a * b
         : is_operation(call, "Div")  ? a / b
         : is_operation(call, "Pow")  ? pow(a, b)
         : is_operation(call, "Max")  ? (a < b || isnan(b) ? b : a)
         : is_operation(call, "Neg")  ? -a
         : is_operation(call, "Sqrt") ? sqrt(a)
                                      : 1 / a;
}

Status mn_fold_arithmetic(Call *call) {
  const Constant *left = constant_of(call->in[0]);
  const Constant *right = call->in[1] ? constant_of(call->in[1]) : left;
  if (!left || !right || call->in[2])
    return UNSOUND("its operands are not one or two tensors of numbers");
  const Axes axes = broadcast_axes(left->axes, right->axes);
  TRY(mn_new_constant(call, axes, left->whole));
  double *result = call->out->constant.numbers, *others;
  TRY(TAKE(call->trace->arena, others, axes_count(&axes)));
  TRY(mn_broadcast(left, &axes, result));
  TRY(mn_broadcast(right, &axes, others));
  for (size_t i = 0, count = axes_count(&axes); i < count; i++) {
    const double number = apply(call, result[i], others[i]);
    result[i] = isnan(number) ? INFINITY : left->whole ? trunc(number) : number;
  }
  return MINNOW_OK;
}

Status mn_regroup(const Call *call, Axes *axes) {
  if (is_operation(call, "Flatten")) {
    const double number = mn_number(call, "axis", 1);
    size_t axis = axes->rank;
    if (number != (double)axis)
      TRY(mn_axis(number, axes->rank, &axis));
    *axes = (Axes){2, {axes_span(axes, 0, axis), axes_span(axes, axis, axes->rank)}};
    return MINNOW_OK;
  }
  const Constant *list = mn_numbers(call, "axes", 1);
  const bool adds = is_operation(call, "Unsqueeze");
  const size_t rank = axes->rank + (adds ? count_of(list) : 0);
  bool named[MAX_RANK] = {false};
  if (rank > MAX_RANK)
    return UNSOUND("its result has %zu axes; the limit is %d", rank, MAX_RANK);
  for (size_t i = 0, axis; i < count_of(list); i++) {
    TRY(mn_axis(list->numbers[i], rank, &axis));
    if (named[axis] || (!adds && axes->sizes[axis] != 1))
      return UNSOUND("it names axis %zu twice, or drops it though its size is not 1", axis);
    named[axis] = true;
  }
  Axes result = {0};
  for (size_t axis = 0, from = 0; axis < rank; axis++) {
    const size_t size = adds && named[axis] ? 1 : axes->sizes[from++];
    if (adds || (list ? !named[axis] : size != 1))
      result.sizes[result.rank++] = size;
  }
  *axes = result;
  return MINNOW_OK;
}

Status mn_fold_reshape(Call *call) {
  *call->out = *call->in[0];
  Axes *axes = &call->out->constant.axes, wanted = {0};
  if (!is_operation(call, "Reshape"))
    return mn_regroup(call, axes);
  const Constant *list = constant_of(call->in[1]);
  const size_t count = axes_count(axes);
  double sizes[MAX_RANK], known = 1;
  if (!list || count_of(list) > MAX_RANK)
    return sizes_of(list, &wanted);
  for (size_t i = 0; i < count_of(list); i++) {
    sizes[i] = list->numbers[i] == 0 && i < axes->rank ? (double)axes->sizes[i] : list->numbers[i];
    known *= sizes[i] == -1 ? 1 : sizes[i];
  }
  double product = 1;
  for (size_t i = 0; i < count_of(list); i++)
    product *= sizes[i] = floor(sizes[i] == -1 ? (double)count / known : sizes[i]);
  TRY(sizes_of(&(Constant){.axes = list->axes, .numbers = sizes}, &wanted));
  if (!count || product != (double)count)
    return UNSOUND("its shape does not fit its %zu numbers", count);
  *axes = wanted;
  return MINNOW_OK;
}

Status mn_permutation(const Call *call, size_t rank, size_t *order) {
  const Constant *list = mn_numbers(call, "perm", 0);
  unsigned seen = 0;
  for (size_t i = 0; i < rank && (!list || count_of(list) == rank); i++) {
    TRY(mn_axis(list ? list->numbers[i] : (double)(rank - 1 - i), rank, &order[i]));
    seen |= 1U << order[i];
  }
  return seen + 1 == 1U << rank ? MINNOW_OK : UNSOUND("its perm does not name each axis once");
}

Status mn_fold_transpose(Call *call) {
  const Constant *from = constant_of(call->in[0]);
  if (!from)
    return NOT_NUMBERS;
  size_t order[MAX_RANK] = {0};
  int64_t strides[MAX_RANK] = {0};
  Axes axes = from->axes;
  TRY(mn_permutation(call, axes.rank, order));
  for (size_t axis = 0; axis < axes.rank; axis++) {
    axes.sizes[axis] = from->axes.sizes[order[axis]];
    strides[axis] = stride_of(&from->axes, order[axis]);
  }
  TRY(mn_new_constant(call, axes, from->whole));
  copy_strided(from->numbers, strides, &axes, call->out->constant.numbers);
  return MINNOW_OK;
}

Status mn_fold_gather(Call *call) {
  const Constant *from = constant_of(call->in[0]), *indices = constant_of(call->in[1]);
  if (!from || !indices || from->axes.rank != 1)
    return UNSOUND("minnow takes this operator only on a list, such as a shape");
  TRY(mn_new_constant(call, indices->axes, from->whole));
  for (size_t i = 0, at; i < count_of(indices); i++) {
    TRY(mn_axis(indices->numbers[i], count_of(from), &at));
    call->out->constant.numbers[i] = from->numbers[at];
  }
  return MINNOW_OK;
}

static int64_t clamped(double number, int64_t size, int64_t least, int64_t most) {
  const int64_t index = integer_of(number) + (number < 0 ? size : 0);
  return index < least ? least : index > most ? most : index;
}

Status mn_fold_slice(Call *call) {
  const Constant *from = constant_of(call->in[0]), *starts = mn_numbers(call, "starts", 1);
  const Constant *ends = mn_numbers(call, "ends", 2), *named = mn_numbers(call, "axes", 3);
  const Constant *steps = constant_of(call->in[4]);
  const size_t count = count_of(starts);
  if (!count_of(from) || count_of(ends) != count || (named && count_of(named) != count) ||
      (steps && count_of(steps) != count))
    return NOT_NUMBERS;
  Axes axes = from->axes;
  int64_t strides[MAX_RANK] = {0}, firsts[MAX_RANK] = {0}, first = 0;
  for (size_t axis = 0; axis < axes.rank; axis++)
    strides[axis] = stride_of(&axes, axis);
  for (size_t i = 0, axis; i < count; i++) {
    TRY(mn_axis(named ? named->numbers[i] : (double)i, axes.rank, &axis));
    const int64_t size = (int64_t)from->axes.sizes[axis];
    const int64_t step = steps ? integer_of(steps->numbers[i]) : 1, back = step < 0;
    if (!step || isnan(starts->numbers[i] + ends->numbers[i]))
      return UNSOUND("its step is 0, or its ends depend on the batch");
    const int64_t start = clamped(starts->numbers[i], size, 0, size - back);
    const int64_t end = clamped(ends->numbers[i], size, -back, size - back);
    axes.sizes[axis] = (size_t)fmax(ceil((double)(end - start) / (double)step), 0);
    strides[axis] = axes.sizes[axis] > 1 ? step * stride_of(&from->axes, axis) : 0;
    firsts[axis] = axes.sizes[axis] ? start : 0;
  }
  for (size_t axis = 0; axis < axes.rank; axis++)
    first += firsts[axis] * stride_of(&from->axes, axis);
  TRY(mn_new_constant(call, axes, from->whole));
  copy_strided(from->numbers + first, strides, &axes, call->out->constant.numbers);
  return MINNOW_OK;
}

Status mn_fold_concat(Call *call) {
  size_t count = 0;
  for (size_t i = 0; i < call->node->input_count; i++) {
    const Constant *part = constant_of(call->in[i]);
    if (!part || part->axes.rank != 1)
      return UNSOUND("minnow joins only constants that are lists, such as shapes");
    count += count_of(part);
  }
  TRY(mn_new_constant(call, (Axes){1, {count}}, call->in[0]->constant.whole));
  double *end = call->out->constant.numbers;
  for (size_t i = 0; i < call->node->input_count; end += count_of(&call->in[i++]->constant))
    memcpy(end, call->in[i]->constant.numbers, count_of(&call->in[i]->constant) * sizeof *end);
  return MINNOW_OK;
}

static Status spread_over(Call *call, const Constant *from, const Constant *shape) {
  Axes axes = {0};
  TRY(sizes_of(shape, &axes));
  axes = broadcast_axes(from->axes, axes);
  TRY(mn_new_constant(call, axes, from->whole));
  return mn_broadcast(from, &axes, call->out->constant.numbers);
}

Status mn_fold_fill(Call *call) {
  const Constant *value = mn_numbers(call, "value", 0);
  const Constant scalar = {.numbers = &(double){mn_number(call, "value", 0)},
                           .whole = value && value->whole};
  return spread_over(call, &scalar, constant_of(call->in[0]));
}

Status mn_fold_expand(Call *call) {
  const Constant *from = constant_of(call->in[0]);
  return from ? spread_over(call, from, constant_of(call->in[1])) : NOT_NUMBERS;
}

Status mn_fold_shape(Call *call) {
  const View *view = view_of(call->in[0]);
  const Axes *axes = view ? &view->axes : &call->in[0]->constant.axes;
  double sizes[1 + MAX_RANK];
  int64_t rank = 0;
  if (view)
    sizes[rank++] = call->trace->batch ? (double)call->trace->batch : NAN;
  for (size_t axis = 0; axis < axes->rank; axis++)
    sizes[rank++] =
        (double)(axes->sizes[axis] + (view ? view->pads[0][axis] + view->pads[1][axis] : 0));
  const int64_t start = clamped(mn_number(call, "start", 0), rank, 0, rank);
  const int64_t end = clamped(mn_number(call, "end", (double)rank), rank, start, rank);
  TRY(mn_new_constant(call, (Axes){1, {(size_t)(end - start)}}, true));
  memcpy(call->out->constant.numbers, sizes + start, (size_t)(end - start) * sizeof *sizes);
  return MINNOW_OK;
}
