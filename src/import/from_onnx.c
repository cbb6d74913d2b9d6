/* An ONNX file as a model: traces its graph, tells the task from how it ends, and copies the
 * weights. */
#include "import/draft.h"

#include "base/utf8.h"
#include "import/trace.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

/* What follows the layers. */
typedef struct {
  const Step *last; /* of the layers, and of the scales and shifts after them */
  size_t quantiles; /* in each run that is sorted, or 0 */
  bool exponential, logarithm;
  Affine floors;
} Ending;

static Status refuse_other_exports(const OnnxFile *file) {
  static const char members[] = "members.";
  Slice columns;
  if (!is_minnows(file))
    return MINNOW_OK;
  TRY(mn_onnx_property(file, "columns", &columns));
  if (columns.size)
    return UNSOUND("this is minnow's export of a table's model, whose columns and categories no "
                   "layer holds; use the model that it was exported from");
  for (size_t i = 0; i < file->initializer_count; i++)
    if (file->initializers[i].name.size >= strlen(members) &&
        !memcmp(file->initializers[i].name.at, members, strlen(members)))
      return UNSOUND("this is minnow's export of an ensemble, and an import is one net; use the "
                     "model that it was exported from");
  return MINNOW_OK;
}

/* Sorting commutes with the scales and shifts after it, if those are positive and alike for all of
 * a target's quantiles. So they move before it. */
static Status move_before_sort(Arena *arena, const Step *sort, Ending *ending) {
  const size_t size = shape_size(sort->shape);
  Step *moved;
  TRY(TAKE(arena, moved, 1));
  *moved = (Step){
      .kind = STEP_AFFINE, .before = sort->before, .index = sort->index, .shape = sort->shape};
  for (const Step *step = ending->last; step != sort; step = step->before) {
    Affine earlier = step->affine;
    TRY(mn_affine_then(arena, &earlier, moved->affine));
    moved->affine = earlier;
  }
  for (size_t i = 0; moved->affine.groups && i < size; i++) {
    const size_t first = i - i % sort->run;
    const double scale = affine_scale(moved->affine, i, size);
    if (!(scale > 0) || scale != affine_scale(moved->affine, first, size) ||
        affine_shift(moved->affine, i, size) != affine_shift(moved->affine, first, size))
      return UNSOUND("the quantiles that %s sorts are then scaled unalike", sort->origin.text);
  }
  ending->last = moved;
  ending->quantiles = sort->run;
  return MINNOW_OK;
}

static bool take_last(Ending *ending, StepKind kind) {
  const bool found = ending->last->kind == kind;
  ending->last = found ? ending->last->before : ending->last;
  return found;
}

static Status read_ending(const Trace *trace, Ending *ending) {
  *ending = (Ending){.last = trace->output.step};
  if (ending->last->kind == STEP_FLOOR)
    ending->floors = ending->last->affine, ending->last = ending->last->before;
  take_last(ending, STEP_BOTH); /* as a lone output stands for two classes */
  ending->logarithm = take_last(ending, STEP_LOG);
  ending->exponential = take_last(ending, STEP_EXP);
  const Step *step = ending->last;
  while (step->kind == STEP_AFFINE)
    step = step->before;
  return step->kind == STEP_SORT ? move_before_sort(trace->arena, step, ending) : MINNOW_OK;
}

/* ---- The task ---- */

/* *json is NULL unless the file has that key, with a JSON list. */
static Status read_list(const OnnxFile *file, const char *key, json_t **json) {
  Slice text;
  *json = NULL;
  TRY(mn_onnx_property(file, key, &text));
  return is_minnows(file) && text.size ? mn_json_parse(text.at, text.size, key, json) : MINNOW_OK;
}

static Phrase label_text(double number) {
  Phrase text;
  if (isfinite(number) && number != trunc(number))
    return mn_real_text(number, FLT_DIG + 1);
  snprintf(text.text, sizeof text.text, "%.0f", number);
  return text;
}

