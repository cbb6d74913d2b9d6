/* Periods at the settled number of threads alternate with short trials. Those go round all the
 * other halvings, since a net may divide well among two threads and six, but not three. */
#include "backend/cpu/throttle.h"

#include <math.h>

#define TRIAL_SECONDS 2e-3
#define LEAST_SECONDS 16e-3 /* between trials */
#define MOST_SECONDS 1.0
#define SCRAP_SECONDS 5e-4   /* what is left of a period is then not worth a call */
#define LONGEST_STEP 2e-3    /* beside a longer step, the threads' traffic is little */
#define TRIALS_FRACTION 0.01 /* of the time, that lost trials may waste */
#define CLEAR_SPEEDUP 0.85   /* which fewer threads must show, lest one hitch decide */
#define SLOWED 1.5           /* a period ends when its steps take this many times as long */
enum { WARMING_STEPS = 3 };

static size_t threads_at(const Throttle *throttle, int halvings) {
  return divide_up(throttle->most, (size_t)1 << halvings);
}

ThreadTrial mn_throttle_next(const Throttle *throttle, size_t left) {
  const double seconds = throttle->length - throttle->seconds;
  const double steps = throttle->warm ? ceil(seconds / throttle->step_seconds) : WARMING_STEPS;
  return (ThreadTrial){threads_at(throttle, throttle->trying ? throttle->tried : throttle->settled),
                       throttle->most == 1 ? left : (size_t)fmin(steps, (double)left)};
}

static void begin_period(Throttle *throttle, double length) {
  throttle->length = fmin(length, MOST_SECONDS);
  throttle->seconds = 0;
  throttle->steps = 0;
}

static int after(const Throttle *throttle, int halvings) {
  return threads_at(throttle, halvings) == 1 ? 0 : halvings + 1;
}

static void begin_trial(Throttle *throttle) {
  if (throttle->tried == throttle->settled)
    throttle->tried = after(throttle, throttle->tried);
  throttle->trying = true;
  throttle->warm = false;
  begin_period(throttle, TRIAL_SECONDS);
}

static void end_trial(Throttle *throttle, double step) {
  const double loss = step - throttle->step_seconds;
  const double wasted = loss * (double)(throttle->steps + WARMING_STEPS);
  const bool fewer = throttle->tried > throttle->settled;
  const bool won = step < throttle->step_seconds * (fewer ? CLEAR_SPEEDUP : 1);
  if (won) {
    throttle->settled = throttle->tried;
    throttle->step_seconds = step;
  }
  throttle->tried = won && !fewer ? 0 : after(throttle, throttle->tried);
  throttle->trying = false;
  throttle->warm = won;
  begin_period(throttle, fmax(wasted / TRIALS_FRACTION, LEAST_SECONDS));
}

void mn_throttle_note(Throttle *throttle, ThreadTrial trial, double seconds) {
  if (throttle->most == 1)
    return;
  if (!throttle->length) { /* the very first steps size the first period */
    throttle->step_seconds = seconds / (double)trial.steps;
    begin_period(throttle, LEAST_SECONDS);
  }
  if (!throttle->warm) {
    const double step = seconds / (double)trial.steps;
    throttle->warm = true;
    if (throttle->trying && step > throttle->step_seconds * 2 + TRIAL_SECONDS / WARMING_STEPS)
      end_trial(throttle, step); /* no waking explains that */
    return;
  }
  if (!throttle->trying &&
      seconds > LEAST_SECONDS + SLOWED * throttle->step_seconds * (double)trial.steps) {
    throttle->tried = throttle->settled; /* so that fewer threads are tried next */
    begin_period(throttle, seconds);
  }
  throttle->seconds += seconds;
  throttle->steps += trial.steps;
  if (throttle->seconds + SCRAP_SECONDS < throttle->length)
    return;
  const double step = throttle->seconds / (double)throttle->steps;
  if (throttle->trying) {
    end_trial(throttle, step);
    return;
  }
  throttle->step_seconds = step;
  if (throttle->settled || step < LONGEST_STEP)
    begin_trial(throttle);
  else
    begin_period(throttle, MOST_SECONDS);
}
