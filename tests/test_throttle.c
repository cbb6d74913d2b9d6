/* The search for the fastest number of threads, against a made-up clock. */
#include "backend/cpu/throttle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { MOST = 8, CALL_STEPS = 600, CALLS = 200 };

/* Returns the time that the steps take, over that with the best number of threads throughout. */
static double waste(Throttle *throttle, const double microseconds[MOST + 1], size_t best) {
  double total = 0;
  for (int call = 0; call < CALLS; call++)
    for (size_t left = CALL_STEPS; left;) {
      ThreadTrial next = mn_throttle_next(throttle, left);
      assert_in_range(next.threads, 1, throttle->most);
      assert_in_range(next.steps, 1, left);
      double taken = microseconds[next.threads] * (double)next.steps;
      mn_throttle_note(throttle, next, taken * 1e-6);
      total += taken;
      left -= next.steps;
    }
  return total / (microseconds[best] * CALLS * CALL_STEPS);
}

static void it_follows_the_fastest_number_as_that_changes(void **state) {
  (void)state;
  const double near[] = {[1] = 400, [2] = 210, [4] = 110, [8] = 60};
  const double far[] = {[1] = 400, [2] = 250, [4] = 380, [8] = 500};
  const double crowded[] = {[1] = 400, [2] = 900, [4] = 2500, [8] = 6000};
  Throttle throttle = {.most = MOST};
  assert_true(waste(&throttle, near, 8) < 1.02);
  assert_true(waste(&throttle, far, 2) < 1.02);
  assert_true(waste(&throttle, crowded, 1) < 1.02);
  assert_true(waste(&throttle, near, 8) < 1.15); /* it was in no hurry to try again */
}

static void it_looks_past_a_slower_number(void **state) {
  (void)state;
  const double uneven[MOST + 1] = {[1] = 50, [2] = 30, [3] = 70, [6] = 60};
  assert_true(waste(&(Throttle){.most = 6}, uneven, 2) < 1.03);
}

static void long_steps_keep_every_thread(void **state) {
  (void)state;
  const double slow[MOST + 1] = {[1] = 30000, [2] = 15000, [3] = 10000};
  assert_true(waste(&(Throttle){.most = 3}, slow, 3) == 1);
}

static void one_thread_takes_a_call_whole(void **state) {
  (void)state;
  assert_int_equal(mn_throttle_next(&(Throttle){.most = 1}, CALL_STEPS).steps, CALL_STEPS);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_follows_the_fastest_number_as_that_changes),
      cmocka_unit_test(it_looks_past_a_slower_number),
      cmocka_unit_test(long_steps_keep_every_thread),
      cmocka_unit_test(one_thread_takes_a_call_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