static Status read_classes(const Trace *trace, json_t **json) {
  const Constant *names = &trace->classes;
  if (!names->numbers && !names->strings)
    return read_list(trace->file, "classes", json);
  if (count_of(names) > MAX_CLASSES)
    return UNSOUND("there are %zu classes; the limit is %zu", count_of(names), MAX_CLASSES);
  *json = json_array();
  for (size_t i = 0; i < count_of(names); i++) {
    const Phrase number = names->numbers ? label_text(names->numbers[i]) : (Phrase){""};
    const Slice name = names->strings ? names->strings[i] : slice_of(number.text);
    char *text;
    TRY(TAKE(trace->arena, text, name.size + 1));
    if (name.size)
      memcpy(text, name.at, name.size);
    if (strlen(text) != name.size || !is_utf8(text))
      return UNSOUND("the name of class %zu is not UTF-8 text", i);
    *json = mn_json_append(*json, json_string(text));
  }
  return *json ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

/* The loss "quantile(...)" of an export of minnow's, or NULL. */
static Status read_quantile_loss(const Trace *trace, const char **loss) {
  json_t *levels;
  char *text = NULL, *kept;
  *loss = NULL;
  TRY(read_list(trace->file, "quantiles", &levels));
  if (!levels)
    return MINNOW_OK;
  TRY(mn_json_print(levels, &text));
  const size_t size = strlen(text) + sizeof "quantile()";
  Status status = TAKE(trace->arena, kept, size);
  if (!status) {
    snprintf(kept, size, "quantile(%.*s)", (int)strcspn(text + 1, "]"), text + 1);
    *loss = kept;
    if (mn_loss_parse(kept, &(LossArguments){0}))
      status = mn_blame(MINNOW_BAD_DATA, "in the metadata");
  }
  free(text);
  return status;
}

static int default_loss(const Draft *draft, const Trace *trace, const Ending *ending) {
  const Step *last = ending->last;
  const bool has_classes =
      draft->classes || trace->labelled || mn_option_given(draft->options, OPTION_CLASSES);
  if (draft->autoencoder)
    return LOSS_MSE;
  if (ending->exponential)
    return last->kind == STEP_AFFINE && last->affine.groups &&
                   (*last->affine.scales != 1 || last->before->kind == STEP_AFFINE)
               ? LOSS_MSE
               : LOSS_POISSON;
  if (is_activation(last, ACTIVATION_SIGMOID))
    return LOSS_BINARY_CROSS_ENTROPY;
  if (has_classes)
    return shape_size(last->shape) == 1 ? LOSS_BINARY_CROSS_ENTROPY : LOSS_CROSS_ENTROPY;
  return is_layer(last, LAYER_SOFTMAX) && !is_minnows(trace->file) ? LOSS_CROSS_ENTROPY : LOSS_MSE;
}

static Status choose_task(Draft *draft, const Trace *trace, const Ending *ending) {
  const bool given = mn_option_given(draft->options, OPTION_LOSS);
  TRY(read_classes(trace, &draft->classes));
  TRY(read_quantile_loss(trace, &draft->loss));
  if (given || !draft->loss)
    draft->loss = given ? mn_option_text(draft->options, OPTION_LOSS)
                        : mn_loss_name(default_loss(draft, trace, ending));
  const int loss = mn_loss_find(draft->loss);
  LossArguments arguments;
  TRY(mn_loss_parse(draft->loss, &arguments));
  const bool sorts_alike = max_size(ending->quantiles, 1) == max_size(arguments.quantiles, 1);
  if ((!sorts_alike && (ending->quantiles || !given)) ||
      ((ending->exponential || ending->floors.groups) && !is_regression(loss)))
    return FAIL(given ? MINNOW_BAD_USAGE : MINNOW_BAD_DATA,
                "the loss %s does not suit how the net ends, with %s", draft->loss,
                !sorts_alike          ? "sorted quantiles, whose levels --loss must give"
                : ending->exponential ? "an exponential"
                                      : "a floor at 0");
  const bool lone = shape_size(ending->last->shape) == 1;
  draft->log_targets = ending->exponential && scales_targets(loss);
  draft->floors = ending->floors;
  draft->classifies =
      takes_labels(loss) ||
      (takes_probabilities(loss) && (mn_option_given(draft->options, OPTION_CLASSES) ||
                                     (is_minnows(trace->file) ? draft->classes != NULL : lone)));
  return MINNOW_OK;
}

/* ---- The model ---- */

static Status copy_weights(const Layers *layers, minnow_model *model) {
  const Net *net = &model->net;
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    const TensorRole role = tensor->role;
    const double *from = layers->tensors[tensor->layer][role == TENSOR_BIAS       ? SLOT_BIAS
                                                        : role == TENSOR_MEAN     ? SLOT_MEAN
                                                        : role == TENSOR_VARIANCE ? SLOT_VARIANCE
                                                                                  : SLOT_WEIGHTS];
    for (size_t i = 0; from && i < tensor->shape.count; i++) {
      if (!mn_fits_float(from[i], false))
        return UNSOUND("a weight of layer %s, %s, is not finite in float32",
                       net->layers[tensor->layer].number, net->layers[tensor->layer].text);
      model->parameters[tensor->offset + i] = (float)from[i];
    }
  }
  return MINNOW_OK;
}

