/* Each kind of layer as ONNX nodes. A new one needs a function here, and a line of `allow_list`. */
#include "export/onnx_layers.h"
#include "math/scalar.h"

#include <math.h>

/* ---- Activations ---- */

static Value leaky_relu(OnnxGraph *graph, const char *x, float slope) {
  return mn_onnx_node(graph, (Node){"LeakyRelu", {x}, .real_name = "alpha", .real = slope});
}

/* GELU's nodes, in the order that runtimes recognise and fuse. */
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

static Value scaled_sin(OnnxGraph *graph, const char *x, float frequency) {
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
#define ONNX_SIN .build = scaled_sin

/* An activation with no line above does not compile. */
static const struct {
  const char *operation; /* NULL if it takes the nodes of `build` */
  Value (*build)(OnnxGraph *graph, const char *x, float slope);
} activations[] = {
#define X(id, ...) {ONNX_##id},
    ACTIVATIONS(X)
#undef X
};

/* ---- Layers ---- */

typedef struct {
  OnnxGraph *graph;
  const Net *net;
  const float *parameters;
  Value skips[MAX_NESTING]; /* the input of each open residual block, by its depth */
  const Stage *stage;       /* of a quantised net: the one that the layer is part of; else NULL */
} NetBuilder;

/* A layer's tensor under its PyTorch name. A norm's is [channels][1][1] for an image, so that it
 * broadcasts over the places. */
static Value add_tensor(NetBuilder *builder, const Layer *layer, size_t offset) {
  const Tensor *tensor = builder->net->tensors;
  while (tensor->offset != offset)
    tensor++;
  minnow_tensor shape = tensor->shape;
  if (layer->extent == EXTENT_SEQUENCE && tensor->role == TENSOR_WEIGHTS)
    shape =
        (minnow_tensor){.rank = 4, .shape = {shape.shape[0], shape.shape[1], 1, shape.shape[2]}};
  if (!is_matmul(layer) && layer->in.height)
    shape = (minnow_tensor){.rank = 3, .shape = {shape.count, 1, 1}};
  if (builder->stage && is_matmul(layer))
    return mn_onnx_quantised_weights(builder->graph, builder->stage, tensor->name, shape);
  return mn_onnx_constant(builder->graph, tensor->name, ONNX_FLOAT, shape.rank, shape.shape,
                          builder->parameters + offset);
}

/* Adds `node`, whose inputs are `in` and the tensors that the layer has. */
static Value add_node(NetBuilder *builder, const Layer *layer, Node node, Value in) {
  Value weights, bias;
  node.inputs[0] = in.text;
  if (layer->weights != NO_TENSOR) {
    weights = add_tensor(builder, layer, layer->weights);
    node.inputs[1] = weights.text;
  }
  if (builder->stage && is_matmul(layer)) {
    bias = mn_onnx_quantised_bias(builder->graph, builder->stage);
    node.inputs[2] = bias.text;
  } else if (layer->bias != NO_TENSOR) {
    bias = add_tensor(builder, layer, layer->bias);
    node.inputs[2] = bias.text;
  }
  return mn_onnx_node(builder->graph, node);
}

static Node sliding(const char *operation, const Layer *layer) {
  Window window = layer->window;
  int below = layer->same ? window.size_y - 1 - window.pad_y : window.pad_y;
  int right = layer->same ? window.size_x - 1 - window.pad_x : window.pad_x;
  return (Node){operation, .attributes = {{"kernel_shape", 2, {window.size_y, window.size_x}},
                                          {"strides", 2, {window.stride_y, window.stride_x}},
                                          {"pads", 4, {window.pad_y, window.pad_x, below, right}}}};
}

static Value dense(NetBuilder *builder, const Layer *layer, Value in) {
  return add_node(builder, layer, (Node){"Gemm", .attributes = {{"transB", 0, {1}}}}, in);
}

static Value conv(NetBuilder *builder, const Layer *layer, Value in) {
  return add_node(builder, layer, sliding("Conv", layer), in);
}

static Value maxpool(NetBuilder *builder, const Layer *layer, Value in) {
  return add_node(builder, layer, sliding("MaxPool", layer), in);
}

static Value avgpool(NetBuilder *builder, const Layer *layer, Value in) {
  return add_node(builder, layer, sliding("AveragePool", layer), in);
}

static Value activation(NetBuilder *builder, const Layer *layer, Value in) {
  int which = layer->epilogue.activation;
  return activations[which].build
             ? activations[which].build(builder->graph, in.text, layer->epilogue.slope)
             : NODE(builder->graph, activations[which].operation, in.text);
}

static Value unchanged(NetBuilder *builder, const Layer *layer, Value in) {
  (void)builder, (void)layer;
  return in;
}

static Value save_skip(NetBuilder *builder, const Layer *layer, Value in) {
  return builder->skips[layer->depth] = in;
}

static Value add_skip(NetBuilder *builder, const Layer *layer, Value in) {
  return NODE(builder->graph, "Add", in.text, builder->skips[layer->depth].text);
}

/* Over axis 1, which is a flat row's numbers or an image's channels. */
static Value channel_mean(OnnxGraph *graph, Value in) {
  return mn_onnx_node(graph, (Node){"ReduceMean", {in.text}, .attributes = {{"axes", 1, {1}}}});
}

/* The scale and shift that end every norm, and are all that is left of a batchnorm: see fold.c. */
static Value affine(NetBuilder *builder, const Layer *layer, Value in) {
  Value scaled =
      NODE(builder->graph, "Mul", in.text, add_tensor(builder, layer, layer->weights).text);
  if (layer->bias == NO_TENSOR)
    return scaled;
  return NODE(builder->graph, "Add", scaled.text, add_tensor(builder, layer, layer->bias).text);
}

/* Spelled out, since LayerNormalization needs opset 17 and takes only trailing axes. */
static Value layernorm(NetBuilder *builder, const Layer *layer, Value in) {
  OnnxGraph *graph = builder->graph;
  Value centred = NODE(graph, "Sub", in.text, channel_mean(graph, in).text);
  Value variance = channel_mean(graph, NODE(graph, "Mul", centred.text, centred.text));
  Value padded = NODE(graph, "Add", variance.text, mn_onnx_scalar(graph, NORM_EPSILON).text);
  Value deviation = NODE(graph, "Sqrt", padded.text);
  return affine(builder, layer, NODE(graph, "Div", centred.text, deviation.text));
}

typedef struct {
  LayerKind kind;
  int formula; /* of a norm */
  /* `in` is flat already if the layer's result is. */
  Value (*add)(NetBuilder *builder, const Layer *layer, Value in);
} OnnxLayer;

static const OnnxLayer allow_list[] = {
    {.kind = LAYER_DENSE, .add = dense},
    {.kind = LAYER_CONV, .add = conv},
    {.kind = LAYER_MAXPOOL, .add = maxpool},
    {.kind = LAYER_AVGPOOL, .add = avgpool},
    {.kind = LAYER_ACTIVATION, .add = activation},
    {.kind = LAYER_DROPOUT, .add = unchanged},
    {.kind = LAYER_FLATTEN, .add = unchanged},
    {.kind = LAYER_BATCHNORM, .add = affine},
    {.kind = LAYER_FORK, .add = save_skip},
    {.kind = LAYER_RESIDUAL, .add = add_skip},
    {.kind = LAYER_NORM, .formula = ROWWISE_NORMALIZE, .add = layernorm},
};

static const OnnxLayer *find_layer(const Layer *layer) {
  for (const OnnxLayer *entry = allow_list; entry < allow_list + COUNT(allow_list); entry++)
    if (entry->kind == layer->kind && entry->formula == layer->formula)
      return entry;
  return NULL;
}

bool mn_onnx_has_layer(const Layer *layer) {
  return find_layer(layer);
}

/* A quantised net's values are rounded wherever its C export has int8, and before a fused pool. */
Value mn_onnx_layers(OnnxGraph *graph, const minnow_model *model, const Int8Net *int8,
                     Value inputs) {
  const Net *net = &model->net;
  NetBuilder builder = {.graph = graph,
                        .net = net,
                        .parameters = model->parameters,
                        .stage = int8 ? int8->stages : NULL};
  Value values = int8 ? mn_onnx_quantise_inputs(graph, int8, inputs) : inputs;
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++) {
    const Stage *stage = builder.stage;
    values = mn_onnx_reshape(graph, values, layer->in, layer->out);
    if (stage && layer->kind == LAYER_DENSE && layer->in.height)
      values = mn_onnx_onto_grid(graph, values, stage->in);
    if (stage && stage->kind == STEP_CONV_POOL && layer == stage->last)
      values = mn_onnx_onto_grid(graph, values,
                                 layer->kind == LAYER_MAXPOOL ? stage->out : stage->unpooled);
    values = find_layer(layer)->add(&builder, layer, values);
    if (int8 && stage && layer == stage->last && stage < int8->stages + int8->stage_count - 1) {
      values = layer->kind == LAYER_FORK ? values : mn_onnx_onto_grid(graph, values, stage->out);
      builder.stage++;
    }
  }
  return values;
}
