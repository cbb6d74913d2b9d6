/* What compiled programs rely on. A release may add to these figures, and never change one. */
#include "support/files.h"

#define AT(type, field, offset) (offsetof(minnow_##type, field) == (offset))

static void enums_keep_their_values(void **state) {
  (void)state;
  assert_true(MINNOW_OK == 0 && MINNOW_STOPPED == 1 && MINNOW_BAD_USAGE == 2 &&
              MINNOW_BAD_DATA == 3 && MINNOW_NO_DEVICE == 4 && MINNOW_DIVERGED == 5 &&
              MINNOW_NO_MEMORY == 6 && MINNOW_WRITE_FAILED == 7 && MINNOW_DEVICE_FAILED == 8);
  assert_true(MINNOW_GROUP_DATA == 1 && MINNOW_GROUP_TEST == 2 && MINNOW_GROUP_NET == 4 &&
              MINNOW_GROUP_TRAINING == 8 && MINNOW_GROUP_DEVICE == 16 &&
              MINNOW_GROUP_CHECKPOINT == 32 && MINNOW_GROUP_SWEEP == 64 &&
              MINNOW_GROUP_BENCH == 128);
  assert_true(MINNOW_EVENT_NOTE == 0 && MINNOW_EVENT_START == 1 && MINNOW_EVENT_PROGRESS == 2 &&
              MINNOW_EVENT_EPOCH == 3 && MINNOW_EVENT_PAST_EPOCH == 4 && MINNOW_EVENT_BEST == 5 &&
              MINNOW_EVENT_MEMBER == 6 && MINNOW_EVENT_FINDING == 7 && MINNOW_EVENT_PASSED == 8 &&
              MINNOW_EVENT_UNDECIDED == 9 && MINNOW_EVENT_GRADIENT == 10 &&
              MINNOW_EVENT_TIMING == 11);
  assert_true(MINNOW_FLOAT32 == 0 && MINNOW_UINT8 == 1 && MINNOW_FLOAT64 == 2);
  assert_true(MINNOW_FOR_TRAINING == 0 && MINNOW_FOR_EVALUATION == 1 && MINNOW_FOR_PREDICTION == 2);
  assert_true(MINNOW_OUTPUT_OTHER == 0 && MINNOW_OUTPUT_MODEL == 1 &&
              MINNOW_OUTPUT_CHECKPOINT == 2 && MINNOW_OUTPUT_EXPORT == 3);
}

static void fields_keep_their_places(void **state) {
  (void)state;
  if (sizeof(void *) != 8)
    skip();
  assert_true(AT(option, name, 0) && AT(option, argument, 8) && AT(option, initial, 16) &&
              AT(option, help, 24) && AT(option, group, 32));
  assert_true(AT(score, rows, 0) && AT(score, loss, 8) && AT(score, error, 16) &&
              AT(score, rmse, 24));
  assert_true(AT(event, kind, 0) && AT(event, message, 8) && AT(event, topic, 16) &&
              AT(event, count, 24) && AT(event, device, 32) && AT(event, device_id, 40) &&
              AT(event, device_name, 48) && AT(event, on_host, 56) && AT(event, plan, 64) &&
              AT(event, held_out, 72) && AT(event, patience, 80) && AT(event, epoch, 88) &&
              AT(event, fraction, 96) && AT(event, seconds, 104) && AT(event, train, 112) &&
              AT(event, validation, 120) && AT(event, test, 128) && AT(event, member, 136) &&
              AT(event, finding, 144) && AT(event, tensor, 152) && AT(event, gap, 160) &&
              AT(event, timing, 168) && AT(event, trained_on, 176) && AT(event, precision, 184));
  assert_true(AT(layer, text, 0) && AT(layer, inputs, 8) && AT(layer, outputs, 16) &&
              AT(layer, parameters, 24) && AT(layer, rank, 32) && AT(layer, shape, 40));
  assert_true(AT(tensor, name, 0) && AT(tensor, rank, 8) && AT(tensor, shape, 16) &&
              AT(tensor, count, 48));
  assert_true(AT(column, name, 0) && AT(column, position, 8) && AT(column, categorical, 16));
  assert_true(AT(fit, rmse, 0) && AT(fit, r2, 8) && AT(fit, mae, 16) && AT(fit, max_error, 24) &&
              AT(fit, auc, 32) && AT(fit, average_precision, 40));
  assert_true(AT(figures, baseline_loss, 0) && AT(figures, auc, 8) &&
              AT(figures, average_precision, 16) && AT(figures, mae, 24) &&
              AT(figures, max_error, 32));
  assert_true(AT(pair, prediction, 0) && AT(pair, truth, 8) && sizeof(minnow_pair) == 16);
  assert_true(AT(class_score, rows, 0) && AT(class_score, predicted, 8) &&
              AT(class_score, precision, 16) && AT(class_score, recall, 24) &&
              AT(class_score, f1, 32) && AT(class_score, auc, 40) &&
              AT(class_score, average_precision, 48));
  assert_true(AT(member, id, 0) && AT(member, candidate, 8) && AT(member, fold, 16) &&
              AT(member, seed, 24) && AT(member, values, 32) && AT(member, diverged, 40) &&
              AT(member, resumed, 41) && AT(member, epochs, 48) && AT(member, kept_epoch, 56) &&
              AT(member, train, 64) && AT(member, validation, 72) && AT(member, test, 80) &&
              AT(member, measure, 88));
  assert_true(AT(candidate, id, 0) && AT(candidate, configuration, 8) && AT(candidate, seed, 16) &&
              AT(candidate, values, 24) && AT(candidate, members, 32) &&
              AT(candidate, diverged, 40) && AT(candidate, mean, 48) && AT(candidate, spread, 56) &&
              AT(candidate, train, 64) && AT(candidate, validation, 72) && AT(candidate, test, 80));
  assert_true(AT(sweep_info, configurations, 0) && AT(sweep_info, seeds, 8) &&
              AT(sweep_info, folds, 16) && AT(sweep_info, members, 24) &&
              AT(sweep_info, shapes, 32) && AT(sweep_info, measure, 40) &&
              AT(sweep_info, first_model, 48) && AT(sweep_info, finished, 56) &&
              AT(sweep_info, diverged, 64) && AT(sweep_info, train_seconds, 72));
  assert_true(AT(device, id, 0) && AT(device, usable, 8) && AT(device, name, 16) &&
              AT(device, detail, 24) && AT(device, memory, 32) && AT(device, on_host, 40));
  assert_true(AT(timing, mode, 0) && AT(timing, layers, 8) && AT(timing, loss, 16) &&
              AT(timing, optimizer, 24) && AT(timing, configuration, 32) && AT(timing, names, 40) &&
              AT(timing, values, 48) && AT(timing, features, 56) && AT(timing, parameters, 64) &&
              AT(timing, batch, 72) && AT(timing, steps, 80) && AT(timing, runs, 88) &&
              AT(timing, seconds, 96) && AT(timing, fastest_seconds, 104) &&
              AT(timing, slowest_seconds, 112) && AT(timing, round_trip_seconds, 120) &&
              AT(timing, setup_seconds, 128) && AT(timing, estimated_seconds, 136) &&
              AT(timing, flop_count, 144));
  assert_true(AT(cost, phase, 0) && AT(cost, operation, 8) && AT(cost, seconds, 16) &&
              AT(cost, share, 24) && AT(cost, flop_count, 32));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(enums_keep_their_values),
      cmocka_unit_test(fields_keep_their_places),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
