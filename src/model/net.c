/* Passes the input's shape through the layers, and lays out their tensors. */
#include "model/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Phrase mn_shape_text(Shape shape) {
  Phrase phrase;
  int length = sprintf(phrase.text, "%zu", shape.channels);
  if (shape.height)
    sprintf(phrase.text + length, "x%zux%zu", shape.height, shape.width);
  return phrase;
}

size_t mn_layer_fan_in(const Layer *layer) {
  if (layer->kind == LAYER_DENSE)
    return shape_size(layer->in);
  if (!is_matmul(layer))
    return 1;
  return layer->in.channels * (size_t)layer->window.size_y * (size_t)layer->window.size_x;
}

static Status add_tensor(Net *net, size_t layer, TensorRole role, minnow_tensor shape,
                         size_t *offset) {
  double count = 1;
  for (size_t i = 0; i < shape.rank; i++)
    count *= (double)shape.shape[i];
  if (count > (double)(MAX_PARAMETERS - net->parameter_count))
    return FAIL(MINNOW_BAD_USAGE, "takes the net past the limit of %zu parameters", MAX_PARAMETERS);
  Tensor *tensor = &net->tensors[net->tensor_count++];
  snprintf(tensor->name, sizeof tensor->name, "%s.%s",
           role == TENSOR_EMBEDDING ? "embedding" : net->layers[layer].number,
           role == TENSOR_BIAS       ? "bias"
           : role == TENSOR_MEAN     ? "running_mean"
           : role == TENSOR_VARIANCE ? "running_var"
                                     : "weight");
  tensor->role = role;
  tensor->layer = layer;
  tensor->shape = shape;
  tensor->shape.name = tensor->name;
  tensor->shape.count = (size_t)count;
  *offset = tensor->offset = net->parameter_count;
  net->parameter_count += tensor->shape.count;
  return MINNOW_OK;
}

static Status add_tensors(Net *net, size_t index) {
  Layer *layer = &net->layers[index];
  size_t units = layer->out.channels;
  minnow_tensor weights = {.rank = 2, .shape = {units, mn_layer_fan_in(layer)}};
  if (layer->kind == LAYER_CONV)
    weights = (minnow_tensor){.rank = 4,
                              .shape = {units, layer->in.channels, (size_t)layer->window.size_y,
                                        (size_t)layer->window.size_x}};
  if (layer->extent == EXTENT_SEQUENCE)
    weights = (minnow_tensor){.rank = 3,
                              .shape = {units, layer->in.channels, (size_t)layer->window.size_x}};
  minnow_tensor each_unit = {.rank = 1, .shape = {units}};
  TRY(is_matmul(layer) ? add_tensor(net, index, TENSOR_WEIGHTS, weights, &layer->weights)
                       : add_tensor(net, index, TENSOR_SCALE, each_unit, &layer->weights));
  if (net->bias || layer->kind == LAYER_BATCHNORM || layer->frozen)
    TRY(add_tensor(net, index, TENSOR_BIAS, each_unit, &layer->bias));
  for (TensorRole role = TENSOR_MEAN; layer->kind == LAYER_BATCHNORM && role <= TENSOR_VARIANCE;
       role++)
    TRY(add_tensor(net, index, role, each_unit, &(size_t){0}));
  layer->about.parameters = net->parameter_count - layer->weights;
  return MINNOW_OK;
}

