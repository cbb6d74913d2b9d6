/* Each kind of layer as calls of a C export, and the buffers that hold the values between them. */
#include "export/c_text.h"

#include <stdio.h>

/* One layer, with the C expressions that its calls take. */
typedef struct {
  const Layer *layer;
  const char *from, *to; /* the same buffer if it works in place */
  size_t skip;           /* of either end of a residual block: where its input lies in `skips` */
  char weights[48], biases[48], window[48];
} Operands;

static void dense(CText *text, const Operands *of) {
  mn_put_call(text, "dense", of->layer->text, "%s, %s, %zu, %zu, %s, %s", of->from, of->to,
              shape_size(of->layer->in), of->layer->out.channels, of->weights, of->biases);
}

static void conv(CText *text, const Operands *of) {
  mn_put_routine(text, "} Window;");
  mn_put_call(text, "convolve", of->layer->text, "%s, %s, %s, %s, %s", of->from, of->to, of->window,
              of->weights, of->biases);
}

static void pool(CText *text, const Operands *of) {
  mn_put_routine(text, "} Window;");
  mn_put_call(text, "pool", of->layer->text, "%s, %s, %s, %d", of->from, of->to, of->window,
              of->layer->kind == LAYER_MAXPOOL);
}

static void activation(CText *text, const Operands *of) {
  Epilogue epilogue = of->layer->epilogue;
  mn_put_activation(text, epilogue.activation, of->to, shape_size(of->layer->out), epilogue.slope);
}

static void unchanged(CText *text, const Operands *of) {
  (void)text, (void)of;
}

static void skip_connection(CText *text, const Operands *of) {
  mn_put_call(text, of->layer->kind == LAYER_FORK ? "save_skip" : "add_skip", of->layer->text,
              "%s, skips + %zu, %zu", of->to, of->skip, shape_size(of->layer->out));
}

static const char *const formula_names[] = {
#define X(id, name, ...) name,
    ROWWISE_OPERATIONS(X)
#undef X
};

static void norm(CText *text, const Operands *of) {
  size_t channels = of->layer->out.channels, places = shape_places(of->layer->out);
  const bool fixed = of->layer->kind == LAYER_BATCHNORM; /* whose statistics are in its constants */
  if (!fixed)
    mn_put_call(text, formula_names[of->layer->formula], of->layer->text, "%s, %zu, %zu", of->to,
                channels, places);
  mn_put_call(text, "affine", fixed ? of->layer->text : NULL, "%s, %zu, %zu, %s, %s", of->to,
              channels, places, of->weights, of->biases);
}

/* By the kind of layer. The formulas of norms are listed by routines.h. */
static const struct {
  void (*put)(CText *text, const Operands *of);
  bool out_of_place;
} allow_list[] = {
    [LAYER_DENSE] = {.put = dense, .out_of_place = true},
    [LAYER_CONV] = {.put = conv, .out_of_place = true},
    [LAYER_MAXPOOL] = {.put = pool, .out_of_place = true},
    [LAYER_AVGPOOL] = {.put = pool, .out_of_place = true},
    [LAYER_ACTIVATION] = {.put = activation},
    [LAYER_DROPOUT] = {.put = unchanged},
    [LAYER_FLATTEN] = {.put = unchanged},
    [LAYER_NORM] = {.put = norm},
    [LAYER_BATCHNORM] = {.put = norm},
    [LAYER_FORK] = {.put = skip_connection},
    [LAYER_RESIDUAL] = {.put = skip_connection},
};

bool mn_c_has_layer(const Layer *layer) {
  if ((size_t)layer->kind >= COUNT(allow_list) || !allow_list[layer->kind].put)
    return false;
  if (layer->kind != LAYER_NORM)
    return !layer->formula;
  char head[128];
  snprintf(head, sizeof head, "void %s(float *values, size_t channels, size_t places)",
           formula_names[layer->formula]);
  return mn_has_routine(head);
}

/* The height of the stack of skip connections after `layer`, given that before it. */
static size_t skips_after(const Layer *layer, size_t before) {
  size_t size = shape_size(layer->out);
  return before + (layer->kind == LAYER_FORK ? size : 0) -
         (layer->kind == LAYER_RESIDUAL ? size : 0);
}

Buffers mn_c_buffers(const Net *net) {
  Buffers buffers = {.a = shape_size(first_shape(net))};
  size_t *source = &buffers.a, skips = 0;
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++) {
    skips = skips_after(layer, skips);
    buffers.skips = max_size(buffers.skips, skips);
    if (allow_list[layer->kind].out_of_place) {
      *source = max_size(*source, shape_size(layer->in));
      source = source == &buffers.a ? &buffers.b : &buffers.a;
    }
  }
  return buffers;
}

void mn_put_layers(CText *text, const char *name, const Net *net) {
  size_t last = net->body_count - 1, skips = 0; /* the layer that fills `out` */
  while (!allow_list[net->layers[last].kind].out_of_place)
    last--;
  const char *buffer = "a";
  for (size_t i = 0; i < net->body_count; i++) {
    const Layer *layer = &net->layers[i];
    size_t after = skips_after(layer, skips);
    Operands of = {
        .layer = layer, .from = buffer, .skip = min_size(skips, after), .biases = "NULL"};
    if (allow_list[layer->kind].out_of_place)
      buffer = i == last ? "out" : *buffer == 'a' ? "b" : "a";
    of.to = buffer;
    skips = after;
    snprintf(of.window, sizeof of.window, "&%s_window%zu", name, i);
    snprintf(of.weights, sizeof of.weights, "%s_weights%zu", name, i);
    if (layer->bias != NO_TENSOR)
      snprintf(of.biases, sizeof of.biases, "%s_biases%zu", name, i);
    allow_list[layer->kind].put(text, &of);
  }
}
