/* The table of operators, and the loop that runs a graph's nodes through it. */
#include "import/trace.h"

#include <stdio.h>

/* What an operator takes beside a plain view as its first operand. */
enum {
  ANY_OPERAND = 1, /* a view in any other place */
  PADDED = 2,
  SPLIT = 4,
  WHOLE = 8,
  LABEL = 16,
  PART = 32, /* of a pattern */
  AS_IT_IS = PADDED | SPLIT | WHOLE | LABEL,
  ARITHMETIC = ANY_OPERAND | PART,
};

typedef struct {
  const char *name;
  size_t operands;         /* the fewest */
  Operation *trace, *fold; /* the second is for constants alone; either may be NULL */
  unsigned takes;
  const char *attributes; /* all that are read, or that change nothing */
} Operator;

#define WINDOW "auto_pad dilations kernel_shape pads strides "
#define REDUCTION "axes keepdims noop_with_empty_axes"

static const Operator operators[] = {
    {"Gemm", 2, mn_trace_matmul, .attributes = "alpha beta transA transB"},
    {"MatMul", 2, .trace = mn_trace_matmul},
    {"Conv", 2, mn_trace_conv, .takes = PADDED, .attributes = WINDOW "group"},
    {"MaxPool", 1, mn_trace_pool, .attributes = WINDOW "ceil_mode storage_order"},
    {"AveragePool", 1, mn_trace_pool, .attributes = WINDOW "ceil_mode count_include_pad"},
    {"GlobalMaxPool", 1, .trace = mn_trace_global_pool},
    {"GlobalAveragePool", 1, .trace = mn_trace_global_pool},
    {"ReduceMax", 1, mn_trace_reduce, .attributes = REDUCTION},
    {"ReduceMean", 1, mn_trace_reduce, .takes = PART, .attributes = REDUCTION},
    {"BatchNormalization", 5, mn_trace_batchnorm,
     .attributes = "epsilon momentum spatial training_mode"},
    {"LayerNormalization", 2, mn_trace_layernorm, .attributes = "axis epsilon stash_type"},
    {"Dropout", 1, mn_trace_dropout, .attributes = "ratio seed"},

    {"Relu", 1, .trace = mn_trace_activation},
    {"LeakyRelu", 1, mn_trace_activation, .attributes = "alpha"},
    {"PRelu", 2, .trace = mn_trace_activation},
    {"Sigmoid", 1, .trace = mn_trace_activation},
    {"Tanh", 1, .trace = mn_trace_activation},
    {"Gelu", 1, mn_trace_activation, .attributes = "approximate"},
    {"Swish", 1, mn_trace_activation, .attributes = "alpha"},
    {"Elu", 1, mn_trace_activation, .attributes = "alpha"},
    {"Selu", 1, mn_trace_activation, .attributes = "alpha gamma"},
    {"Mish", 1, .trace = mn_trace_activation},
    {"Softplus", 1, .trace = mn_trace_activation},
    {"Sin", 1, .trace = mn_trace_activation},
    {"Clip", 1, mn_trace_clip, .attributes = "min max"},
    {"Max", 2, mn_trace_clip, mn_fold_arithmetic, .takes = ARITHMETIC},

    {"Add", 2, mn_trace_arithmetic, mn_fold_arithmetic, .takes = ARITHMETIC},
    {"Sub", 2, mn_trace_arithmetic, mn_fold_arithmetic, .takes = ARITHMETIC},
    {"Mul", 2, mn_trace_arithmetic, mn_fold_arithmetic, .takes = ARITHMETIC},
    {"Div", 2, mn_trace_arithmetic, mn_fold_arithmetic, .takes = ARITHMETIC},
    {"Neg", 1, mn_trace_part, mn_fold_arithmetic, .takes = PART},
    {"Pow", 2, mn_trace_part, mn_fold_arithmetic, .takes = PART},
    {"Sqrt", 1, mn_trace_part, mn_fold_arithmetic, .takes = PART},
    {"Reciprocal", 1, mn_trace_part, mn_fold_arithmetic, .takes = PART},
    {"Erf", 1, .trace = mn_trace_part},
    {"Exp", 1, .trace = mn_trace_part},
    {"Log", 1, .trace = mn_trace_part},
    {"Greater", 2, .trace = mn_trace_part},
    {"IsNaN", 1, .trace = mn_trace_is_nan},
    {"Where", 3, mn_trace_where, .takes = ARITHMETIC},
    {"Scaler", 1, mn_trace_scaler, .takes = WHOLE, .attributes = "offset scale"},

    {"Identity", 1, mn_trace_same, mn_trace_same, .takes = AS_IT_IS | PART},
    {"Cast", 1, mn_trace_cast, mn_fold_cast, AS_IT_IS | PART, "to saturate"},
    {"CastLike", 2, mn_trace_cast, mn_fold_cast, AS_IT_IS | ARITHMETIC, "saturate"},
    {"Reshape", 2, mn_trace_reshape, mn_fold_reshape, AS_IT_IS, "allowzero"},
    {"Flatten", 1, mn_trace_reshape, mn_fold_reshape, AS_IT_IS, "axis"},
    {"Squeeze", 1, mn_trace_reshape, mn_fold_reshape, AS_IT_IS, "axes"},
    {"Unsqueeze", 1, mn_trace_reshape, mn_fold_reshape, AS_IT_IS, "axes"},
    {"Gather", 2, mn_trace_gather, mn_fold_gather, .attributes = "axis"},
    {"Transpose", 1, mn_trace_transpose, mn_fold_transpose, PADDED | WHOLE, "perm"},
    {"Pad", 1, mn_trace_pad, .takes = PADDED, .attributes = "mode pads value"},

    {"Constant", 0, .fold = mn_fold_constant,
     .attributes = "value value_float value_floats value_int value_ints value_strings"},
    {"ConstantOfShape", 1, .fold = mn_fold_fill, .attributes = "value"},
    {"Expand", 2, .fold = mn_fold_expand},
    {"Shape", 1, mn_fold_shape, mn_fold_shape, PADDED | WHOLE, "start end"},
    {"Slice", 1, .fold = mn_fold_slice, .attributes = "starts ends axes"},
    {"Concat", 1, mn_trace_both, mn_fold_concat, ANY_OPERAND, "axis"},

    {"Softmax", 1, mn_trace_softmax, .attributes = "axis"},
    {"LogSoftmax", 1, mn_trace_softmax, .attributes = "axis"},
    {"TopK", 2, mn_trace_sort, .takes = SPLIT, .attributes = "axis largest sorted"},
    {"ArgMax", 1, mn_trace_label, .attributes = "axis keepdims select_last_index"},
    {"Binarizer", 1, mn_trace_label, .attributes = "threshold"},
    {"ArrayFeatureExtractor", 2, mn_trace_class_names, .takes = ANY_OPERAND | LABEL},
    {"ZipMap", 1, mn_trace_class_names, .attributes = "classlabels_int64s classlabels_strings"},
};

