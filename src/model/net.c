/* From the text of --layers to layers, shapes and tensors. */
#include "model/net.h"

#include "formulas/kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
  const char *name;
  LayerKind kind;
  int activation;
} known[] = {{"dense", LAYER_DENSE, 0},
             {"flatten", LAYER_FLATTEN, 0},
             {"softmax", LAYER_SOFTMAX, 0},
#define X(id, name, ...) {name, LAYER_ACTIVATION, ACTIVATION_##id},
             ACTIVATIONS(X)
#undef X
};

#define BLANKS " \t\r\n"
#define SEPARATORS BLANKS ","

/* A layer as it was typed: `name` or `name(argument)`. */
typedef struct {
  char name[48], argument[48];
} Word;

static Status read_word(const char **text, Word *word) {
  const char *at = *text;
  size_t length = strcspn(at, SEPARATORS "(");
  snprintf(word->name, sizeof word->name, "%.*s", (int)length, at);
  word->argument[0] = '\0';
  at += length;
  at += strspn(at, BLANKS);
  if (*at == '(') {
    at += 1 + strspn(at + 1, BLANKS);
    size_t inside = length = strcspn(at, "()");
    if (at[inside] != ')')
      return FAIL(MINNOW_BAD_USAGE, "the \"(\" after \"%s\" is never closed", word->name);
    while (length && strchr(BLANKS, at[length - 1]))
      length--;
    snprintf(word->argument, sizeof word->argument, "%.*s", (int)length, at);
    at += inside + 1;
  }
  *text = at + strspn(at, SEPARATORS);
  return MINNOW_OK;
}

static Status unknown_layer(const char *name) {
  const char *names[COUNT(known)];
  char list[256] = "";
  for (size_t i = 0; i < COUNT(known); i++) {
    names[i] = known[i].name;
    snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "", names[i]);
  }
  uint64_t width;
  if (mn_parse_count(name, &width))
    return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not a layer; write dense(%s)", name, name);
  return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not a layer (there are %s)%s", name, list,
              mn_did_you_mean(name, names, COUNT(known)).text);
}

/* A dense layer with no number is left with 0 outputs. */
static Status read_layer(const char **text, Layer *layer) {
  Word word;
  TRY(read_word(text, &word));
  size_t i = 0;
  while (i < COUNT(known) && strcasecmp(known[i].name, word.name) != 0)
    i++;
  if (i == COUNT(known))
    return unknown_layer(word.name);
  *layer = (Layer){.kind = known[i].kind, .activation = known[i].activation};
  snprintf(layer->text, sizeof layer->text, "%s", known[i].name);
  if (layer->kind == LAYER_SOFTMAX && **text)
    return FAIL(MINNOW_BAD_USAGE, "softmax can only be the last layer");
  if (!*word.argument)
    return MINNOW_OK;
  if (layer->kind != LAYER_DENSE)
    return FAIL(MINNOW_BAD_USAGE, "%s takes no argument", layer->text);
  uint64_t outputs;
  if (!mn_parse_count(word.argument, &outputs) || !outputs || outputs > MAX_PARAMETERS)
    return FAIL(MINNOW_BAD_USAGE, "dense takes a number of outputs from 1 to %zu, not \"%s\"",
                MAX_PARAMETERS, word.argument);
  layer->shape.outputs = outputs;
  return MINNOW_OK;
}

static Status read_layers(Net *net, const char *text) {
  TRY(ALLOCATE(net->layers, min_size(strlen(text), MAX_LAYERS)));
  for (text += strspn(text, SEPARATORS); *text; net->layer_count++) {
    if (net->layer_count == MAX_LAYERS)
      return FAIL(MINNOW_BAD_USAGE, "the net has more than the limit of %zu layers", MAX_LAYERS);
    if (read_layer(&text, &net->layers[net->layer_count]))
      return mn_blame(MINNOW_BAD_USAGE, "layer %zu", net->layer_count);
  }
  return MINNOW_OK;
}

/* A bias has 0 columns. */
static size_t add_tensor(Net *net, size_t layer, const char *role, size_t rows, size_t columns) {
  Tensor *tensor = &net->tensors[net->tensor_count++];
  snprintf(tensor->name, sizeof tensor->name, "%zu.%s", layer, role);
  tensor->shape = (minnow_tensor){.name = tensor->name,
                                  .rank = columns ? 2 : 1,
                                  .shape = {rows, columns},
                                  .count = rows * max_size(columns, 1)};
  tensor->offset = net->parameter_count;
  net->parameter_count += tensor->shape.count;
  return tensor->offset;
}

static Status shape_dense(Net *net, size_t index, size_t unwritten_outputs) {
  Layer *layer = &net->layers[index];
  minnow_layer *shape = &layer->shape;
  if (!shape->outputs)
    shape->outputs = unwritten_outputs;
  if (!shape->outputs)
    return FAIL(MINNOW_BAD_USAGE,
                "layer %zu: dense needs a number, as in dense(10); only a last one can go "
                "without, and only where there are labels to count the classes in",
                index);
  snprintf(layer->text, sizeof layer->text, "dense(%zu)", shape->outputs);
  layer->weights = add_tensor(net, index, "weight", shape->outputs, shape->inputs);
  if (net->bias)
    layer->bias = add_tensor(net, index, "bias", shape->outputs, 0);
  shape->parameters = net->parameter_count - layer->weights;
  if (net->parameter_count > MAX_PARAMETERS)
    return FAIL(MINNOW_BAD_USAGE, "layer %zu: %s takes the net past the limit of %zu parameters",
                index, layer->text, MAX_PARAMETERS);
  return MINNOW_OK;
}

static Status shape_layers(Net *net, size_t classes) {
  size_t after_dense = net->layer_count;
  while (after_dense && net->layers[after_dense - 1].kind != LAYER_DENSE)
    after_dense--;
  if (!after_dense)
    return FAIL(MINNOW_BAD_USAGE, "the net has no dense layer, and so nothing to learn");
  TRY(ALLOCATE(net->tensors, 2 * net->layer_count));
  net->outputs = net->features;
  for (size_t i = 0; i < net->layer_count; i++) {
    Layer *layer = &net->layers[i];
    layer->shape.text = layer->text;
    layer->shape.inputs = net->outputs;
    layer->weights = layer->bias = NO_TENSOR;
    if (layer->kind == LAYER_DENSE)
      TRY(shape_dense(net, i, i + 1 == after_dense ? classes : 0));
    else
      layer->shape.outputs = layer->shape.inputs;
    net->outputs = layer->shape.outputs;
  }
  return MINNOW_OK;
}

Status mn_net_parse(Net *net, const char *text, size_t features, size_t classes, bool bias) {
  net->features = features;
  net->bias = bias;
  TRY(read_layers(net, text));
  TRY(shape_layers(net, classes));
  TRY(ALLOCATE(net->text, net->layer_count * sizeof net->layers->text));
  char *end = net->text;
  for (size_t i = 0; i < net->layer_count; i++)
    end = stpcpy(stpcpy(end, i ? " " : ""), net->layers[i].text);
  return MINNOW_OK;
}

void mn_net_release(Net *net) {
  free(net->layers);
  free(net->tensors);
  free(net->text);
  *net = (Net){0};
}

const Tensor *mn_net_tensor(const Net *net, const char *name) {
  for (size_t i = 0; i < net->tensor_count; i++)
    if (!strcmp(net->tensors[i].name, name))
      return &net->tensors[i];
  return NULL;
}
