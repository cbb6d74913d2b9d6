/* The predictor's outputs and derivatives through encodings, sorted quantiles, logarithms and
 * rates. */
#include "support/sweep_plans.h"

#include <math.h>

enum { POINTS = 4 };
static const float inputs[POINTS] = {-1, 2, 0.5F, -0.25F}, targets[POINTS] = {1, 2, 3, 4};

/* A net with two raw outputs, x and -2x, or with just the first. */
static minnow_model *make_model(const char *loss, const char *target_scale) {
  minnow_data *data;
  minnow_model *model;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, POINTS, 1, &data));
  assert_ok(minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
  minnow_options *options =
      options_of(SETTINGS("loss", loss, "target-scale", target_scale, "layers", "dense", "scale",
                          "none", "init", "zeros"),
                 NULL);
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(
      minnow_model_set_weights(model, "0.weight", (float[]){1, -2}, minnow_model_outputs(model)));
  minnow_options_free(options);
  minnow_data_free(data);
  return model;
}

static void assert_derives(const minnow_model *model, bool exponential) {
  size_t width = minnow_model_outputs(model);
  float outputs[2 * POINTS], slopes[2 * POINTS];
  minnow_predictor *predictor;
  assert_ok(minnow_predictor_create(model, &predictor));
  assert_ok(minnow_predictor_derive(predictor, inputs, POINTS, outputs, slopes));
  for (size_t at = 0; at < POINTS * width; at++) {
    float x = inputs[at / width], weight = width == 1 || (x > 0) == (at % 2 == 1) ? 1 : -2;
    float wanted = exponential ? expf(weight * x) : weight * x;
    assert_within(outputs[at], wanted, 1e-5);
    assert_within(slopes[at], exponential ? weight * wanted : weight, 1e-5);
  }
  minnow_predictor_free(predictor);
}

static void derivatives_follow_the_predictions(void **state) {
  (void)state;
  const char *const cases[][2] = {{"quantile(0.1,0.9)", "auto"},
                                  {"quantile(0.1,0.9)", "log"},
                                  {"mae", "log"},
                                  {"poisson", "auto"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    minnow_model *model = make_model(cases[i][0], cases[i][1]), *ensemble;
    assert_ok(minnow_model_combine((const minnow_model *[]){model, model}, 2, &ensemble));
    assert_derives(model, i > 0);
    assert_derives(ensemble, i > 0);
    minnow_model_free(ensemble);
    minnow_model_free(model);
  }
}

static void derivatives_go_through_bins_and_the_clip(void **state) {
  (void)state;
  minnow_data *data;
  minnow_model *model;
  minnow_predictor *predictor;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, POINTS, 1, &data));
  assert_ok(minnow_data_set_targets(data, inputs, MINNOW_FLOAT32, 1));
  minnow_options *options =
      options_of(SETTINGS("layers", "dense(5) tanh dense", "scale", "robust", "bins", "3"), NULL);
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(minnow_predictor_create(model, &predictor));
  for (int step = -3; step <= 6; step++) {
    const float x = 0.6F * (float)step + 0.03F, nudge = 0.01F;
    float outputs[3], slopes[3];
    assert_ok(
        minnow_predictor_derive(predictor, (float[]){x - nudge, x, x + nudge}, 3, outputs, slopes));
    assert_within(slopes[1], (outputs[2] - outputs[0]) / (2 * nudge), 1e-3);
    assert_true(fabsf(slopes[1]) > 1e-3F);
  }
  minnow_predictor_free(predictor);
  minnow_model_free(model);
  minnow_options_free(options);
  minnow_data_free(data);
}

static void an_ensemble_has_one_set_of_levels(void **state) {
  (void)state;
  minnow_model *one = make_model("quantile(0.1,0.9)", "auto"), *ensemble;
  minnow_model *other = make_model("quantile(0.2,0.9)", "auto");
  assert_int_equal(minnow_model_combine((const minnow_model *[]){one, other}, 2, &ensemble),
                   MINNOW_BAD_USAGE);
  assert_true(*minnow_model_quantile(other, 0) == 0.2 && !minnow_model_quantile(other, 2));
  minnow_model_free(one);
  minnow_model_free(other);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(derivatives_follow_the_predictions),
                                     cmocka_unit_test(derivatives_go_through_bins_and_the_clip),
                                     cmocka_unit_test(an_ensemble_has_one_set_of_levels)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
