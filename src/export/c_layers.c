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

/* The pool that takes a convolution's channels one at a time, so that they never all exist at once.
 * Only layers that treat each number alone may lie between the two. Any other layer gives itself.
 */
static const Layer *fused_end(const Net *net, const Layer *layer) {
  const Layer *next = layer + 1, *end = net->layers + net->body_count;
  while (next < end && (next->kind == LAYER_ACTIVATION || next->kind == LAYER_DROPOUT))
    next++;
  return layer->kind == LAYER_CONV && next < end && is_pool(next) ? next : layer;
}

/* The last layer that cannot work in place, which fills `out`. */
static const Layer *last_moving(const Net *net) {
  const Layer *layer = net->layers + net->body_count - 1;
  while (!allow_list[layer->kind].out_of_place)
    layer--;
  return layer;
}

Buffers mn_c_buffers(const Net *net) {
  Buffers buffers = {.values = shape_size(first_shape(net))};
  const Layer *last = last_moving(net);
  size_t skips = 0;
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++) {
    const Layer *end = fused_end(net, layer);
    skips = skips_after(layer, skips);
    buffers.skips = max_size(buffers.skips, skips);
    if (allow_list[layer->kind].out_of_place)
      buffers.values = max_size(buffers.values, shape_size(layer->in) +
                                                    (end > layer ? shape_places(layer->out) : 0) +
                                                    (end < last ? shape_size(end->out) : 0));
    layer = end;
  }
  return buffers;
}

static Phrase place_text(size_t offset) {
  Phrase place = {"a"};
  if (offset)
    snprintf(place.text, sizeof place.text, "a + %zu", offset);
  return place;
}

static Operands operands_of(const char *name, const Net *net, const Layer *layer) {
  const size_t index = (size_t)(layer - net->layers);
  Operands of = {.layer = layer, .biases = "NULL"};
  snprintf(of.window, sizeof of.window, "&%s_window%zu", name, index);
  snprintf(of.weights, sizeof of.weights, "%s_weights%zu", name, index);
  if (layer->bias != NO_TENSOR)
    snprintf(of.biases, sizeof of.biases, "%s_biases%zu", name, index);
  return of;
}

/* A loop that takes each filter's plane from the convolution through the pool. */
static void put_fused(CText *text, const Operands *conv, const Operands *pool, const char *plane) {
  mn_put_routine(text, "} Window;");
  if (!text->defining)
    mn_put(text, "  for (int c = 0; c < %zu; c++) {\n", conv->layer->out.channels);
  text->depth++;
  mn_put_call(text, "convolve_channel", conv->layer->text, "%s, %s, %s, %s, %s, c", conv->from,
              plane, conv->window, conv->weights, conv->biases);
  for (const Layer *layer = conv->layer + 1; layer < pool->layer; layer++)
    mn_put_activation(text, layer->epilogue.activation, plane, shape_places(layer->out),
                      layer->epilogue.slope);
  mn_put_call(text, "pool_channel", pool->layer->text, "%s, %s, %s, %d, c", plane, conv->to,
              pool->window, pool->layer->kind == LAYER_MAXPOOL);
  text->depth--;
  if (!text->defining)
    mn_put(text, "  }\n");
}

void mn_put_layers(CText *text, const char *name, const Net *net) {
  const Layer *last = last_moving(net);
  const size_t room = mn_c_buffers(net).values;
  size_t skips = 0;
  bool at_start = true; /* of `a`, where the current values lie; else at its end */
  Phrase to = place_text(0);
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++) {
    const Layer *end = fused_end(net, layer);
    const size_t after = skips_after(layer, skips), size = shape_size(end->out);
    const size_t gap = at_start ? shape_size(layer->in) : end < last ? size : 0;
    const Phrase from = to;
    if (allow_list[layer->kind].out_of_place) {
      at_start = !at_start;
      to = end == last ? (Phrase){"out"} : place_text(at_start ? 0 : room - size);
    }
    Operands of = operands_of(name, net, layer), pool = operands_of(name, net, end);
    of.from = from.text;
    of.to = to.text;
    of.skip = min_size(skips, after);
    if (end > layer)
      put_fused(text, &of, &pool, place_text(gap).text);
    else
      allow_list[layer->kind].put(text, &of);
    skips = after;
    layer = end;
  }
}
