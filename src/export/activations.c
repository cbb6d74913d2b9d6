/* The activations of formulas/activations.h, in C and in ONNX. */
#include "export/activations.h"

#include <math.h>

static Value leaky_relu(Graph *graph, const char *x, float slope) {
  return mn_graph_node(graph, (Node){"LeakyRelu", {x}, .real_name = "alpha", .real = slope});
}

/* In the order that runtimes know, and fuse. */
static Value gelu(Graph *graph, const char *x, float slope) {
  (void)slope;
  Value scaled = NODE(graph, "Div", x, mn_graph_scalar(graph, (float)M_SQRT2).text);
  Value error = NODE(graph, "Erf", scaled.text);
  Value sum = NODE(graph, "Add", error.text, mn_graph_scalar(graph, 1).text);
  Value twice = NODE(graph, "Mul", x, sum.text);
  return NODE(graph, "Mul", twice.text, mn_graph_scalar(graph, 0.5F).text);
}

static Value silu(Graph *graph, const char *x, float slope) {
  (void)slope;
  return NODE(graph, "Mul", x, NODE(graph, "Sigmoid", x).text);
}

#define SPELLING_IDENTITY "x", .operation = "Identity"
#define SPELLING_RELU "x <= 0 ? 0 : x", .operation = "Relu"
#define SPELLING_LEAKY_RELU "x <= 0 ? slope * x : x", .build = leaky_relu
#define SPELLING_SIGMOID "1 / (1 + expf(-x))", .operation = "Sigmoid"
#define SPELLING_TANH "tanhf(x)", .operation = "Tanh"
#define SPELLING_GELU "0.5f * x * erfcf(-0.70710678f * x)", .build = gelu
#define SPELLING_SILU "x / (1 + expf(-x))", .build = silu

/* An activation with no spelling does not compile. */
const Spelling *mn_activation_spelling(int activation) {
  static const Spelling spellings[] = {
#define X(id, ...) {SPELLING_##id},
      ACTIVATIONS(X)
#undef X
  };
  return &spellings[activation];
}
