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
  for (size_t i = 0; terms && i < 2; i++)
    inputs = NODE(graph, i ? "Div" : "Sub", inputs.text,
                  mn_onnx_constant(graph, i ? "input_steps" : "input_centres", ONNX_FLOAT,
                                   shape.height ? 3 : 1, axes, terms + i * count)
                      .text);
  free(terms);
  return mn_onnx_onto_grid(graph, inputs, net->input_grid);
}

Value mn_onnx_quantised_tensor(OnnxGraph *graph, const Stage *stage, const char *name,
                               minnow_tensor shape, bool is_bias) {
  const size_t channels = (size_t)stage->step.channels;
  const OnnxElement element = is_bias ? ONNX_INT32 : ONNX_INT8;
  Value codes = mn_onnx_constant(graph, name, element, shape.rank, shape.shape,
                                 is_bias ? (const void *)stage->biases : stage->step.weights);
  float *numbers = NULL;
  if (graph->status || (graph->status = ALLOCATE(numbers, channels)))
    return codes;
  Value zeros = mn_onnx_list(graph, unique(graph, "zeros").text, element, channels, numbers);
  for (size_t c = 0; c < channels; c++)
    numbers[c] = stage->weight_steps[c] * (is_bias ? (float)stage->in.step : 1);
  Value steps = mn_onnx_list(graph, unique(graph, "steps").text, ONNX_FLOAT, channels, numbers);
  free(numbers);
  return mn_onnx_node(graph, (Node){.operation = "DequantizeLinear",
                                    .inputs = {codes.text, steps.text, zeros.text},
                                    .attributes = {{.name = "axis"}}});
}
