/* Fuzzes the text of --layers. The parts: options, and the layers. */
#include "fuzz.h"

/* Each layer takes what the last gave, and the tensors tile the parameters. */
static void check_net(const Net *net) {
  size_t numbers = net->features, parameters = 0;
  REQUIRE(net->layer_count && net->layer_count <= MAX_LAYERS);
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
    REQUIRE(layer->about.inputs == numbers && strlen(layer->text) < sizeof layer->text);
    numbers = layer->about.outputs;
    REQUIRE(numbers && numbers <= MAX_PARAMETERS);
  }
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    REQUIRE(tensor->offset == parameters && tensor->shape.count);
    REQUIRE(mn_net_tensor(net, tensor->name) == tensor); /* no two have one name */
    parameters += tensor->shape.count;
  }
  REQUIRE(numbers == net->outputs && parameters == net->parameter_count);
  REQUIRE(parameters && parameters <= MAX_PARAMETERS);
}

/* Forks and residuals pair up as brackets do, round a body that keeps the shape. */
static void check_blocks(const Net *net) {
  size_t forks[MAX_NESTING], depth = 0, operations = net->layer_count;
  for (size_t i = 0; i < net->layer_count; i++) {
    const Layer *layer = &net->layers[i];
    if (layer->kind == LAYER_RESIDUAL) {
      REQUIRE(depth && layer->partner == forks[--depth] && layer->partner + 1 < i);
      const Layer *fork = &net->layers[layer->partner];
      REQUIRE(fork->partner == i && !strcmp(fork->number, layer->number));
      REQUIRE(!memcmp(&fork->in, &layer->out, sizeof fork->in));
    }
    REQUIRE(layer->depth == depth);
    if (depth) {
      const char *block = net->layers[forks[depth - 1]].number;
      REQUIRE(starts_with(layer->number, block) &&
              starts_with(layer->number + strlen(block), ".body."));
      REQUIRE(i < net->body_count);
    }
    if (layer->kind == LAYER_FORK) {
      REQUIRE(depth < MAX_NESTING);
      forks[depth++] = i;
    }
    operations += layer->kind == LAYER_NORM;
  }
  REQUIRE(!depth && operations <= MAX_LAYERS);
}

/* The numbered layers, in which a block is one, have all of the net's text and parameters. */
static void check_numbers(const Net *net) {
  const char *rest = net->text;
  const Layer *layer;
  size_t parameters = 0;
  for (size_t i = 0; (layer = mn_net_numbered(net, i)); i++) {
    uint64_t number;
    REQUIRE(mn_parse_count(layer->number, &number) && number == i);
    rest += i > 0;
    REQUIRE(starts_with(rest, layer->about.text));
    rest += strlen(layer->about.text);
    parameters += layer->about.parameters;
  }
  REQUIRE(!*rest && parameters == net->parameter_count);
}

static void check_spelling(const Net *net, NetSpec spec) {
  Net again = {0};
  spec.outputs = 0; /* the spelling has every size */
  REQUIRE(!mn_net_parse(&again, net->text, spec));
  REQUIRE(!strcmp(again.text, net->text) && again.layer_count == net->layer_count);
  REQUIRE(again.loss == net->loss && again.body_count == net->body_count);
  for (size_t i = 0; i < net->layer_count; i++) {
    const Layer *one = &net->layers[i], *other = &again.layers[i];
    REQUIRE(one->kind == other->kind && !memcmp(&one->out, &other->out, sizeof one->out));
    REQUIRE(!memcmp(&one->window, &other->window, sizeof one->window));
    REQUIRE(one->formula == other->formula && !strcmp(one->number, other->number));
    REQUIRE(one->epilogue.activation == other->epilogue.activation);
    REQUIRE(one->epilogue.slope == other->epilogue.slope &&
            one->epilogue.dropout == other->epilogue.dropout);
  }
  mn_net_release(&again);
}

void fuzz(Bytes input) {
  minnow_options *options = options_from(next_part(&input));
  Shape shape = mn_option_shape(options, OPTION_SHAPE);
  int loss = mn_option_loss(options);
  NetSpec spec = {.input = shape.channels ? shape : (Shape){5, 0, 0},
                  .outputs = 3,
                  .loss = loss == NO_LOSS ? LOSS_CROSS_ENTROPY : loss,
                  .bias = !mn_option_flag(options, OPTION_NO_BIAS)};
  char *text = strndup(input.at, input.size);
  Net net = {0};
  if (accepted(mn_net_parse(&net, text, spec))) {
    check_net(&net);
    check_blocks(&net);
    check_numbers(&net);
    check_spelling(&net, spec);
  }
  mn_net_release(&net);
  free(text);
  minnow_options_free(options);
}
