/* The cpu backend's own exp, sigmoid and tanh, against the C library's in double precision. */
#include "backend/cpu/vector.h"

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Over every 499th normal float up to `limit`, with both signs, in units of the last place. */
static double worst_error(real (*ours)(real), double (*exact)(double), float limit) {
  double worst = 0;
  for (Integers bits = lane_numbers() * 499 + (1 << 23); ((real)bits)[LANES - 1] < limit;
       bits += LANES * 499)
    for (int sign = -1; sign <= 1; sign += 2) {
      real x = (real)bits * (float)sign, found = ours(x);
      for (int lane = 0; lane < LANES; lane++) {
        double wanted = exact(x[lane]);
        assert_false(isnan(found[lane]));
        worst = fmax(worst, fabs(found[lane] - wanted) / ldexp(FLT_EPSILON, ilogb(wanted)));
      }
    }
  return worst;
}

static real exp_of(real x) {
  return real_exp(x);
}

static real tanh_of(real x) {
  return real_tanh(x);
}

static real sigmoid_of(real x) {
  return real_sigmoid(x);
}

static double exact_sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static void exp_is_accurate(void **state) {
  (void)state;
  assert_true(worst_error(exp_of, exp, 87) < 1.5);
  assert_true(exp_of(real_of(-INFINITY))[0] == 0);
  assert_true(exp_of(real_of(INFINITY))[0] == INFINITY);
  assert_true(isnan(exp_of(real_of(NAN))[0]));
}

static void tanh_is_accurate(void **state) {
  (void)state;
  assert_true(worst_error(tanh_of, tanh, 1e38F) < 3);
  assert_true(tanh_of(real_of(0))[0] == 0);
  assert_true(tanh_of(real_of(-INFINITY))[0] == -1);
  assert_true(isnan(tanh_of(real_of(NAN))[0]));
}

/* Far below zero, it is as far out as rounding x itself would put it. */
static void sigmoid_is_accurate(void **state) {
  (void)state;
  assert_true(worst_error(sigmoid_of, exact_sigmoid, 2) < 3);
  assert_true(worst_error(sigmoid_of, exact_sigmoid, 87) < 87);
  assert_true(sigmoid_of(real_of(0))[0] == 0.5F);
  assert_true(sigmoid_of(real_of(-INFINITY))[0] == 0);
  assert_true(sigmoid_of(real_of(INFINITY))[0] == 1);
  assert_true(isnan(sigmoid_of(real_of(NAN))[0]));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(exp_is_accurate),
                                     cmocka_unit_test(sigmoid_is_accurate),
                                     cmocka_unit_test(tanh_is_accurate)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