/* An even size with pad=same has its odd zero below and to the right, as in PyTorch. */
static Status slide(const Net *net, Layer *layer) {
  Window *window = &layer->window;
  Shape in = layer->in, *out = &layer->out;
  if (!in.height && net->input.height)
    return FAIL(MINNOW_BAD_USAGE,
                "needs an image, but a dense or flatten before it has left %zu plain numbers; "
                "convolutions and pools come first",
                in.channels);
  if (layer->extent == EXTENT_SEQUENCE && in.height != 1)
    return FAIL(MINNOW_BAD_USAGE,
                "needs a sequence, but gets %s; save the rows as N,C,T, or give --shape Cx1xT",
                mn_shape_text(in).text);
  if (!in.height)
    return FAIL(MINNOW_BAD_USAGE,
                "needs an image, but a row is %zu plain numbers; say how they form one with "
                "--shape CxHxW",
                in.channels);
  if (layer->extent == EXTENT_GLOBAL) {
    window->size_y = window->stride_y = (int)in.height;
    window->size_x = window->stride_x = (int)in.width;
  }
  if (layer->same) {
    window->pad_y = (window->size_y - 1) / 2;
    window->pad_x = (window->size_x - 1) / 2;
  }
  size_t height = in.height + (size_t)(layer->same ? window->size_y - 1 : 2 * window->pad_y);
  size_t width = in.width + (size_t)(layer->same ? window->size_x - 1 : 2 * window->pad_x);
  if ((double)in.channels * (double)height * (double)width > (double)MAX_PARAMETERS)
    return FAIL(MINNOW_BAD_USAGE, "pads its image to %s, past the limit of %zu numbers",
                mn_shape_text((Shape){in.channels, height, width}).text, MAX_PARAMETERS);
  if ((size_t)window->size_y > height && layer == net->layers && in.channels == 1 &&
      (size_t)window->size_x <= width)
    return FAIL(MINNOW_BAD_USAGE,
                "has a window of %dx%d, but the image that reaches it is only %zux%zu; for a "
                "signal use conv1d, maxpool1d or avgpool1d",
                window->size_y, window->size_x, in.height, in.width);
  if (layer->extent == EXTENT_SEQUENCE && (size_t)window->size_x > width)
    return FAIL(
        MINNOW_BAD_USAGE,
        "has a window of %d, but the sequence that reaches it is only %zu long; use a smaller "
        "window, or if the array is N,T,C give --channels-last",
        window->size_x, in.width);
  if ((size_t)window->size_y > height || (size_t)window->size_x > width)
    return FAIL(MINNOW_BAD_USAGE,
                "has a window of %dx%d, but the image that reaches it is only %zux%zu; use a "
                "smaller window, or shrink the image less with pad=same or fewer pools",
                window->size_y, window->size_x, in.height, in.width);
  *out = (Shape){layer->kind == LAYER_CONV ? out->channels : in.channels,
                 (height - (size_t)window->size_y) / (size_t)window->stride_y + 1,
                 (width - (size_t)window->size_x) / (size_t)window->stride_x + 1};
  if ((double)out->channels * (double)shape_places(*out) > (double)MAX_PARAMETERS)
    return FAIL(MINNOW_BAD_USAGE, "makes an image of %s, past the limit of %zu numbers",
                mn_shape_text(*out).text, MAX_PARAMETERS);
  window->channels = (int)in.channels;
  window->height = (int)in.height;
  window->width = (int)in.width;
  window->out_channels = (int)out->channels;
  window->out_height = (int)out->height;
  window->out_width = (int)out->width;
  return MINNOW_OK;
}

static Status close_block(const Net *net, Layer *layer) {
  const Layer *fork = &net->layers[layer->partner];
  if (memcmp(&fork->in, &layer->in, sizeof fork->in) != 0)
    return FAIL(MINNOW_BAD_USAGE,
                "adds its input of %s to its layers' result of %s, so the two must agree; end them "
                "with %s(%zu%s)",
                mn_shape_text(fork->in).text, mn_shape_text(layer->in).text,
                fork->in.height ? "conv" : "dense", fork->in.channels,
                fork->in.height ? ",3,pad=same" : "");
  for (const Layer *inner = fork; inner < layer; inner++)
    layer->about.parameters += inner->depth == layer->depth + 1 ? inner->about.parameters : 0;
  return MINNOW_OK;
}

