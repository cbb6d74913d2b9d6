/* The activations of math/tables.h, in C and in ONNX. */
#include "export/activations.h"

#include <math.h>

static Value leaky_relu(OnnxGraph *graph, const char *x, float slope) {
  return mn_onnx_node(graph, (Node){"LeakyRelu", {x}, .real_name = "alpha", .real = slope});
}

/* In the order that runtimes know, and fuse. */
static Value gelu(OnnxGraph *graph, const char *x, float slope) {
  (void)slope;
  Value scaled = NODE(graph, "Div", x, mn_onnx_scalar(graph, (float)M_SQRT2).text);
  Value error = NODE(graph, "Erf", scaled.text);
  Value sum = NODE(graph, "Add", error.text, mn_onnx_scalar(graph, 1).text);
  Value twice = NODE(graph, "Mul", x, sum.text);
  return NODE(graph, "Mul", twice.text, mn_onnx_scalar(graph, 0.5F).text);
}

static Value silu(OnnxGraph *graph, const char *x, float slope) {
  (void)slope;
  return NODE(graph, "Mul", x, NODE(graph, "Sigmoid", x).text);
}

static Value mish(OnnxGraph *graph, const char *x, float slope) {
  (void)slope;
  return NODE(graph, "Mul", x, NODE(graph, "Tanh", NODE(graph, "Softplus", x).text).text);
}

static Value sine(OnnxGraph *graph, const char *x, float frequency) {
  return NODE(graph, "Sin", NODE(graph, "Mul", x, mn_onnx_scalar(graph, frequency).text).text);
}

#define ONNX_IDENTITY .operation = "Identity"
#define ONNX_RELU .operation = "Relu"
#define ONNX_LEAKY_RELU .build = leaky_relu
#define ONNX_SIGMOID .operation = "Sigmoid"
#define ONNX_TANH .operation = "Tanh"
#define ONNX_GELU .build = gelu
#define ONNX_SILU .build = silu
#define ONNX_ELU .operation = "Elu"
#define ONNX_SELU .operation = "Selu"
#define ONNX_MISH .build = mish
#define ONNX_SOFTPLUS .operation = "Softplus"
#define ONNX_SIN .build = sine

/* An activation with no line above does not compile. */
const Spelling *mn_activation_spelling(int activation) {
  static const Spelling spellings[] = {
#define X(id, name, variance, least, greatest, definition) {#definition, ONNX_##id},
      ACTIVATIONS(X)
#undef X
  };
  return &spellings[activation];
}
