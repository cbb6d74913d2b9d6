/* --profile: where the time went, as a table on stderr or as events. */
#include "job/job.h"

static void emit_cost(const minnow_cost *cost, void *context) {
  (void)context;
  emit(json_pack("{ss ss ss* so so so*}", "event", "profile", "phase", cost->phase, "operation",
                 cost->operation, "seconds", real_json(cost->seconds, TIME_DIGITS), "share",
                 real_json(cost->share, SCORE_DIGITS), "flop_count",
                 cost->flop_count ? json_integer((json_int_t)cost->flop_count) : NULL));
}

static void print_cost(const minnow_cost *cost, void *context) {
  (void)context;
  if (cost->operation)
    say(stderr, "    %-34s %9.4f %6.1f%%", cost->operation, cost->seconds, 100 * cost->share);
  else if (cost->flop_count)
    say(stderr, "  %-36s %9.4f %6.1f%% %9.2f", cost->phase, cost->seconds, 100 * cost->share,
        1e-9 * cost->flop_count / cost->seconds);
  else
    say(stderr, "  %-36s %9.4f %6.1f%%", cost->phase, cost->seconds, 100 * cost->share);
}

void report_profile(const Job *job) {
  if (!job->profile)
    return;
  if (!job->json)
    say(stderr, "%-38s %9s %7s %9s", "Profile:", "seconds", "share", "GFLOP/s");
  minnow_profile_report(job->profile, job->json ? emit_cost : print_cost, NULL);
}
