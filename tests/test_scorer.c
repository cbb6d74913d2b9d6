/* The host's scorer: each loss from predictions, and one net's score against its backend's. */
#include "predict/predict.h"
#include "support/sweep_plans.h"

#include <math.h>

#define TOLERANCE 1e-5

static void each_loss_follows_its_formula(void **state) {
  (void)state;
  assert_same_score(mn_prediction_loss(LOSS_CROSS_ENTROPY, 0.25, 0, 1, 0), log(4), TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_BINARY_CROSS_ENTROPY, 1, 1e-20, 0, 0), 20 * log(10),
                    TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_MSE, 1, 0, 4, 0), 9, TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_MAE, 1, 0, 4, 0), 3, TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_HUBER, 1, 0, 4, 2), 4, TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_POISSON, 2, 0, 3, 0), 2 - 3 * log(2), TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_QUANTILE, 1, 0, 4, 0.9), 2.7, TOLERANCE);
  assert_same_score(mn_prediction_loss(LOSS_COUNT, 1, 0, 4, 0), NAN, TOLERANCE);
}

static void one_net_scores_as_on_its_device(void **state) {
  (void)state;
  const char *const losses[] = {"mse", "cross-entropy", "binary-cross-entropy"};
  for (size_t i = 0; i < COUNT(losses); i++) {
    minnow_data *data = make_arrays(ROWS, i > 0);
    minnow_options *options = options_of(SETTINGS("loss", losses[i], "epochs", "2"), NULL);
    minnow_model *model;
    minnow_evaluation *evaluation;
    assert_ok(minnow_model_create(options, data, &model));
    assert_ok(minnow_train(model, data, NULL));
    assert_ok(minnow_evaluate(model, data, &evaluation));
    Targets targets = {0};
    assert_ok(mn_targets_take(&targets, model, data, NULL));
    Scorer scorer = {.model = model,
                     .targets = &targets,
                     .rounded = (float[3]){0},
                     .answers = (int32_t[ROWS]){0},
                     .errors = &(ErrorSums){0}};
    assert_ok(mn_average(model, data, ROWS, NULL, mn_scorer_add, &scorer));
    minnow_score score = mn_scorer_result(&scorer), wanted = *minnow_evaluation_score(evaluation);
    assert_int_equal(score.rows, ROWS);
    assert_same_score(score.loss, wanted.loss, TOLERANCE);
    assert_same_score(score.error, wanted.error, TOLERANCE);
    assert_same_score(score.rmse, wanted.rmse, TOLERANCE);
    mn_targets_release(&targets);
    minnow_evaluation_free(evaluation);
    minnow_model_free(model);
    minnow_options_free(options);
    minnow_data_free(data);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_loss_follows_its_formula),
                                     cmocka_unit_test(one_net_scores_as_on_its_device)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
