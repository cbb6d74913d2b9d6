/* How the cpu backend splits a batch and sizes its team. It runs no kernel, so any processor can
 * try every instruction set. */
#include "backend/cpu/isa.h"
#include "backend/cpu/layout.h"
#include "support/trial.h"

enum { MOST_THREADS = 20 };

typedef struct {
  size_t splits, threads;
} SplitPlan;

static SplitPlan split_softmax(const Isa *isa, size_t batch, int threads) {
  Trial trial;
  trial_make(&trial, (Recipe){"dense(10)", .features = 784, .rows = 1, .batch = 1});
  trial.job.batch = batch;
  trial.job.threads = threads;
  trial.job.every_thread = false;
  CpuLayout layout = {0};
  mn_cpu_lay_out(&layout, &trial.job, isa->kernels, false, NULL);
  trial_release(&trial);
  return (SplitPlan){layout.space.batch_splits, layout.step_threads};
}

/* The split-K splits must not depend on the threads, or the bits would. */
static void splits_follow_the_shape_alone(void **state) {
  (void)state;
  for (const Isa *isa = mn_isas; isa->name; isa++)
    for (size_t batch = 25; batch <= 800; batch *= 2)
      for (int threads = 2; threads <= MOST_THREADS; threads++) {
        SplitPlan plan = split_softmax(isa, batch, threads);
        assert_int_equal(plan.splits, split_softmax(isa, batch, 1).splits);
        assert_in_range(plan.threads, 1, threads);
      }
}

static void only_a_middling_batch_rounds_its_team(void **state) {
  (void)state;
  for (const Isa *isa = mn_isas; isa->name; isa++)
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
      assert_int_equal(split_softmax(isa, 2000, threads).threads, threads);
      if (isa->kernels->lanes < LINE)
        continue;
      SplitPlan plan = split_softmax(isa, 100, threads);
      assert_int_equal(plan.splits, 8);
      assert_int_equal(plan.threads, threads >= 8 ? 8 : threads >= 4 ? 4 : threads >= 2 ? 2 : 1);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(splits_follow_the_shape_alone),
                                     cmocka_unit_test(only_a_middling_batch_rounds_its_team)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
