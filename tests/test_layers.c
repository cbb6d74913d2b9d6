/* The text of layers: its standard spelling, the shapes that it gives, and what is refused; and the
 * weights that they start from. */
#include "support/files.h"

#include "model/net.h"

#include <math.h>

static const Shape image = {3, 12, 9}, flat = {.channels = 40};

static Status parse(Net *net, const char *text, Shape input, int loss) {
  mn_net_release(net);
  return mn_net_parse(net, text, (NetSpec){input, 5, loss, .bias = true});
}

static void the_standard_spelling_reads_back_the_same(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {" Flatten(), Dense ( 8 )\tReLU,dense softmax\n", "flatten dense(8) relu dense(5) softmax"},
      {"conv( 4 , 3 x 3 , stride = 1 , pad=0 ) dense", "conv(4,3) dense(5)"},
      {"conv(4,3X1,PAD=2x0,stride=2)", "conv(4,3x1,stride=2,pad=2x0)"},
      {"conv(4,2,pad=Same) maxpool(2,stride=2)", "conv(4,2,pad=same) maxpool(2)"},
      {"avgpool(3x2,stride=1x2) dense", "avgpool(3x2,stride=1x2) dense(5)"},
      {"dropout(.50) dropout(0) dropout(1e-3) dense",
       "dropout(0.5) dropout(0.0) dropout(0.001) dense(5)"},
      {"dense leaky_relu(0.01) leaky_relu(2e-1)", "dense(5) leaky_relu leaky_relu(0.2)"},
      {"identity sigmoid tanh gelu silu dense", "identity sigmoid tanh gelu silu dense(5)"},
      {"ELU selu mish softplus LayerNorm() dense", "elu selu mish softplus layernorm dense(5)"},
      {"sin sin(1.0) sin( 3e1 ) sin(.5) dense", "sin sin sin(30) sin(0.5) dense(5)"},
      {"sin(1e4) sin(6.2831853) sin(1e-7) dense",
       "sin(10000) sin(6.2831855) sin(0.0000001) dense(5)"},
      {"dense(5),Residual ( relu, dense , ),tanh", "dense(5) residual(relu dense(5)) tanh"},
      {"residual(residual(conv(3,1))elu)dense", "residual(residual(conv(3,1)) elu) dense(5)"},
  };
  Net net = {0};
  for (size_t i = 0; i < COUNT(cases); i++)
    for (size_t spelling = 0; spelling < 2; spelling++) {
      assert_ok(parse(&net, cases[i][spelling], image, LOSS_MSE));
      assert_string_equal(net.text, cases[i][1]);
    }
  mn_net_release(&net);
}

/* From the documentation of torch.nn.Conv2d and MaxPool2d; 0 where the window does not fit. */
static size_t pytorch_size(size_t in, int size, int stride, int pad) {
  int room = (int)in + 2 * pad - (size - 1) - 1;
  return room < 0 ? 0 : (size_t)(room / stride + 1);
}

static void assert_image(const char *text, size_t channels, size_t height, size_t width) {
  Net net = {0};
  Status status = parse(&net, text, image, LOSS_MSE);
  if (!height || !width) {
    assert_fails(status, MINNOW_BAD_USAGE, "has a window of");
  } else {
    assert_ok(status);
    const size_t wanted[] = {channels, height, width};
    assert_int_equal(net.layers[0].about.rank, 3);
    assert_memory_equal(net.layers[0].about.shape, wanted, sizeof wanted);
    assert_int_equal(net.layers[1].about.parameters, 5 * (channels * height * width + 1));
  }
  mn_net_release(&net);
}

static void shapes_follow_pytorch(void **state) {
  (void)state;
  char text[96];
  for (int size = 1; size <= 13; size++) {
    snprintf(text, sizeof text, "conv(7,%d,pad=same) dense", size);
    assert_image(text, 7, 12, 9);
    for (int stride = 1; stride <= 4; stride++) {
      snprintf(text, sizeof text, "maxpool(%dx2,stride=%d) dense", size, stride);
      assert_image(text, 3, pytorch_size(12, size, stride, 0), pytorch_size(9, 2, stride, 0));
      for (int pad = 0; pad <= 2; pad++) {
        snprintf(text, sizeof text, "conv(7,3x%d,stride=2x%d,pad=1x%d) dense", size, stride, pad);
        assert_image(text, 7, pytorch_size(12, 3, 2, 1), pytorch_size(9, size, stride, pad));
      }
    }
  }
}

