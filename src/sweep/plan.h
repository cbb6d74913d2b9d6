/* The sweep plan: all that a sweep is to train, worked out before any of it starts.
 *
 * Member number = (configuration * seeds + seed) * folds + fold. Members that can be one population
 * make a cohort. The order of work goes cohort by cohort; it follows from the options and the data
 * alone, keeps members that take the same batches side by side, and leaves few candidates begun but
 * not finished. Once started, a plan is only read, by any number of threads. */
#ifndef MN_PLAN_H
#define MN_PLAN_H

#include "runner/problem.h"
#include "sweep/space.h"

#define MAX_MEMBERS ((size_t)10000000)
/* A route names a backend and its plans: "cpu: avx2-dense, avx2-lanes". */
enum { ROUTE_SIZE = 512 };

/* One dataset, and the folds of one shape that train on it. Cells are the same for all folds.
 * Features are the first fold's, followed by the rows that the others make differently. */
typedef struct {
  Problem *owner; /* whose first set it is: the first fold's, or for cells any earlier one's */
  uint32_t *folds;
  size_t fold_count;
  size_t most_training; /* rows, in any of them */
  uint32_t *originals;  /* the row of the data that each appended one stands for */
  size_t room;          /* for appended rows, in its inputs */
  void *extended[3];    /* its labels, targets and weights, if rows were appended */
} SharedDataset;

/* What the members of one fold share. */
typedef struct {
  minnow_model *model; /* with the fold's columns, scaling and levels, but no weights */
  Problem problem;     /* never started: its member has the fold's rows and scaling */
  size_t dataset;      /* its index in the fold set */
  const Dataset *test; /* its own problem's or an earlier fold's; or NULL */
  bool on_levels[SCORE_COUNT];
  uint32_t *held_rows; /* in a search: its members' held-out rows, and then its judges */
  size_t judges;
} Fold;

/* The folds of all nets that scale, encode and weigh the rows alike. */
typedef struct FoldSet {
  struct FoldSet *next;
  const minnow_model *parent;
  Fold *folds;
  SharedDataset *datasets;
  size_t dataset_count;
} FoldSet;

/* A file of starting weights. */
typedef struct InitFile {
  struct InitFile *next;
  const char *file;
  minnow_model *parent; /* if it is a minnow model */
  float *weights;       /* [count], in the order that all nets that it fits have */
  size_t count;
} InitFile;

/* Members that can be one population. */
typedef struct {
  size_t count;
  size_t first, work;     /* its places in the order of work: `count`, or under "only" 1 or 0 */
  size_t parameter_count; /* of each member */
  char *layers;           /* with the dropout rates of the first member */
  NetSpec spec;
  Augment augment;
  bool log_targets;
  Dropouts dropouts;
  const SharedDataset *dataset;
  Job job; /* the template for its waves, with no graph, members or threads */
  uint32_t *configurations;
  size_t configuration_count;
  double epochs; /* the sum of those configurations' estimates */
  /* Known once the device is chosen: */
  Plan device_plan;  /* for a full wave */
  size_t group_size; /* a wave is best a multiple of this many */
  size_t most;       /* in a wave whose calls stay short, and that fits a worker's memory */
  double seconds;    /* a fixed estimate, for each member of a full wave */
} Cohort;

/* What configurations share if they differ only in numbers such as the learning rate. */
typedef struct {
  const FoldSet *fold_set;
  const float *weights; /* to start from, if they come from a file */
  Start start;          /* if they do not */
  Dropouts dropouts;
  size_t first_link; /* links[first_link + i] is its cohort for the fold set's dataset i */
  double epochs;     /* an estimate of how many it will take */
} Variant;

/* What is kept of the members besides their outcomes. None of it changes a result. */
typedef struct {
  size_t top;          /* candidates, with their weights */
  bool curves;         /* as the option "curves" */
  uint32_t eval_every; /* as "eval-every"; 0 without curves */
} Retention;

typedef struct {
  minnow_options options; /* a copy, with the observer */
  Space space;
  bool searches;   /* see search.h */
  Retention asked; /* by the options; a checkpoint may keep more */
  const minnow_data *data, *test;
  FoldSet *fold_sets;
  InitFile *init_files;

  Variant *variants;
  uint32_t *variant_of; /* [configurations] */
  uint32_t *links;
  Cohort *cohorts;
  size_t cohort_count;
  uint32_t *sorted; /* what the cohorts' configurations point into */
  json_t *settled;  /* for some options, a list of the values that they have among the members */

  size_t work;               /* places in the order of work: every member, or one under "only" */
  minnow_model *first_model; /* untrained: that of the first member in the order of work */

  enum { BY_LOSS, BY_WEIGHTED_LOSS, BY_RMSE } ranking;
  char measure[32]; /* its name: "validation loss" */
  Key notes[256];   /* the hashes of those that the observer has had */
  size_t note_count;
  bool at_test; /* the notes that come now are about the test set */

  /* Known once the device is chosen: */
  Choice choice;
  size_t workers;         /* how many waves are best trained at once in this process */
  char route[ROUTE_SIZE]; /* which ranks must agree on too */
  bool on_host;           /* its waves share out the option "threads" */
} SweepPlan;

