/* Checks the plain loops, in double precision, against finite differences of the loss. The loss is
 * worked out here from the probabilities, so the loops' own scoring is checked too. */
#define REAL_IS_DOUBLE
#include "backend/plain/loops.h"

#include "support/trial.h"

#include <stdio.h>

enum { MOST_VALUES = 12, MOST_NUMBERS = 512 };

static double values[MOST_VALUES][MOST_NUMBERS], deltas[MOST_VALUES][MOST_NUMBERS];
static double parameters[MOST_NUMBERS], outputs[MOST_NUMBERS];
static int labels[MOST_NUMBERS];
static Verdict verdicts[MOST_NUMBERS];

static double mean_loss(const Walk *walk, const Pass *pass) {
  run_ops(&walk->predict, pass);
  double total = 0;
  for (size_t row = 0; row < pass->batch.rows; row++)
    total -= log(outputs[row * walk->outputs + (size_t)labels[row]]);
  return total / (double)pass->batch.rows;
}

static void check_net(const Trial *trial) {
  const Walk *walk = &trial->walk;
  double *value_rows[MOST_VALUES], *delta_rows[MOST_VALUES], slopes[MOST_NUMBERS];
  for (size_t i = 0; i < MOST_VALUES; i++)
    value_rows[i] = values[i], delta_rows[i] = deltas[i];
  assert_true(walk->values <= MOST_VALUES && walk->parameter_count <= MOST_NUMBERS);
  /* The short last batch. */
  Batch batch = mn_batch_of_step(&trial->job, trial->members, 0, 1);
  Pass pass = {batch, parameters, value_rows, delta_rows, labels, verdicts, outputs};
  assert_int_equal(batch.rows, trial->recipe.rows - trial->recipe.batch);

  const double nudge = 1e-6;
  size_t count = walk->parameter_count, moving = 0;
  for (size_t i = 0; i < count; i++)
    parameters[i] = trial->start[i];
  for (size_t i = 0; i < count; i++) {
    parameters[i] = trial->start[i] + nudge;
    slopes[i] = mean_loss(walk, &pass);
    parameters[i] = trial->start[i] - nudge;
    slopes[i] = (slopes[i] - mean_loss(walk, &pass)) / (2 * nudge);
    parameters[i] = trial->start[i];
    moving += fabs(slopes[i]) > 1e-4;
  }
  assert_true(moving > count / 8);

  Tally tally = {0};
  run_ops(&walk->score, &pass);
  mn_tally(&tally, verdicts, batch.rows, NULL);
  assert_true(fabs(tally.loss / (double)batch.rows - mean_loss(walk, &pass)) < 1e-6);

  run_ops(&walk->step, &pass);
  for (size_t i = 0; i < count; i++) {
    double gradient = (trial->start[i] - parameters[i]) / trial->members->rate;
    if (!(fabs(gradient - slopes[i]) < 1e-8))
      fail_msg("\"%s\", parameter %zu: the gradient is %.12g, and the slope %.12g",
               trial->recipe.layers, i, gradient, slopes[i]);
  }
}

static void gradients_are_the_slopes_of_the_loss(void **state) {
  (void)state;
  static const char *const nets[] = {
      "dense(3)",
      "dense(9) relu dense(4)",
      "dense(7) relu dense(8) relu dense(6) dense(3) softmax",
      "relu flatten dense(8) relu relu identity dense(5) relu",
  };
  for (size_t i = 0; i < 4 * COUNT(nets); i++) {
    Recipe recipe = {.features = 11, .rows = 19, .batch = 10, .seed = i, .shuffle = true};
    recipe.no_bias = i % 4 == 1;
    recipe.floats = recipe.standardised = i % 4 >= 2;
    snprintf(recipe.layers, sizeof recipe.layers, "%s", nets[i / 4]);
    Trial trial;
    trial_make(&trial, recipe);
    check_net(&trial);
    trial_release(&trial);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(gradients_are_the_slopes_of_the_loss)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