static const Operator *find_operator(const OnnxNode *node) {
  const bool standard = !node->domain.size || slice_is(node->domain, "ai.onnx") ||
                        slice_is(node->domain, "ai.onnx.ml");
  for (size_t i = 0; standard && i < COUNT(operators); i++)
    if (slice_is(node->operation, operators[i].name))
      return &operators[i];
  return NULL;
}

/* Names the first few, so that one try shows what has to change. */
static Status refuse_unknown_operators(const OnnxFile *file) {
  enum { SHOWN = 6 };
  Slice unknown[SHOWN];
  char list[SHOWN * 2 * sizeof(Phrase)] = "";
  size_t count = 0;
  for (size_t i = mn_encoding_nodes(file); i < file->node_count && count < SHOWN; i++) {
    const OnnxNode *node = &file->nodes[i];
    if (slice_is(node->operation, "FeatureVectorizer"))
      return UNSOUND("the graph has an input for each column of a data frame; give skl2onnx an "
                     "array instead, as in to_onnx(pipeline, np.asarray(X)[:1])");
    size_t at = 0, used = strlen(list);
    while (at < count && !same_slices(unknown[at], node->operation))
      at++;
    if (at < count || find_operator(node))
      continue;
    snprintf(list + used, sizeof list - used, "%s%s%s%s", count ? ", " : "",
             mn_slice_text(node->domain).text, node->domain.size ? "." : "",
             mn_slice_text(node->operation).text);
    unknown[count++] = node->operation;
  }
  return count ? UNSOUND("minnow has no layer for the operator%s %s", plural(count), list)
               : MINNOW_OK;
}

