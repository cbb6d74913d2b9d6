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
    parameters += tensor->shape.count;
  }
  REQUIRE(numbers == net->outputs && parameters == net->parameter_count);
  REQUIRE(parameters && parameters <= MAX_PARAMETERS);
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
    check_spelling(&net, spec);
  }
  mn_net_release(&net);
  free(text);
  minnow_options_free(options);
}
