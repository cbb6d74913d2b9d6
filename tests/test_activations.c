/* Holds each activation's formula to its line of tables.h, and its derivative to finite
 * differences. */
#define REAL_IS_DOUBLE
#include "math/scalar.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const float slope = 0.25F; /* its product with x is exact in a float too */

static void check(int activation, const char *name, float x, double least, double greatest,
                  double defined) {
  const double nudge = 1e-6;
  Activated activated = activate(activation, slope, x);
  double rise =
      activate(activation, slope, x + nudge).value - activate(activation, slope, x - nudge).value;
  if (!(fabs(activated.value - defined) <= 1e-6 * fmax(fabs(defined), 1)))
    fail_msg("%s(%g) is %.9g, but is defined as %.9g", name, x, activated.value, defined);
  if (activated.value < least || activated.value > greatest)
    fail_msg("%s(%g) is %.9g, which is out of its range", name, x, activated.value);
  if (!(fabs(activated.derivative - rise / (2 * nudge)) < 1e-5))
    fail_msg("%s(%g) has a derivative of %.9g and a slope of %.9g", name, x, activated.derivative,
             rise / (2 * nudge));
  assert_true(isnan(activate(activation, slope, NAN).value));
}

static void each_is_as_defined(void **state) {
  (void)state;
  for (int i = -500; i < 500; i++) {
    const float x = sinhf(((float)i + 0.5F) / 90); /* up to 128, and never on the kink at 0 */
#define X(id, name, variance, least, greatest, monotonic, definition)                              \
  check(ACTIVATION_##id, name, x, least, greatest, definition);
    ACTIVATIONS(X)
#undef X
  }
}

static void just_those_that_never_fall_are_monotonic(void **state) {
  (void)state;
  for (int activation = 0; activation < ACTIVATION_COUNT; activation++)
    for (int sign = -1; sign <= 1; sign += 2) {
      const float signed_slope = (float)sign * slope;
      int falls = 0;
      for (int i = -200; i < 200; i++)
        falls |= activate(activation, signed_slope, i / 10.0).derivative < 0;
      assert_int_equal(never_falls(activation, signed_slope), !falls);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_is_as_defined),
                                     cmocka_unit_test(just_those_that_never_fall_are_monotonic)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
