/* Makes a sweep's plan from a list of options, and keeps what it tells. */
#ifndef MN_TESTS_SWEEP_PLANS_H
#define MN_TESTS_SWEEP_PLANS_H

#include "math/random.h"
#include "support/files.h"
#include "sweep/plan.h"

enum { ROWS = 61, FEATURES = 16 };

/* Since the last plan was made, a line each. */
static char notes[8192], plans[256];

static inline int hear(const minnow_event *event, void *context) {
  (void)context;
  if (event->kind == MINNOW_EVENT_NOTE)
    snprintf(notes + strlen(notes), sizeof notes - strlen(notes), "%s\n", event->message);
  if (event->kind == MINNOW_EVENT_START)
    snprintf(plans, sizeof plans, "%s", event->plan);
  return 0;
}

static inline int times_noted(const char *words) {
  int times = 0;
  for (const char *at = notes; (at = strstr(at, words)); at++)
    times++;
  return times;
}

static inline minnow_options *options_of(const char *const *settings, const char *const *more) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  set_all(options, SETTINGS("device", "cpu", "threads", "1"));
  set_all(options, settings);
  set_all(options, more);
  return options;
}

/* Frees *plan and makes it anew. `more` may be NULL. */
static inline Status remake(SweepPlan **plan, const minnow_data *data, const char *const *settings,
                            const char *const *more) {
  minnow_options *options = options_of(settings, more);
  minnow_options_observe(options, hear, NULL);
  *notes = '\0';
  mn_plan_free(*plan);
  Status status = mn_plan_make(options, data, minnow_data_test(data), plan);
  minnow_options_free(options);
  return status;
}

/* A score that does not apply is NaN, and matches only another such. */
static inline void assert_same_score(double found, double wanted, double tolerance) {
  if (!isnan(found) || !isnan(wanted))
    assert_within(found, wanted, tolerance * (1 + fmin(fabs(found), fabs(wanted))));
}

/* The first `rows` of some with sorted classes of 40, 19 and 2, or with a noisy target. */
static inline minnow_data *make_arrays(size_t rows, bool classes) {
  static float inputs[ROWS][FEATURES];
  float targets[ROWS];
  int32_t labels[ROWS];
  for (Key row = 0; row < ROWS; row++) {
    labels[row] = rows < ROWS ? (int32_t)row % 2 : (row >= 40) + (row >= 59);
    for (Key i = 0; i < FEATURES; i++)
      inputs[row][i] = random_fraction(row, i) + (i ? 0 : 0.5F * (float)labels[row]);
    targets[row] = (inputs[row][1] + random_fraction(row, FEATURES)) / 2;
  }
  minnow_data *data;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, rows, FEATURES, &data));
  assert_ok(classes ? minnow_data_set_labels(data, labels)
                    : minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
  return data;
}

#endif