/* The time to fit it grows with the cube of its patch. */
static Status size_whitening(size_t index, Layer *layer) {
  enum { LARGEST_PATCH = 256 };
  const double patch = (double)layer->in.channels * layer->window.size_y * layer->window.size_x;
  if (index)
    return FAIL(MINNOW_BAD_USAGE,
                "is fitted to the images themselves, so it can only be the first layer");
  if (layer->in.height && patch > LARGEST_PATCH)
    return FAIL(MINNOW_BAD_USAGE,
                "has patches of %.0f numbers, past the limit of %d; use a smaller window", patch,
                LARGEST_PATCH);
  layer->out.channels = layer->in.height ? 2 * (size_t)patch : 0;
  return MINNOW_OK;
}

/* A failure's message goes on from the layer's text. */
static Status shape_layer(Net *net, size_t index, Shape in) {
  Layer *layer = &net->layers[index];
  layer->in = in;
  layer->weights = layer->bias = NO_TENSOR;
  if (layer->frozen)
    TRY(size_whitening(index, layer));
  if (layer->window.size_y || layer->extent)
    TRY(slide(net, layer));
  else if (layer->kind == LAYER_FLATTEN || layer->kind == LAYER_SOFTMAX)
    layer->out = (Shape){shape_size(in), 0, 0};
  else if (layer->kind != LAYER_DENSE)
    layer->out = in;
  Shape out = layer->out;
  layer->about = (minnow_layer){.text = layer->text,
                                .inputs = shape_size(in),
                                .outputs = shape_size(out),
                                .rank = out.height ? 3 : 1,
                                .shape = {out.channels, out.height, out.width}};
  if (layer->kind == LAYER_RESIDUAL)
    return close_block(net, layer);
  if (layer->kind == LAYER_NORM && in.channels == 1)
    return FAIL(MINNOW_BAD_USAGE,
                "has only one %s to normalise, and so would always give its bias; put it after a "
                "wider layer",
                in.height ? "channel" : "number");
  return is_matmul(layer) || layer->kind == LAYER_NORM || layer->kind == LAYER_BATCHNORM
             ? add_tensors(net, index)
             : MINNOW_OK;
}

static Status shape_layers(Net *net, size_t outputs) {
  size_t after_weights = net->layer_count;
  while (after_weights && !is_matmul(&net->layers[after_weights - 1]))
    after_weights--;
  if (after_weights <= net->layers->frozen)
    return FAIL(MINNOW_BAD_USAGE, "the net has no dense layer or conv, and so nothing to learn");
  TRY(ALLOCATE(net->tensors, 4 * net->layer_count + 1));
  if (net->encoded.embedded)
    TRY(add_tensor(net, 0, TENSOR_EMBEDDING,
                   (minnow_tensor){.rank = 2, .shape = {EMBEDDING_UNITS, net->encoded.categories}},
                   &(size_t){0}));
  Shape shape = first_shape(net);
  for (size_t i = 0; i < net->layer_count; i++) {
    Layer *layer = &net->layers[i];
    if (layer->kind == LAYER_DENSE && !layer->out.channels) {
      if (i + 1 < after_weights || !outputs)
        return FAIL(MINNOW_BAD_USAGE,
                    "layer %s: dense needs a number, as in dense(10); only a last one can go "
                    "without, and only where there are labels to size it by",
                    layer->number);
      layer->out.channels = outputs;
    }
    mn_layer_spell(layer);
    if (shape_layer(net, i, shape))
      return FAIL(MINNOW_BAD_USAGE, "layer %s: %s %s", layer->number,
                  layer->kind == LAYER_RESIDUAL ? "residual" : layer->text, minnow_error());
    shape = layer->out;
  }
  net->outputs = shape_size(shape);
  return MINNOW_OK;
}

static bool does_nothing(const Layer *layer) {
  return layer->kind == LAYER_FLATTEN ||
         (layer->kind == LAYER_ACTIVATION && layer->epilogue.activation == ACTIVATION_IDENTITY);
}

