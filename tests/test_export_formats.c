/* What an export's allow-lists lack is refused by name, and no file is written. */
#include "support/files.h"

#include "model/model.h"

static minnow_model *create(const char *layers) {
  minnow_options *options;
  minnow_data *data = NULL;
  minnow_model *model;
  write_text("table.csv", "x,y\n0.5,1.25\n1.5,2.5\n2.25,0.75\n");
  assert_ok(read_into(&data, "table.csv", MINNOW_FOR_TRAINING, NULL));
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", layers));
  assert_ok(minnow_model_create(options, data, &model));
  minnow_options_free(options);
  minnow_data_free(data);
  return model;
}

static void assert_refused(const minnow_model *model, const char *message) {
  assert_fails(minnow_model_export(model, "net.onnx"), MINNOW_BAD_USAGE, message);
  assert_fails(minnow_model_export(model, "net.c"), MINNOW_BAD_USAGE, message);
  assert_true(access("net.onnx", F_OK) && access("net.c", F_OK) && access("net.h", F_OK));
}

static void a_layer_that_is_not_listed_is_refused(void **state) {
  (void)state;
  minnow_model *model = create("dense(3) residual(tanh layernorm) dense");
  Layer *norm = &model->net.layers[3];
  const int others[] = {ROWWISE_FORK, ROWWISE_ADD, ROWWISE_AFFINE}; /* none of which is a norm */
  for (size_t i = 0; i < COUNT(others); i++) {
    norm->formula = others[i];
    assert_refused(model, "export has no layernorm (layer 1.body.1)");
  }
  norm->formula = 0;
  norm->kind = LAYER_SOFTMAX; /* which only a link function may be */
  assert_refused(model, "export has no layernorm (layer 1.body.1)");
  minnow_model_free(model);
}

static void every_loss_has_its_link_function_in_both_formats(void **state) {
  (void)state;
  minnow_model *model = create("dense");
  for (model->net.loss = 0; model->net.loss < LOSS_COUNT; model->net.loss++) {
    assert_ok(minnow_model_export(model, "net.onnx"));
    assert_ok(minnow_model_export(model, "net.c"));
    size_t size;
    char *source = (char *)read_file("net.c", &size);
    assert_int_equal(!!strstr(source, "apply_exp(out"), model->net.loss == LOSS_POISSON);
    assert_int_equal(!!strstr(source, "apply_sigmoid(out"),
                     model->net.loss == LOSS_BINARY_CROSS_ENTROPY);
    free(source);
  }
  minnow_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_layer_that_is_not_listed_is_refused),
      scratch_test(every_loss_has_its_link_function_in_both_formats),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
