/* The nodes that end a net: its softmax, the choice of a class, and the order of quantiles. */
#include "import/trace.h"

/* Fails unless the node's axis, and with `onward` those after it, are the whole row. */
static Status need_whole_row(const Call *call, double otherwise, bool onward) {
  const Axes *axes = &call->in[0]->view.axes;
  size_t axis;
  TRY(mn_axis(mn_number(call, "axis", otherwise), axes->rank + 1, &axis));
  if (!axis || axes_span(axes, axis - 1, onward ? axes->rank : axis) != axes_count(axes))
    return UNSOUND("its axis is not the whole of a row");
  return MINNOW_OK;
}

Status mn_trace_softmax(Call *call) {
  const View *view = &call->in[0]->view;
  const bool old = call->trace->file->operator_set < 13;
  TRY(need_whole_row(call, old ? 1 : -1, old));
  TRY(mn_add_step(call, view, view->step,
                  (Step){.kind = STEP_LAYER,
                         .layer.kind = LAYER_SOFTMAX,
                         .shape = flattened(view->step->shape)}));
  return is_operation(call, "Softmax")
             ? MINNOW_OK
             : mn_add_step(call, view, call->out->view.step, (Step){.kind = STEP_LOG});
}

Status mn_trace_label(Call *call) {
  if (is_operation(call, "ArgMax"))
    TRY(need_whole_row(call, 0, false));
  else if (mn_number(call, "threshold", 0) != 0.5 ||
           !is_activation(call->in[0]->view.step, ACTIVATION_SIGMOID))
    return UNSOUND("it does not cut probabilities at 0.5");
  *call->out = (Value){.kind = VALUE_LABEL, .view = call->in[0]->view};
  return MINNOW_OK;
}

/* ArrayFeatureExtractor looks a label up in the names, and ZipMap puts them beside the outputs. */
Status mn_trace_class_names(Call *call) {
  const bool zips = is_operation(call, "ZipMap");
  if (zips ? call->node->attribute_count != 1
           : call->in[0]->kind != VALUE_CONSTANT || call->in[1]->kind != VALUE_LABEL)
    return UNSOUND("minnow takes this operator only to name classes");
  call->trace->classes = zips ? *call->attributes : call->in[0]->constant;
  call->trace->labelled = true;
  *call->out = *call->in[!zips];
  return MINNOW_OK;
}

Status mn_trace_both(Call *call) {
  const View *rest = view_of(call->in[0]), *view = view_of(call->in[1]);
  const Step *step = rest ? rest->step : NULL;
  if (!step || !view || call->in[2] || step->kind != STEP_AFFINE || step->before != view->step ||
      *step->affine.scales != -1 || *step->affine.shifts != 1 || view->axes.rank != 1 ||
      *view->axes.sizes != 1 || fabs(mn_number(call, "axis", 0)) != 1 ||
      !is_activation(view->step, ACTIVATION_SIGMOID))
    return UNSOUND("it puts branches side by side, and minnow has no such layer");
  return mn_add_step(call, &(View){.axes = {1, {2}}}, view->step,
                     (Step){.kind = STEP_BOTH, .shape.channels = 2});
}

Status mn_trace_sort(Call *call) {
  const View *view = &call->in[0]->view;
  const size_t run = axes_count(&view->axes);
  TRY(need_whole_row(call, -1, false));
  if (mn_number(call, "largest", 1) != 0 || mn_number(call, "sorted", 1) == 0 ||
      scalar_of(call->in[1]) != (double)run || view->interleaved)
    return UNSOUND("minnow takes this operator only to put quantiles in rising order");
  return mn_add_step(call, view, view->step, (Step){.kind = STEP_SORT, .run = run});
}