/* ---- Values ---- */

static int32_t index_of(const Trace *trace, Slice name) {
  return name.size && !memchr(name.at, 0, name.size)
             ? mn_name_set_find(&trace->names, name.at, name.size)
             : NAME_UNKNOWN;
}

Status mn_value_define(Trace *trace, Slice name, Value **value) {
  if (!name.size || memchr(name.at, 0, name.size) || index_of(trace, name) >= 0)
    return UNSOUND("the name \"%s\" is unsound, or is given twice", mn_slice_text(name).text);
  int32_t index;
  TRY(mn_name_set_add(&trace->names, name.at, name.size, &index));
  *value = &trace->values[index];
  return MINNOW_OK;
}

Status mn_value_find(Trace *trace, Slice name, const Value **value) {
  const int32_t index = index_of(trace, name);
  if (index < 0)
    return UNSOUND("\"%s\" is not the first result of any earlier node", mn_slice_text(name).text);
  Value *found = &trace->values[index];
  if (found->kind == VALUE_UNREAD) {
    TRY(mn_onnx_tensor(trace->arena, found->tensor, &found->constant));
    found->kind = VALUE_CONSTANT;
  }
  *value = found;
  return MINNOW_OK;
}

const Constant *mn_attribute(const Call *call, const char *name) {
  for (size_t i = 0; i < call->node->attribute_count; i++)
    if (slice_is(call->node->attributes[i].name, name))
      return &call->attributes[i];
  return NULL;
}

const Constant *mn_numbers(const Call *call, const char *name, size_t index) {
  const Constant *found = mn_attribute(call, name);
  return found && found->numbers ? found : index ? constant_of(call->in[index]) : NULL;
}

double mn_number(const Call *call, const char *name, double otherwise) {
  const Constant *found = mn_numbers(call, name, 0);
  return count_of(found) ? *found->numbers : otherwise;
}

Slice mn_word(const Call *call, const char *name, const char *otherwise) {
  const Constant *found = mn_attribute(call, name);
  return count_of(found) && found->strings ? *found->strings : slice_of(otherwise);
}

Status mn_add_step(Call *call, const View *view, const Step *before, Step step) {
  if (before->index == MAX_STEPS)
    return UNSOUND("the net is deeper than the limit of %d operations", MAX_STEPS);
  Step *added;
  TRY(TAKE(call->trace->arena, added, 1));
  *added = step;
  added->before = before;
  added->index = before->index + 1;
  added->origin = call->origin;
  added->shape = step.shape.channels ? step.shape : before->shape;
  added->like_input = before->like_input && !is_layer(added, LAYER_DENSE) &&
                      !step.layer.window.size_y && !step.layer.extent;
  *call->out = (Value){.kind = VALUE_VIEW, .view = *view};
  call->out->view.step = added;
  return MINNOW_OK;
}

/* ---- Nodes ---- */

static bool is_listed(const char *words, Slice word) {
  for (size_t length; words && *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (same_slices((Slice){words, length}, word))
      return true;
  }
  return false;
}

static Status read_attributes(Call *call, const Operator *known) {
  const OnnxNode *node = call->node;
  TRY(TAKE(call->trace->arena, call->attributes, node->attribute_count));
  for (size_t i = 0; i < node->attribute_count; i++) {
    if (!is_listed(known->attributes, node->attributes[i].name))
      return UNSOUND("minnow does not know its attribute \"%s\"",
                     mn_slice_text(node->attributes[i].name).text);
    TRY(mn_onnx_attribute(call->trace->arena, node->attributes[i].message, &call->attributes[i]));
  }
  return MINNOW_OK;
}

