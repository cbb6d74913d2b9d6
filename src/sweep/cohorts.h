/* The inside of a programme: its members, sorted into those that can be one population. */
#ifndef MN_COHORTS_H
#define MN_COHORTS_H

#include "sweep/programme.h"
#include "sweep/stock.h"

/* What configurations share if they differ only in numbers that need no checking together. */
typedef struct {
  const Stock *stock;
  const float *weights; /* to start from, if they come from a file */
  bool zeros;           /* to start from */
  Dropouts dropouts;
  size_t first_link; /* from there on, the links are its cohort for each of the stock's supplies */
  double epochs;     /* a guess at how many it will take */
} Variant;

/* What the members of a cohort share. */
typedef struct {
  char *layers; /* with the dropouts of the first */
  NetSpec spec;
  Dropouts dropouts;
  const Supply *supply;
  Job job; /* with no walk, members or threads */
  uint32_t *configurations;
  size_t configuration_count;
  double epochs; /* the sum of their guesses */
  Plan plan;     /* for a full wave */
} Mould;

struct Programme {
  Outline outline;
  minnow_options options;
  Space space;
  Store store;
  Variant *variants;
  uint32_t *variant_of; /* [configurations] */
  uint32_t *links;
  /* [cohort_count] each, for the whole sweep even under "only": */
  Cohort *cohorts;
  Mould *moulds;
  size_t cohort_count;
  uint32_t *sorted; /* what the moulds' configurations point into */
  Cohort alone;     /* what the outline shows under "only" */
  enum { BY_LOSS, BY_WEIGHTED_LOSS, BY_RMSE } ranking;
  Choice choice;
  size_t threads;
  minnow_model *first_model;
  Key notes[256]; /* the hashes of those that have been told */
  size_t note_count;
  Phrase measure;
  json_t *settled; /* for some options, a list of the values that they have among the members */
};

/* A member's number, taken apart. */
typedef struct {
  size_t configuration, seed, fold;
} MemberKey;

static inline MemberKey member_key(const Programme *programme, size_t member) {
  size_t folds = programme->space.folds, seeds = programme->space.seeds;
  return (MemberKey){member / folds / seeds, member / folds % seeds, member % folds};
}

static inline const Variant *variant_of(const Programme *programme, size_t member) {
  return &programme->variants[programme->variant_of[member_key(programme, member).configuration]];
}

static inline const Fit *fit_of(const Programme *programme, size_t member) {
  return &variant_of(programme, member)->stock->fits[member % programme->space.folds];
}

/* Its number in the whole sweep. */
static inline size_t whole_cohort_of(const Programme *programme, size_t member) {
  size_t supply = fit_of(programme, member)->supply;
  return programme->links[variant_of(programme, member)->first_link + supply];
}

/* Checks every configuration, stocks the store, and fills the fields from `variants` to `sorted`.
 */
Status mn_cohorts_sort(Programme *programme);

/* Adds the values of the members that are made like `model` and stop like that to `settled`. */
Status mn_terms_settle(Programme *programme, const minnow_model *model, EarlyStopping stopping);

/* Member number `place` of a cohort, in the order of work. */
size_t mn_cohort_member(const Programme *programme, size_t cohort, size_t place);
/* Its model, with zero weights. NULL after a failure. */
Status mn_member_blank(const Programme *programme, size_t member, minnow_model **model);
/* A member in a backend's terms. */
Status mn_member_describe(const Programme *programme, size_t member, Member *described);

/* A cohort's net, and a job for it that lacks only members and threads. */
typedef struct {
  Net net;
  Graph graph;
  Job job;
} Cast;

/* Fills a zeroed cast. Release it even after a failure. */
Status mn_cast(const Mould *mould, Cast *cast);
void mn_cast_release(Cast *cast);

#endif