static void tensors_are_named_and_shaped_as_in_pytorch(void **state) {
  (void)state;
  Net net = {0};
  assert_ok(parse(&net, "conv(7,3x2) relu avgpool(2) flatten dense", image, LOSS_MSE));
  assert_memory_equal(mn_net_tensor(&net, "0.weight")->shape.shape, ((size_t[]){7, 3, 3, 2}),
                      4 * sizeof(size_t));
  assert_int_equal(mn_net_tensor(&net, "0.bias")->shape.count, 7);
  assert_int_equal(mn_net_tensor(&net, "4.weight")->shape.shape[1], 7 * 5 * 4);
  assert_int_equal(net.layers[3].about.rank, 1);
  mn_net_release(&net);
}

static void a_refusal_names_the_layer(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"rleu", "did you mean \"relu\""},
      {"128", "write dense(128)"},
      {"dense(8 relu", "never closed"},
      {"dense(0)", "from 1 to"},
      {"dense(1 0)", "\"1 0\""},
      {"dense(8,8)", "too many"},
      {"dense relu", "needs a number"},
      {"dense(2000000000)", "limit of 2147483647 parameters"},
      {"relu(3)", "no argument"},
      {"softmax", "only be the last"},
      {"conv(8)", "too few"},
      {"conv(8,0)", "the size is"},
      {"conv(8,3x3x3)", "the size is"},
      {"conv(8,3,2)", "cannot take \"2\""},
      {"conv(8,3,stride=0)", "the stride is"},
      {"conv(8,3,pad=-1)", "the padding"},
      {"conv(8,3,pad=1,pad=1)", "cannot take"},
      {"conv(8,3,stride=2,pad=same)", "stride of 1"},
      {"conv(8,3,1,1,1)", "too much"},
      {"conv(8,10)", "only 12x9"},
      {"conv(8,1,pad=100000)", "past the limit"},
      {"conv(2,3,pad=100000,stride=50000)", "pads its image"},
      {"maxpool(2,pad=1)", "cannot take"},
      {"avgpool", "too few"},
      {"dropout(1)", "below 1"},
      {"dropout(nan)", "below 1"},
      {"leaky_relu(-1)", "a slope"},
      {"sin(0)", "a frequency"},
      {"sin(1e-60)", "a frequency"},
      {"sin(10001)", "a frequency"},
      {"sin(nan)", "a frequency"},
      {"sin(1,2)", "too many"},
      {"layernorm(3)", "no argument"},
      {"residual", "write residual(LAYERS)"},
      {"residual( )", "no layers"},
      {"residual(relu", "never closed"},
      {"residual(residual(relu)", "never closed"},
      {")", "closes nothing"},
      {",(relu)", "follows no layer"},
      {"residual(conv(4,1))", "input of 3x12x9 to its layers' result of 4x12x9"},
      {"residual(conv(3,3))", "end them with conv(3,3,pad=same)"},
      {"residual(flatten)", "result of 324"},
  };
  Net net = {0};
  char text[96];
  for (size_t i = 0; i < COUNT(cases); i++) {
    snprintf(text, sizeof text, "tanh %s dense(2)", cases[i][0]);
    assert_fails(parse(&net, text, image, LOSS_MSE), MINNOW_BAD_USAGE, cases[i][1]);
    assert_memory_equal(minnow_error(), "layer 1: ", strlen("layer 1: "));
  }
  assert_fails(parse(&net, "flatten maxpool(2) dense", image, LOSS_MSE), MINNOW_BAD_USAGE,
               "layer 1: maxpool(2) needs an image");
  assert_fails(parse(&net, "conv(2,1)", flat, LOSS_MSE), MINNOW_BAD_USAGE, "--shape");
  assert_fails(parse(&net, "dense softmax", flat, LOSS_BINARY_CROSS_ENTROPY), MINNOW_BAD_USAGE,
               "layer 1: binary cross-entropy");
  mn_net_release(&net);
}

