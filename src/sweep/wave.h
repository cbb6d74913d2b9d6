/* A wave: some members of one cohort, which train as one population. Their results depend on
 * nothing here but their numbers. */
#ifndef MN_WAVE_H
#define MN_WAVE_H

#include "sweep/plan.h"

/* How a member ended. It has no pointers and no padding, and crosses to other ranks as it is. */
typedef struct {
  Record scores;       /* of the weights that it keeps */
  float ranked;        /* the plan's measure; NaN if it diverged */
  int32_t epochs;      /* that it trained for */
  int32_t kept_epoch;  /* counted from 0; -1 if it trained for none */
  int32_t diverged;    /* 0 or 1 */
  int32_t point_count; /* on its curve; 0 unless curves are kept */
} Outcome;

/* A point on a member's learning curve. */
typedef struct {
  int32_t epoch;
  Record scores;
} Point;

/* All that a member needs to go on from the end of an epoch. Like an outcome, it crosses as it is.
 */
typedef struct {
  EarlyStopState stop;
  int64_t paused; /* else it has ended, and the rest means nothing */
  float arrays[]; /* [progress_arrays][parameter_count], in the net's own order */
} Progress;
enum { PROGRESS_BEST, PROGRESS_AVERAGE, PROGRESS_STATE };

static inline size_t progress_arrays(const Job *job) {
  return PROGRESS_STATE + state_arrays(job);
}
static inline size_t progress_floats(const Cohort *cohort) {
  return progress_arrays(&cohort->job) * cohort->parameter_count;
}
static inline size_t progress_bytes(const Cohort *cohort) {
  return round_up(sizeof(Progress) + progress_floats(cohort) * sizeof(float), sizeof(double));
}

typedef struct Wave {
  size_t cohort, count; /* the first is an index into the plan's cohorts */
  uint32_t *members;    /* [count] */
  size_t rank, threads; /* that trains it, and that it may use on the host */
  Retention retention;
  /* In a search: the epochs that its members have had, and after which they pause, or 0 for never.
   */
  size_t first_epoch, pause;
  char *progress; /* [count][progress_bytes], for free(): from before it trains, and then after */
  /* For the pool or list that holds it: */
  struct Wave *next;
  enum { WAITING, TRAINING, TRAINED } state;
  const atomic_bool *stop; /* looked at several times a second */
  _Atomic double fraction; /* done, 0 to 1 */
  /* If not NULL, called on the wave's thread with true before a run of steps and false after. */
  void (*stepping)(bool begins, void *context);
  void *context;
  /* The results, each for free() even after a failure: */
  Outcome *outcomes; /* [count] */
  float *weights;    /* [count][parameter_count], in the net's own order */
  Point *points;     /* each member's in turn */
} Wave;

/* Makes a wave whose members are still to be filled in. */
Status mn_wave_create(size_t cohort, size_t count, Wave **wave);
/* Frees a wave with its results, and those that follow it. */
void mn_wave_free(Wave *wave);

/* Gives a wave of a search its zeroed progress. */
Status mn_wave_add_progress(const SweepPlan *plan, Wave *wave);
static inline Progress *progress_of(const SweepPlan *plan, const Wave *wave, size_t index) {
  return (Progress *)(wave->progress + index * progress_bytes(&plan->cohorts[wave->cohort]));
}

static inline double wave_seconds(const SweepPlan *plan, const Wave *wave) {
  return (double)wave->count * plan->cohorts[wave->cohort].seconds;
}

static inline size_t wave_points(const Wave *wave) {
  size_t count = 0;
  for (size_t i = 0; i < wave->count; i++)
    count += (size_t)wave->outcomes[i].point_count;
  return count;
}

/* Trains a wave's members to their ends, or to its pause. MINNOW_STOPPED, with no results, if
 * `stop` is set first. It never calls the observer. */
Status mn_wave_train(const SweepPlan *plan, Wave *wave);

/* member.c */
/* A member's model as minnow_train would have left it, given its options. Free it even after a
 * failure. */
Status mn_member_model(const SweepPlan *plan, size_t member, const Outcome *outcome,
                       const float *weights, minnow_model **model);

/* progress.c: these load a started runner from the wave's progress, and fill all of that but the
 * best weights from the runner. */
Status mn_wave_resume(Runner *runner, const SweepPlan *plan, Wave *wave);
Status mn_wave_pause(Runner *runner, const SweepPlan *plan, Wave *wave);

#endif
