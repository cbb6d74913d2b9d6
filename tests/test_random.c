/* The counter-based generator: its published values, and that shuffles are fair permutations. */
#include "support/trial.h"

#include <math.h>

static void it_is_splitmix64(void **state) {
  (void)state;
  assert_true(random_bits(0, 0) == 0xe220a8397b1dcdafUL);
  assert_true(random_bits(0, 1) == 0x6e789e6aa1b965f4UL);
}

static void a_shuffle_takes_every_row_once(void **state) {
  (void)state;
  static const unsigned counts[] = {1, 2, 3, 15, 16, 17, 100, 4096, 4097, 60000};
  for (size_t i = 0; i < COUNT(counts); i++) {
    bool *taken = calloc(counts[i], sizeof *taken);
    for (unsigned position = 0; position < counts[i]; position++) {
      unsigned row = shuffled(shuffle_key(7, i), counts[i], position);
      assert_true(row < counts[i] && !taken[row]);
      taken[row] = true;
    }
    free(taken);
  }
  assert_true(shuffled(1, INT32_MAX, INT32_MAX - 1) < INT32_MAX);
}

/* Chi-squared over where two neighbours go together, within five deviations of its mean. */
static void neighbours_part_at_random(void **state) {
  (void)state;
  enum { BINS = 10, EPOCHS = 45000 };
  for (unsigned count = BINS; count <= 100000; count *= 100) {
    double seen[BINS][BINS] = {{0}}, each = count / (double)BINS, chi = 0;
    for (Key epoch = 0; epoch < EPOCHS; epoch++) {
      Key key = shuffle_key(0, epoch);
      seen[shuffled(key, count, 0) / (count / BINS)][shuffled(key, count, 1) / (count / BINS)]++;
    }
    for (int a = 0; a < BINS; a++)
      for (int b = 0; b < BINS; b++) {
        double expected = EPOCHS * each * (each - (a == b)) / (count * (count - 1.0));
        chi += expected ? pow(seen[a][b] - expected, 2) / expected : 0;
      }
    if (chi > 99 + 5 * sqrt(2 * 99))
      fail_msg("chi-squared is %.1f for %u rows", chi, count);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_is_splitmix64),
      cmocka_unit_test(a_shuffle_takes_every_row_once),
      cmocka_unit_test(neighbours_part_at_random),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