static void a_block_takes_one_number_and_numbers_its_body(void **state) {
  (void)state;
  static const char *const names[] = {"0.weight",
                                      "0.bias",
                                      "2.weight",
                                      "2.bias",
                                      "3.body.0.weight",
                                      "3.body.0.bias",
                                      "3.body.2.body.1.weight",
                                      "3.body.2.body.1.bias",
                                      "3.body.3.weight",
                                      "3.body.3.bias",
                                      "4.weight",
                                      "4.bias"};
  static const char block[] = "residual(dense(7) relu residual(tanh layernorm) dense(6))";
  char text[128];
  Net net = {0};
  snprintf(text, sizeof text, "dense(6) relu layernorm %s dense", block);
  assert_ok(parse(&net, text, flat, LOSS_MSE));
  assert_int_equal(net.tensor_count, COUNT(names));
  for (size_t i = 0; i < COUNT(names); i++)
    assert_string_equal(net.tensors[i].name, names[i]);
  const minnow_layer *about = &mn_net_numbered(&net, 3)->about;
  assert_string_equal(about->text, block);
  assert_int_equal(about->parameters, 7 * (6 + 1) + 2 * 7 + 6 * (7 + 1));
  assert_true(about->inputs == 6 && about->outputs == 6);
  assert_string_equal(mn_net_numbered(&net, 4)->about.text, "dense(5)");
  assert_null(mn_net_numbered(&net, 5));
  mn_net_release(&net);
}

static void a_norm_has_a_scale_and_a_shift_for_each_channel(void **state) {
  (void)state;
  for (int bias = 0; bias < 2; bias++) {
    Net net = {0};
    NetSpec spec = {.input = image, .outputs = 5, .loss = LOSS_MSE, .bias = bias};
    assert_ok(mn_net_parse(&net, "layernorm flatten layernorm dense", spec));
    assert_int_equal(net.layers[0].about.parameters, 3 * (1 + bias));
    assert_int_equal(net.layers[2].about.parameters, 3 * 12 * 9 * (1 + bias));
    assert_int_equal(!!mn_net_tensor(&net, "0.bias"), bias);
    mn_net_release(&net);
  }
}

static void a_refusal_inside_a_block_gives_the_whole_number(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"dense(4) residual(relu rleu)", "layer 1.body.1: \"rleu\" is not a layer"},
      {"dense(4) residual(residual(dense(3)) dense(4))", "layer 1.body.0: residual adds its input"},
      {"dense(4) residual(relu residual(tanh", "layer 1.body.1: the \"(\" after"},
      {"dense(4) residual(relu))", "layer 2: a \")\" closes nothing"},
      {"dense(4) residual(softmax)", "layer 1.body.0: softmax can only be the last"},
      {"residual(dense) dense", "layer 0.body.0: dense needs a number"},
      {"residual(dense(1) layernorm dense(40))", "layer 0.body.1: layernorm has only one number"},
      {"residual(layernorm)", "nothing to learn"},
  };
  Net net = {0};
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(parse(&net, cases[i][0], flat, LOSS_MSE), MINNOW_BAD_USAGE, cases[i][1]);
  mn_net_release(&net);
}

/* Parses `before` so many times, a dense layer, and then `after` as many times. */
static Status parse_repeated(Net *net, const char *before, const char *after, size_t times) {
  char *text = calloc(times * (strlen(before) + strlen(after)) + sizeof "dense(40) ", 1),
       *end = text;
  for (size_t i = 0; i < 2 * times + 1; i++)
    end = stpcpy(end, i < times ? before : i > times ? after : "dense(40) ");
  Status status = parse(net, text, flat, LOSS_MSE);
  free(text);
  return status;
}

static void blocks_nest_eight_deep_and_count_twice_like_norms(void **state) {
  (void)state;
  Net net = {0};
  assert_ok(parse_repeated(&net, "residual(", ")", 8));
  assert_string_equal(net.tensors->name,
                      "0.body.0.body.0.body.0.body.0.body.0.body.0.body.0.body.0.weight");
  assert_fails(parse_repeated(&net, "residual(", ")", 9), MINNOW_BAD_USAGE, "limit of 8 deep");
  static const struct {
    const char *text;
    size_t most; /* beside the dense layer */
  } cases[] = {{"relu ", 1023}, {"layernorm ", 511}, {"residual(elu)", 341}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_ok(parse_repeated(&net, "", cases[i].text, cases[i].most));
    assert_fails(parse_repeated(&net, "", cases[i].text, cases[i].most + 1), MINNOW_BAD_USAGE,
                 "limit of 1024 layers");
  }
  mn_net_release(&net);
}