/* A lone channel at the end counts, though it moves no number. */
static bool takes_channels_last(const Trace *trace, const Net *net) {
  const Axes *row = &trace->row;
  return trace->input.channels_last ||
         (row->rank == 3 && *row->sizes != net->input.channels && row->sizes[2] == 1);
}

/* Says where the model's rows or its training differ from what the graph would have one expect. */
static void note_differences(const Draft *draft, const Trace *trace, const Ending *ending,
                             const Net *net) {
  const minnow_options *options = draft->options;
  const Layer *last = mn_net_last_activation(net);
  if (trace->input.channels_last)
    mn_note(options,
            "the graph's input has its channels last, and the model reads arrays so; flat rows, "
            "and those of an export, are %s with the channels first",
            mn_shape_text(net->input).text);
  if (trace->output.interleaved)
    mn_note(options,
            "the graph's outputs have their channels last, and the model's have them first");
  if (ending->logarithm)
    mn_note(options, "the graph gives the logarithms of probabilities, and the model gives the "
                     "probabilities themselves");
  if (net->loss == LOSS_MSE && !last && !is_minnows(trace->file) && net->outputs > 1 &&
      !output_shape(net).height && !mn_option_given(options, OPTION_LOSS) && !draft->autoencoder)
    mn_note(options,
            "the %zu outputs are taken for targets; if they are the logits of classes, import "
            "with --loss cross-entropy",
            net->outputs);
  if (trace->widened)
    mn_note(options, "a convolution pads its two ends unalike, so its window has gained a border "
                     "of zero weights, which training will change");
  if (draft->layers.stand_ins)
    mn_note(options,
            "%zu batchnorm%s for a fixed scale and shift that no weights could take on; that "
            "predicts the same, but in training it normalises each batch",
            draft->layers.stand_ins, draft->layers.stand_ins == 1 ? " stands" : "s stand");
}

static Status find_layers(Draft *draft, const Trace *trace, const Ending *ending) {
  const RowEncoding *encoding = &trace->encoding;
  LayerRequest request = {.scales_inputs = !encoding->count,
                          .scales_targets = scales_targets(mn_loss_find(draft->loss)),
                          .flat = trace->output.axes.rank < 2 || ending->quantiles};
  TRY(mn_draft_scaling(draft, &request.first));
  if (encoding->count && request.first.groups)
    return FAIL(MINNOW_BAD_USAGE, "the graph encodes raw rows itself; leave --divide, --mean and "
                                  "--deviation out");
  TRY(mn_layers_of(draft->arena, ending->last, request, &draft->layers));
  draft->encoded_width = encoding->count;
  return encoding->count ? mn_encoding_describe(draft->arena, encoding, shape_size(draft->input),
                                                &draft->layers.inputs, &draft->encoding)
                         : MINNOW_OK;
}

Status mn_import_onnx(Draft *draft, Slice bytes, minnow_model *model) {
  OnnxFile file;
  Trace trace;
  Ending ending;
  TRY(mn_onnx_parse(draft->arena, bytes, &file));
  TRY(refuse_other_exports(&file));
  TRY(mn_trace(draft->arena, &file, &trace));
  TRY(read_ending(&trace, &ending));
  draft->input = trace.input.shape;
  draft->autoencoder |= mn_encoding_is_autoencoders(&trace.encoding);
  TRY(choose_task(draft, &trace, &ending));
  TRY(find_layers(draft, &trace, &ending));
  TRY(mn_draft_model(draft, model));
  if (trace.encoding.count)
    TRY(mn_encoding_verify(&trace.encoding, model));
  TRY(copy_weights(&draft->layers, model));
  model->channels_last = takes_channels_last(&trace, &model->net);
  note_differences(draft, &trace, &ending, &model->net);
  return MINNOW_OK;
}