static Status check_operand(const Operator *known, const Value *value, size_t index) {
  const View *view = &value->view;
  const unsigned lacks = ~known->takes;
  if (!known->trace)
    return UNSOUND("minnow takes this operator only on constants and shapes");
  if (index && lacks & ANY_OPERAND)
    return UNSOUND("its operand %zu depends on the input, and must be a constant", index + 1);
  if (value->kind == VALUE_LABEL)
    return lacks & LABEL ? UNSOUND("minnow has no layer that works on a class") : MINNOW_OK;
  if (mn_is_padded(view) && lacks & PADDED)
    return UNSOUND("it follows a Pad, and minnow pads only for a convolution");
  if (view->split && lacks & SPLIT)
    return UNSOUND("the first axis of its operand is no longer the batch");
  if (view->whole && lacks & WHOLE)
    return UNSOUND("it works on integers, and minnow on floating-point numbers");
  if (view->step->kind >= STEP_ERF && lacks & PART)
    return UNSOUND("it follows %s, which is no part of any layer that minnow has",
                   view->step->origin.text);
  return MINNOW_OK;
}

static Status run_node(Call *call) {
  const OnnxNode *node = call->node;
  const Operator *known = find_operator(node);
  bool constant = true;
  if (node->input_count > MAX_OPERANDS)
    return UNSOUND("it has %zu operands; the limit is %d", node->input_count, MAX_OPERANDS);
  for (size_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i].size)
      TRY(mn_value_find(call->trace, node->inputs[i], &call->in[i]));
    if (call->in[i] && call->in[i]->kind != VALUE_CONSTANT) {
      TRY(check_operand(known, call->in[i], i));
      constant &= i && is_operation(call, "CastLike");
    }
  }
  for (size_t i = 0; i < known->operands; i++)
    if (!call->in[i])
      return UNSOUND("it lacks operand %zu", i + 1);
  if (!node->output_count)
    return UNSOUND("it has no result");
  Operation *operation = constant ? known->fold : known->trace;
  if (!operation)
    return UNSOUND("minnow does not work this operator out on constants; export with constant "
                   "folding");
  TRY(read_attributes(call, known));
  TRY(mn_value_define(call->trace, *node->outputs, &call->out));
  return operation(call);
}

static Status run_nodes(Trace *trace, size_t first) {
  for (size_t i = first; i < trace->file->node_count; i++) {
    Call call = {.trace = trace, .node = &trace->file->nodes[i]};
    snprintf(call.origin.text, sizeof call.origin.text, "node %zu (%.24s)", i,
             mn_slice_text(call.node->operation).text);
    Status status = run_node(&call);
    if (status)
      return call.node->name.size ? mn_blame(status, "%s \"%s\"", call.origin.text,
                                             mn_slice_text(call.node->name).text)
                                  : mn_blame(status, "%s", call.origin.text);
  }
  return MINNOW_OK;
}

/* ---- The input and the outputs ---- */

/* Until a convolution or a pool says better, an image is as it is declared, or channels-last if it
 * ends in as many channels as a picture has. */
static InputLayout guess_layout(const Axes *row, bool channels_first) {
  const size_t *sizes = row->sizes;
  if (row->rank == 3 && !channels_first && (sizes[2] == 1 || sizes[2] == 3) && sizes[0] > 4)
    return (InputLayout){.shape = {sizes[2], sizes[0], sizes[1]}, .channels_last = true};
  return (InputLayout){.shape = row->rank == 3   ? (Shape){sizes[0], sizes[1], sizes[2]}
                                : row->rank == 2 ? (Shape){1, sizes[0], sizes[1]}
                                                 : (Shape){.channels = axes_count(row)}};
}

static Status read_input(Trace *trace, const Named *port, View *view) {
  Axes axes;
  TRY(mn_onnx_port_type(port->message, &axes, &view->whole));
  if (axes.rank < 2 || axes.rank > 4)
    return UNSOUND("the input has rank %zu, and minnow takes a batch of rows that have one to "
                   "three axes; export it with an example that has a batch axis",
                   axes.rank);
  double features = 1;
  trace->batch = *axes.sizes;
  for (size_t axis = 1; axis < axes.rank; axis++) {
    if (!axes.sizes[axis])
      return UNSOUND("axis %zu of the input has no fixed size; leave only the batch free", axis);
    features *= (double)(view->axes.sizes[view->axes.rank++] = axes.sizes[axis]);
  }
  if (features > (double)MAX_FEATURES || trace->batch > MAX_ROWS)
    return UNSOUND("the input claims %zu rows of %.15g numbers; the limits are %zu and %zu",
                   max_size(trace->batch, 1), features, MAX_ROWS, MAX_FEATURES);
  trace->row = view->axes;
  if (!trace->input.shape.channels)
    trace->input = guess_layout(&view->axes, is_minnows(trace->file));
  const Shape shape = trace->input.shape;
  trace->input.channels_last &= shape.channels > 1 && shape_places(shape) > 1;
  if (trace->input.channels_last && view->axes.rank == 1)
    return UNSOUND("the flat input is taken for an image whose channels come last, and minnow's "
                   "flat rows have them first; export the net with the image as its input");
  view->interleaved = trace->input.channels_last ? shape.channels : 0;
  Step *step;
  TRY(TAKE(trace->arena, step, 1));
  *step = (Step){.kind = STEP_INPUT, .shape = shape, .like_input = true};
  view->step = step;
  return MINNOW_OK;
}