/* A member's number, taken apart. */
typedef struct {
  size_t configuration, seed, fold;
} MemberKey;

static inline MemberKey member_key(const SweepPlan *plan, size_t member) {
  size_t folds = plan->space.folds, seeds = plan->space.seeds;
  return (MemberKey){.configuration = member / folds / seeds,
                     .seed = member / folds % seeds,
                     .fold = member % folds};
}

static inline const Variant *variant_of(const SweepPlan *plan, size_t member) {
  return &plan->variants[plan->variant_of[member_key(plan, member).configuration]];
}

static inline const Fold *fold_of(const SweepPlan *plan, size_t member) {
  return &variant_of(plan, member)->fold_set->folds[member % plan->space.folds];
}

/* The index of a member's cohort. */
static inline size_t member_cohort(const SweepPlan *plan, size_t member) {
  return plan->links[variant_of(plan, member)->first_link + fold_of(plan, member)->dataset];
}

static inline const Cohort *cohort_for(const SweepPlan *plan, size_t member) {
  return &plan->cohorts[member_cohort(plan, member)];
}

/* plan.c */
/* Reads the options, and fits each fold. Notes go to the observer, each once. The data must outlive
 * the plan. Free what it leaves in *made even after a failure. */
Status mn_plan_make(const minnow_options *options, const minnow_data *data, const minnow_data *test,
                    SweepPlan **made);
void mn_plan_free(SweepPlan *plan);

/* placement.c */
/* Chooses the device and each cohort's plan, emits MINNOW_EVENT_START and uploads the rows. This
 * process is number `place` of the `places` that share its machine: they share out its memory, and
 * take its cards in turn unless one is named. There are `ranks` on all machines. */
Status mn_plan_start(SweepPlan *plan, size_t place, size_t places, size_t ranks);

/* cohorts.c */
/* Makes room for one more zeroed element in an array of `count`, which is NULL while that is 0. */
#define MAKE_ROOM(array, count) mn_make_room(&(array), count, sizeof *(array))
Status mn_make_room(void *pointer, size_t count, size_t size);
/* Checks every configuration, fits the folds, and fills the fields from `variants` to `settled`. */
Status mn_cohorts_group(SweepPlan *plan);
/* Fills a zeroed net and graph, and a job that lacks only members and threads. Release the first
 * two even after a failure. */
Status mn_cohort_build(const Cohort *cohort, Net *net, Graph *graph, Job *job);

/* folds.c */
/* Finds or makes the fold set for a configuration, and checks any starting weights against its net.
 * Sets *weights to those, or to NULL. */
Status mn_folds_find(SweepPlan *plan, Configuration *configuration, const FoldSet **fold_set,
                     const float **weights);
/* A model with zero weights, as minnow_model_create would make it for that fold. Free it even after
 * a failure. */
Status mn_fold_model(const SweepPlan *plan, const FoldSet *fold_set, size_t index,
                     const minnow_options *options, minnow_model **model);
/* The hash and the size of all that training and scoring read. */
Key mn_folds_hash(const SweepPlan *plan);
double mn_folds_bytes(const SweepPlan *plan);
Status mn_folds_upload(SweepPlan *plan, const Device *device);
void mn_folds_release(SweepPlan *plan);
/* The early-stopping settings for a member of that fold. */
EarlyStopping mn_fold_stopping(const Fold *fold, const minnow_options *options, size_t batch);

/* shared_dataset.c */
/* Appends the rows that a fold encodes differently from the dataset's owner, and points the fold's
 * list of rows at them. */
Status mn_dataset_add_versions(SharedDataset *dataset, Problem *fold, const minnow_data *data);
/* Gives all appended rows their labels, targets and weights. */
Status mn_dataset_complete(SharedDataset *dataset, const minnow_data *data);

/* member.c */
size_t mn_member_at(const SweepPlan *plan, size_t place_in_order);
/* The member at a place in the order of work of cohorts[index]. */
size_t mn_cohort_member(const SweepPlan *plan, size_t index, size_t place);
/* How many training, held-out or test rows a fold has. */
size_t mn_fold_rows(const SweepPlan *plan, size_t index, int set);
uint64_t mn_member_seed(const SweepPlan *plan, size_t member);
/* A member in a backend's terms. */
Status mn_member_describe(const SweepPlan *plan, size_t member, Member *described);
/* A member's model, with zero weights. Free it even after a failure. */
Status mn_member_blank(const SweepPlan *plan, size_t member, minnow_model **model);

/* fingerprint.c */
/* Adds the resolved options of the members that are made like `model` and stop like that to
 * `settled`. */
Status mn_fingerprint_settle(SweepPlan *plan, const minnow_model *model, EarlyStopping stopping);
/* All that decides the results but the device, for a checkpoint or another rank to compare. NULL if
 * out of memory. */
json_t *mn_sweep_fingerprint(const SweepPlan *plan, Retention retention);

#endif