static void any_frequency_reads_back_to_the_bit(void **state) {
  (void)state;
  Net net = {0}, again = {0};
  char text[64];
  for (int step = 0; step <= 480; step++) {
    float frequency = (float)pow(10, 4 - step / 10.0); /* down among the subnormal numbers */
    snprintf(text, sizeof text, "sin(%.9g) dense", (double)frequency);
    assert_ok(parse(&net, text, flat, LOSS_MSE));
    assert_ok(parse(&again, net.text, flat, LOSS_MSE));
    assert_true(again.layers->epilogue.slope == frequency);
  }
  mn_net_release(&net);
  mn_net_release(&again);
}

static void a_net_needs_weights_and_has_a_limit(void **state) {
  (void)state;
  static char deep[5 * 1025 + 1];
  for (size_t i = 0; i < 1025; i++)
    memcpy(deep + 5 * i, "relu ", sizeof "relu ");
  Net net = {0};
  assert_fails(parse(&net, deep, flat, LOSS_MSE), MINNOW_BAD_USAGE, "limit of 1024 layers");
  assert_fails(parse(&net, "relu", flat, LOSS_MSE), MINNOW_BAD_USAGE, "nothing to learn");
  assert_fails(parse(&net, " ", flat, LOSS_MSE), MINNOW_BAD_USAGE, "nothing to learn");
  mn_net_release(&net);
}

static void only_narrow_rectifiers_change_the_starting_weights(void **state) {
  (void)state;
  static const struct {
    const char *text;
    size_t layer;
    double variance; /* times the fan-in */
    int loss;
    bool centred;
  } cases[] = {{"dense(128) relu dense(20)", 0, 2, LOSS_MSE, false},
               {"dense(128) relu dense(20)", 2, 1, LOSS_MSE, false},
               {"dense(128) relu dense(200)", 2, 0.01, LOSS_MSE, false},
               {"dense(128) gelu dense(200) sigmoid", 2, 0.01, LOSS_BINARY_CROSS_ENTROPY, false},
               {"dense(128) relu dense(200)", 2, 1, LOSS_CROSS_ENTROPY, false},
               {"dense(128) tanh dense(200)", 2, 1, LOSS_MSE, false},
               {"dense(16) relu dense(512) relu dense(1)", 4, 0.01, LOSS_MSE, false},
               {"dense(16) relu dense(512) relu dense(1)", 4, 1, LOSS_BINARY_CROSS_ENTROPY, false},
               {"dense(512) relu dense(1) relu", 2, 0.01, LOSS_MSE, true},
               {"dense(512) relu dense(2) relu dense", 2, 2, LOSS_CROSS_ENTROPY, true},
               {"conv(64,3) relu maxpool(2) conv(2,3) relu dense", 3, 2, LOSS_CROSS_ENTROPY, true},
               {"dense(512) tanh dense(2) relu dense", 2, 2, LOSS_CROSS_ENTROPY, false},
               {"dense(512) relu dense(9) relu dense", 2, 2, LOSS_CROSS_ENTROPY, false}};
  Net net = {0};
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_ok(parse(&net, cases[i].text, image, cases[i].loss));
    float *parameters = calloc(net.parameter_count, sizeof *parameters);
    mn_net_randomize(&net, i, parameters);
    const Layer *layer = &net.layers[cases[i].layer];
    size_t fan_in = mn_layer_fan_in(layer), units = layer->out.channels;
    double squares = 0, first_sum = 0;
    for (size_t place = 0; place < units * fan_in; place++) {
      double weight = parameters[layer->weights + place];
      squares += weight * weight;
      first_sum += place < fan_in ? weight : 0;
    }
    assert_within(squares / (double)units / cases[i].variance, 1, 0.15);
    assert_int_equal(fabs(first_sum) < 1e-5, cases[i].centred);
    free(parameters);
  }
  mn_net_release(&net);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_standard_spelling_reads_back_the_same),
      cmocka_unit_test(shapes_follow_pytorch),
      cmocka_unit_test(tensors_are_named_and_shaped_as_in_pytorch),
      cmocka_unit_test(a_refusal_names_the_layer),
      cmocka_unit_test(a_block_takes_one_number_and_numbers_its_body),
      cmocka_unit_test(a_norm_has_a_scale_and_a_shift_for_each_channel),
      cmocka_unit_test(a_refusal_inside_a_block_gives_the_whole_number),
      cmocka_unit_test(blocks_nest_eight_deep_and_count_twice_like_norms),
      cmocka_unit_test(any_frequency_reads_back_to_the_bit),
      cmocka_unit_test(a_net_needs_weights_and_has_a_limit),
      cmocka_unit_test(only_narrow_rectifiers_change_the_starting_weights),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