/* Older files list their initializers among the inputs. */
static Status find_input(const Trace *trace, const Named **port) {
  static const char keras_norm[] = "/normalization";
  size_t count = 0;
  for (size_t i = 0; i < trace->file->input_count; i++)
    if (index_of(trace, trace->file->inputs[i].name) < 0)
      *port = &trace->file->inputs[i], count++;
  if (count < 2)
    return count ? MINNOW_OK : UNSOUND("the graph has no input");
  const Slice name = (*port)->name;
  if (name.size && memmem(name.at, name.size, keras_norm, strlen(keras_norm)))
    return UNSOUND("Keras has left a Normalization layer's statistics out of the file, and made "
                   "inputs of them; before the export, set layer.mean = np.array(layer.mean) and "
                   "layer.variance = np.array(layer.variance)");
  return UNSOUND("the graph has %zu inputs, the last being \"%s\", and a minnow net has one", count,
                 mn_slice_text(name).text);
}

/* Labels may go beside the one output, if they follow from it. */
static Status find_output(Trace *trace) {
  for (size_t i = 0; i < trace->file->output_count; i++) {
    const Value *value;
    TRY(mn_value_find(trace, trace->file->outputs[i].name, &value));
    if (value->kind == VALUE_CONSTANT)
      return UNSOUND("an output of the graph does not depend on its input");
    if (trace->output.step && trace->output.step != value->view.step)
      return UNSOUND("the graph has several outputs, \"%s\" and \"%s\", and a minnow net has one; "
                     "export a module that returns only the one that you want",
                     mn_slice_text(trace->file->outputs->name).text,
                     mn_slice_text(trace->file->outputs[i].name).text);
    if (mn_is_padded(&value->view))
      return UNSOUND("the output is padded, and minnow pads only for a convolution");
    trace->labelled |= value->kind == VALUE_LABEL;
    trace->output = value->view;
  }
  return trace->output.step ? MINNOW_OK : UNSOUND("the graph has no output");
}

static Status run_graph(Trace *trace) {
  const OnnxFile *file = trace->file;
  Value *value;
  TRY(TAKE(trace->arena, trace->values, file->initializer_count + 1 + file->node_count));
  for (size_t i = 0; i < file->initializer_count; i++) {
    TRY(mn_value_define(trace, file->initializers[i].name, &value));
    value->tensor = file->initializers[i].message;
  }
  const Named *port = NULL;
  const size_t encoding = mn_encoding_nodes(file);
  TRY(find_input(trace, &port));
  TRY(mn_value_define(trace, port->name, &value));
  value->kind = VALUE_VIEW;
  TRY(read_input(trace, port, &value->view));
  if (encoding)
    TRY(mn_trace_encoding(trace, port->name, encoding));
  TRY(run_nodes(trace, encoding));
  return find_output(trace);
}

Status mn_trace(Arena *arena, const OnnxFile *file, Trace *trace) {
  enum { MOST_TRIES = 4 };
  TRY(refuse_unknown_operators(file));
  *trace = (Trace){.restart = true};
  Status status = MINNOW_OK;
  for (int i = 0; i < MOST_TRIES && trace->restart; i++) {
    *trace = (Trace){.arena = arena, .file = file, .input = trace->input};
    status = run_graph(trace);
    mn_name_set_release(&trace->names);
  }
  return status;
}
