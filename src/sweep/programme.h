/* All that a sweep is to train, worked out before any of it starts, and the training of one wave.
 *
 * Member number = (configuration * seeds + seed) * folds + fold. Members that can be one population
 * make a cohort. The order of work goes cohort by cohort; it follows from the options and the data
 * alone, keeps members that take the same batches side by side, and leaves few candidates begun but
 * not finished. Once made, a programme is only read, by any number of threads. */
#ifndef MN_PROGRAMME_H
#define MN_PROGRAMME_H

#include "model/model.h"

#include <stdatomic.h>

#define MAX_MEMBERS ((size_t)10000000)

typedef struct Programme Programme;

/* The names of a backend and its plans: "cpu: avx2-dense, avx2-lanes". */
typedef struct {
  char text[512];
} Route;

typedef struct {
  size_t first, count;    /* places in the order of work */
  size_t parameter_count; /* of each member */
  size_t group_size;      /* a wave is best a multiple of this many */
  size_t most;            /* in a wave whose calls stay short, and fit a worker's share of memory */
  double seconds;         /* a fixed estimate, for each member of a full wave */
} Cohort;

/* Which epochs are scored. It crosses to other ranks as it is. */
typedef struct {
  uint32_t kept;  /* 0 or 1, as the option "curves" */
  uint32_t every; /* as "eval-every"; 0 unless they are kept */
} Curves;

/* What is kept of the members besides their outcomes. None of it changes a result. */
typedef struct {
  size_t top; /* candidates, with their weights */
  Curves curves;
} Keeping;

/* What the rest of a sweep may know of its programme. */
typedef struct {
  const minnow_options *options; /* the programme's copy, with the observer */
  size_t configurations, seeds, folds;
  size_t work; /* places in the order of work: every member, or one under "only" */
  const Cohort *cohorts;
  size_t cohort_count;
  const minnow_model *first_model; /* untrained: that of the first member in the order of work */
  const char *measure;             /* what Outcome.ranked is: "validation loss" */
  size_t rows[SCORE_COUNT];        /* of the first fold; 0 for a set that there is none of */
  Keeping asked;                   /* by the options; a checkpoint may keep more */
  /* These are known once the device is chosen: */
  size_t workers; /* how many waves are best trained at once in this process */
  Route route;    /* which ranks must agree on too */
  bool on_host;   /* its waves share out the option "threads" */
} Outline;

/* How a member ended. It has no pointers and no padding, and crosses to other ranks as it is. */
typedef struct {
  Record scores;       /* of the weights that it keeps */
  float ranked;        /* NaN if it diverged */
  int32_t epochs;      /* that it trained for */
  int32_t kept_epoch;  /* counted from 0; -1 if it trained for none */
  int32_t diverged;    /* 0 or 1 */
  int32_t point_count; /* on its curve; 0 unless curves are kept */
} Outcome;

typedef struct {
  int32_t epoch;
  Record scores;
} Point;

/* Some members of one cohort. Their results depend on nothing in here but their numbers. */
typedef struct {
  size_t cohort, count;
  const uint32_t *members; /* [count] */
  size_t threads;          /* that it may use on the host */
  Curves curves;
  const atomic_bool *stop; /* looked at several times a second */
  /* For another thread to watch: */
  _Atomic double fraction; /* done, 0 to 1 */
  /* If not NULL, called on the wave's thread with true before a run of steps and false after. */
  void (*stepping)(bool begins, void *context);
  void *context;
  /* The results, each for free() even after a failure: */
  Outcome *outcomes; /* [count] */
  float *weights;    /* [count][parameter_count], in the net's own order */
  Point *points;     /* each member's in turn */
} Wave;

/* Reads the options, and fits each fold. Notes go to the observer, each once. The data must outlive
 * it. Free what it leaves in *programme even after a failure. */
Status mn_programme_make(const minnow_options *options, const minnow_data *data,
                         const minnow_data *test, Programme **programme);
/* Chooses the device and each cohort's plan, emits MINNOW_EVENT_START and uploads the rows. This
 * process is number `place` of the `places` that share its machine: they share out its memory, and
 * take its cards in turn unless one is named. There are `ranks` on all machines. */
Status mn_programme_start(Programme *programme, size_t place, size_t places, size_t ranks);
void mn_programme_free(Programme *programme);

const Outline *mn_programme_outline(const Programme *programme);
size_t mn_member_at(const Programme *programme, size_t place_in_order);
size_t mn_cohort_of(const Programme *programme, size_t member);
/* Of the training, held-out or test rows of a fold. */
size_t mn_fold_rows(const Programme *programme, size_t fold, int set);

/* The names that are swept: the grids' and then the ranges'. NULL past the last. */
const char *mn_swept_name(const Programme *programme, size_t index);
/* A configuration's value for one of them: the grid's own text, or a draw written into `room`. */
const char *mn_swept_value(const Programme *programme, size_t configuration, size_t index,
                           Phrase *room);
uint64_t mn_member_seed(const Programme *programme, size_t member);

/* All that decides the results but the device, for a checkpoint or another rank to compare. NULL if
 * out of memory. */
json_t *mn_sweep_terms(const Programme *programme, Keeping keeping);

/* Trains its members to their ends. MINNOW_STOPPED, with no results, if `stop` is set first. It
 * never calls the observer. */
Status mn_wave_train(const Programme *programme, Wave *wave);
/* A member as minnow_train would have left it, given its options. */
Status mn_member_model(const Programme *programme, size_t member, const Outcome *outcome,
                       const float *weights, minnow_model **model);

#endif
