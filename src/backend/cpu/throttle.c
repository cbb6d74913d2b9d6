/* Spells at the settled number of threads take turns with short trials of half or twice as many. */
#include "backend/cpu/throttle.h"

#include <math.h>

#define TRIAL_SECONDS 2e-3
#define LEAST_SECONDS 16e-3 /* between trials */
#define MOST_SECONDS 0.5
#define LONGEST_STEP 2e-3  /* beside a longer one, what threads send each other is little */
#define TRIALS_SHARE 0.01  /* of the time, that lost trials may waste */
#define CLEAR_GAIN 0.9     /* which fewer threads must show, as more are slow to wake */
#define SCRAP_SECONDS 5e-4 /* what is left of a spell is then not worth a call */
enum { FIRST_STEPS = 16 };

static size_t threads_at(const Throttle *throttle, int halvings) {
  return divide_up(throttle->most, (size_t)1 << halvings);
}

Stint mn_throttle_next(const Throttle *throttle, size_t left) {
  const double step = throttle->step_seconds;
  double steps = step ? ceil((throttle->length - throttle->seconds) / step) : FIRST_STEPS;
  return (Stint){threads_at(throttle, throttle->halvings + throttle->trial),
                 throttle->most == 1 ? left : (size_t)fmin(steps, (double)left)};
}

static void begin_spell(Throttle *throttle, int trial, double length) {
  throttle->trial = trial;
  throttle->last_trial = trial ? trial : throttle->last_trial;
  throttle->length = length;
  throttle->seconds = 0;
  throttle->steps = 0;
}

static int next_trial(const Throttle *throttle) {
  if (!throttle->halvings)
    return throttle->step_seconds < LONGEST_STEP;
  return threads_at(throttle, throttle->halvings) == 1 ? -1 : -throttle->last_trial;
}

void mn_throttle_note(Throttle *throttle, Stint taken, double seconds) {
  throttle->seconds += seconds;
  throttle->steps += taken.steps;
  const double settled = throttle->step_seconds, step = throttle->seconds / (double)throttle->steps;
  if (settled && throttle->seconds + SCRAP_SECONDS < throttle->length)
    return;
  if (!throttle->trial) {
    throttle->step_seconds = step;
    int trial = settled ? next_trial(throttle) : 0; /* the first steps find the caches cold */
    begin_spell(throttle, trial, trial || !settled ? TRIAL_SECONDS : MOST_SECONDS);
  } else if (step < settled * (throttle->trial > 0 ? CLEAR_GAIN : 1)) {
    throttle->halvings += throttle->trial;
    throttle->step_seconds = step;
    begin_spell(throttle, 0, LEAST_SECONDS);
  } else {
    double wasted = (step - settled) * (double)throttle->steps;
    begin_spell(throttle, 0, fmin(fmax(wasted / TRIALS_SHARE, LEAST_SECONDS), MOST_SECONDS));
  }
}
