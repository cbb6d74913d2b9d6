/* Where the time goes. Work is done inside spans, which nest on a thread; time counts for the
 * innermost. While several threads are in spans each moment is shared equally among them, so the
 * phases always add up to the time on the clock. */
#ifndef MN_PROFILE_H
#define MN_PROFILE_H

#include "base/base.h"

typedef enum {
  PHASE_LOADING,
  PHASE_SETUP,
  PHASE_COMPILING,
  PHASE_TRANSFERS,
  PHASE_TRAINING,
  PHASE_EVALUATION,
  PHASE_PREDICTION,
  PHASE_OTHER, /* no thread is in a span */
  PHASE_COUNT
} Phase;

typedef struct Span Span;
struct Span {
  minnow_profile *profile; /* NULL for that of the span around it; with none, nothing is timed */
  Phase phase;
  double *operations; /* NULL, or where a backend adds the seconds of each of its list's */
  double seconds;     /* of its own, once it has ended */
  Span *outer;
  double resumed_at;
};

/* The span must last until mn_span_end, which ends the thread's innermost and returns `status`. */
void mn_span_begin(Span *span);
Status mn_span_end(Status status);
/* Evaluates to the status of `call`, made in a span. */
#define TIMED(profile_, phase_, call)                                                              \
  (mn_span_begin(&(Span){.profile = (profile_), .phase = (phase_)}), mn_span_end(call))

/* Whether this thread is in a span that has a profile. */
bool mn_span_is_timed(void);
/* The `operations` of this thread's innermost span. NULL unless somebody wants them. */
double *mn_span_operations(void);

void mn_profile_add_flops(minnow_profile *profile, Phase phase, double flops);
/* `seconds` are part of those of the phase's spans. There is room for only so many names; once it
 * is used up, a new one counts under `kind`. */
void mn_profile_add_operation(minnow_profile *profile, Phase phase, const char *name,
                              const char *kind, double seconds);

#endif
