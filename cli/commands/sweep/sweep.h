/* What the files of minnow sweep share. */
#ifndef MINNOW_SWEEP_H
#define MINNOW_SWEEP_H

#include "plots/chart.h"
#include "results/results.h"

enum { LEADERBOARD_ROWS = 20 };

typedef struct {
  Job *job;
  minnow_sweep *handle;
  minnow_cursor *cursor;
  const minnow_sweep_info *info;
  size_t names;    /* that are swept */
  History columns; /* which sets and metrics the members have; it holds no epochs */
  bool started;

  /* Once it has run: */
  size_t candidates,
      undiverged;    /* all that are ranked, and the first of them, which did not diverge */
  size_t top;        /* how many of those make the model */
  size_t error_free; /* the candidates with no error on the rows that rank them */
} Sweep;

/* The set whose loss is the measure. */
static inline int ranked_set(const Sweep *sweep) {
  return sweep->columns.has_set[SET_VALIDATION] ? SET_VALIDATION : SET_TRAIN;
}

/* The scores of a member or a candidate, in the form that an epoch's have. */
#define SCORES(of)                                                                                 \
  (&(minnow_event){.train = (of)->train, .validation = (of)->validation, .test = (of)->test})

/* summary.c */
/* Fills in what is known once the sweep has run. False if a signal stops it. */
bool count_candidates(Sweep *sweep);
double mean_at(const Sweep *sweep, size_t rank);

/* Those of a candidate's members that were trained. */
typedef struct {
  size_t first, count;
  double epochs, kept_epochs; /* the means: of all, and of those that made the weights they keep */
} Members;
Members members_of(const Sweep *sweep, const minnow_candidate *candidate);

/* The values that a swept name took. */
typedef struct {
  bool numeric, whole;
  double low, high;
  double mean, mean_log; /* the latter of the values above 0 */
  double least_positive;
  size_t count;                       /* of different ones, up to MOST_TICKS + 1 */
  char texts[MOST_TICKS][LABEL_SIZE]; /* the first of those, from the best candidate's on */
} SweptValues;
/* A signal cuts it short. */
void summarise_values(const Sweep *sweep, size_t name, SweptValues *values);
/* values->count if it is none of the texts. */
size_t value_index(const SweptValues *values, const char *text);

/* The model that -o saves, made if need be; NULL if that fails. */
const minnow_model *model_of(const Sweep *sweep);

/* leaderboard.c */
void print_leaderboard(const Sweep *sweep);
void print_test_score(const Sweep *sweep, const minnow_score *score);

/* members.c */
/* Leaves stdout to be flushed. */
void emit_member(const Sweep *sweep, const minnow_member *member);
void emit_candidates(const Sweep *sweep);
void emit_test_score(const minnow_score *score);
/* Refuses a {NAME} that would give --log two columns of one name. */
minnow_status check_log_names(const Sweep *sweep);
/* For save_file, with a Sweep as the context. A signal stops it. */
minnow_status write_members(FILE *stream, const void *context);

/* plot.c */
/* The same, for --plot. */
minnow_status draw_scores(FILE *stream, const void *context);

/* advice.c */
/* Says what to try next, and how to train the best candidate on all of the rows. */
void advise(const Sweep *sweep);

#endif
