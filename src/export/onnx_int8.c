/* Quantised ONNX in the QDQ form: float operators between QuantizeLinear and DequantizeLinear,
 * which a runtime fuses into integer ones. */
#include "export/onnx_int8.h"

#include <stdio.h>
#include <stdlib.h>

/* A name that no other value has. */
static Phrase unique(OnnxGraph *graph, const char *kind) {
  Phrase name;
  snprintf(name.text, sizeof name.text, "%s_%zu", kind, graph->serial++);
  return name;
}

Value mn_onnx_onto_grid(OnnxGraph *graph, Value values, Grid grid) {
  const int8_t code = (int8_t)grid.zero;
  Value step = mn_onnx_scalar(graph, (float)grid.step);
  Value zero = mn_onnx_constant(graph, unique(graph, "zero").text, ONNX_INT8, 0, NULL, &code);
  Value codes = NODE(graph, "QuantizeLinear", values.text, step.text, zero.text);
  return NODE(graph, "DequantizeLinear", codes.text, step.text, zero.text);
}

Value mn_onnx_quantise_inputs(OnnxGraph *graph, const Int8Net *net, Value inputs) {
  const Shape shape = first_shape(&net->model->net);
  const size_t count = shape_size(shape), axes[] = {shape.channels, shape.height, shape.width};
  float *terms = NULL;
  if (net->input_grids && !graph->status)
    graph->status = ALLOCATE(terms, 2 * count);
  for (size_t i = 0; terms && i < count; i++) {
    terms[i] = (float)(-net->input_grids[i].step * net->input_grids[i].zero);
    terms[count + i] = (float)net->input_grids[i].step;
  }
  if (!terms)
    return mn_onnx_onto_grid(graph, inputs, net->input_grid);
  const size_t rank = shape.height ? 3 : 1;
  Value centres = mn_onnx_constant(graph, "input_centres", ONNX_FLOAT, rank, axes, terms);
  Value steps = mn_onnx_constant(graph, "input_steps", ONNX_FLOAT, rank, axes, terms + count);
  free(terms);
  inputs = NODE(graph, "Div", NODE(graph, "Sub", inputs.text, centres.text).text, steps.text);
  inputs = mn_onnx_onto_grid(graph, inputs, net->input_grid);
  if (net->stages->kind == STEP_DENSE) /* whose weights and bias undo that */
    return inputs;
  return NODE(graph, "Add", NODE(graph, "Mul", inputs.text, steps.text).text, centres.text);
}

/* A channel's step is that of its weights times `factor`. */
static Value dequantise(OnnxGraph *graph, const Stage *stage, Value codes, OnnxElement element,
                        float factor) {
  const size_t channels = (size_t)stage->step.channels;
  float *numbers = NULL;
  if (!graph->status)
    graph->status = ALLOCATE(numbers, channels);
  if (!numbers)
    return codes;
  Value zeros = mn_onnx_list(graph, unique(graph, "zeros").text, element, channels, numbers);
  for (size_t c = 0; c < channels; c++)
    numbers[c] = stage->weight_steps[c] * factor;
  Value steps = mn_onnx_list(graph, unique(graph, "steps").text, ONNX_FLOAT, channels, numbers);
  free(numbers);
  return mn_onnx_node(graph, (Node){.operation = "DequantizeLinear",
                                    .inputs = {codes.text, steps.text, zeros.text},
                                    .attributes = {{.name = "axis"}}});
}

Value mn_onnx_quantised_weights(OnnxGraph *graph, const Stage *stage, const char *name,
                                minnow_tensor shape) {
  Value codes =
      mn_onnx_constant(graph, name, ONNX_INT8, shape.rank, shape.shape, stage->step.weights);
  return dequantise(graph, stage, codes, ONNX_INT8, 1);
}

Value mn_onnx_quantised_bias(OnnxGraph *graph, const Stage *stage) {
  char name[NUMBER_SIZE + sizeof ".bias"];
  snprintf(name, sizeof name, "%s.bias", stage->first->number);
  Value codes = mn_onnx_list(graph, name, ONNX_INT32, (size_t)stage->step.channels, stage->biases);
  return dequantise(graph, stage, codes, ONNX_INT32, (float)stage->in.step);
}