static Status join_loss(Net *net) {
  size_t last = net->layer_count - 1;
  while (does_nothing(&net->layers[last]))
    last--;
  bool softmax = net->layers[last].kind == LAYER_SOFTMAX;
  bool binary = loss_link(net->loss) == LINK_SIGMOID;
  const char *number = net->layers[last].number;
  if (softmax && binary)
    return FAIL(MINNOW_BAD_USAGE,
                "layer %s: binary cross-entropy ends the net with a sigmoid, not a softmax; drop "
                "the softmax, or use --loss cross-entropy with an output for each class",
                number);
  if (softmax && net->outputs == 1)
    return FAIL(MINNOW_BAD_USAGE,
                "layer %s: the softmax of one output is always 1; use sigmoid, or for a column of "
                "classes, --loss cross-entropy",
                number);
  if (softmax && net->loss == LOSS_MSE)
    net->loss = LOSS_MSE_OF_SOFTMAX;
  if (softmax && !has_softmax(net->loss))
    return FAIL(
        MINNOW_BAD_USAGE,
        "layer %s: only cross-entropy and mse can follow a softmax; drop it, or use one of those",
        number);
  bool included =
      softmax || (binary && net->layers[last].epilogue.activation == ACTIVATION_SIGMOID);
  net->body_count = included ? last : net->layer_count;
  return MINNOW_OK;
}

/* The net's text is followed in its allocation by that of each numbered residual block. */
static Status spell_net(Net *net) {
  TRY(ALLOCATE(net->text, 2 * net->layer_count * sizeof net->layers->text));
  char *end = mn_layers_join(net->layers, net->layer_count, net->text);
  for (size_t i = 0; i < net->layer_count; i++) {
    Layer *layer = &net->layers[i];
    if (layer->kind != LAYER_RESIDUAL || layer->depth)
      continue;
    layer->about.text = ++end;
    end = mn_layers_join(&net->layers[layer->partner], i + 1 - layer->partner, end);
  }
  return MINNOW_OK;
}

/* To a net with 1-D layers, the rows of a grey image are the channels of a sequence. */
static void take_sequences(Net *net) {
  for (size_t i = 0; net->input.channels == 1 && net->input.height && i < net->layer_count; i++)
    if (net->layers[i].extent == EXTENT_SEQUENCE)
      net->input = (Shape){.channels = net->input.height, .height = 1, .width = net->input.width};
}

Status mn_net_parse(Net *net, const char *text, NetSpec spec) {
  net->input = spec.input;
  net->features = shape_size(spec.input);
  net->loss = spec.loss;
  net->bias = spec.bias;
  net->encoded = spec.encoded;
  if (max_size(shape_size(first_shape(net)), spec.encoded.categories) > MAX_FEATURES)
    return FAIL(MINNOW_BAD_USAGE,
                "the encoded row is past the limit of %zu numbers; use fewer --bins", MAX_FEATURES);
  TRY(mn_layers_read(net, text));
  take_sequences(net);
  TRY(shape_layers(net, spec.outputs));
  TRY(join_loss(net));
  return spell_net(net);
}

void mn_net_release(Net *net) {
  free(net->layers);
  free(net->tensors);
  free(net->text);
  *net = (Net){0};
}

const Layer *mn_net_last_activation(const Net *net) {
  for (const Layer *layer = net->layers + net->layer_count - 1;
       layer->weights == NO_TENSOR && layer->kind != LAYER_RESIDUAL; layer--)
    if (layer->epilogue.activation || layer->kind == LAYER_SOFTMAX)
      return layer;
  return NULL;
}

bool mn_bias_is_cancelled(const Net *net, const Layer *layer) {
  const Layer *next = layer + 1, *end = net->layers + net->layer_count;
  while (next < end &&
         (next->kind == LAYER_MAXPOOL || next->kind == LAYER_AVGPOOL || does_nothing(next)))
    next++;
  return next < end && next->kind == LAYER_BATCHNORM;
}

const Layer *mn_net_numbered(const Net *net, size_t number) {
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
    if (!layer->depth && layer->kind != LAYER_FORK && !number--)
      return layer;
  return NULL;
}

const Tensor *mn_net_tensor(const Net *net, const char *name) {
  for (size_t i = 0; i < net->tensor_count; i++)
    if (!strcmp(net->tensors[i].name, name))
      return &net->tensors[i];
  return NULL;
}
