/* An ensemble on more images than it takes in one block. */
#include "support/files.h"

enum { ROWS = 300, SIDE = 256, PIXELS = SIDE * SIDE }; /* a block has 256 such rows */

static void every_block_gets_every_member(void **state) {
  (void)state;
  static uint8_t pixels[ROWS][PIXELS];
  static const char *const layers[] = {"conv(1,2,stride=64) tanh dense", "dense", "dense"};
  int32_t labels[ROWS];
  float outputs[ROWS][3], means[ROWS][3] = {{0}};
  for (int row = 0; row < ROWS; row++) {
    labels[row] = row % 3;
    memset(pixels[row], row % 251, (size_t)(row + 1) * 200);
  }
  minnow_data *data;
  minnow_options *options;
  minnow_model *nets[3], *ensemble;
  assert_ok(minnow_data_wrap(pixels, MINNOW_UINT8, ROWS, PIXELS, &data));
  assert_ok(minnow_data_set_labels(data, labels));
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "shape", "256x256"));
  for (int i = 0; i < 3; i++) {
    assert_ok(minnow_options_set(options, "layers", layers[i]));
    assert_ok(minnow_options_set(options, "seed", i == 2 ? "1" : "0"));
    assert_ok(minnow_model_create(options, data, &nets[i]));
    assert_ok(minnow_predict(nets[i], data, 0, ROWS, *outputs));
    for (int at = 0; at < ROWS * 3; at++)
      means[at / 3][at % 3] += outputs[at / 3][at % 3] / 3;
  }
  minnow_evaluation *evaluation;
  assert_ok(minnow_model_combine((const minnow_model **)nets, 3, &ensemble));
  assert_ok(minnow_predict(ensemble, data, 0, ROWS, *outputs));
  assert_ok(minnow_evaluate(ensemble, data, &evaluation));
  double wrong = 0;
  for (int row = 0; row < ROWS; row++) {
    for (int o = 0; o < 3; o++)
      assert_within(outputs[row][o], means[row][o], 1e-6);
    wrong += minnow_model_decide(ensemble, outputs[row]) != (size_t)labels[row];
  }
  assert_true(minnow_evaluation_score(evaluation)->error == wrong / ROWS);
  minnow_evaluation_free(evaluation);
  minnow_model_free(ensemble);
  for (int i = 0; i < 3; i++)
    minnow_model_free(nets[i]);
  minnow_options_free(options);
  minnow_data_free(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_block_gets_every_member)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
