/* What a backend is: one table of calls that train and run a population, which is any number of
 * nets of one shape. A single net is a population of one. A backend knows nothing of files, options
 * or printing.
 *
 * Every backend promises that a member's bits depend on nothing but its own settings and the plan:
 * not on the other members, the threads, or how a run of steps is cut into calls. */
#ifndef MN_BACKEND_H
#define MN_BACKEND_H

#include "backend/metric_sums.h"
#include "base/element.h"
#include "graph/graph.h"
#include "math/averaging.h"
#include "math/early_stopping.h"
#include "math/step.h"

typedef struct Backend Backend;

/* The work-groups (CUDA's blocks) of a GPU's walk plan. */
typedef struct {
  size_t threads;
  size_t tensor_memory; /* the most local memory, if they multiply on tensor cores; else 0 */
} GpuGroup;

#define H100_CLOCK 1.98e9      /* hertz */
#define H100_BANDWIDTH 3.35e12 /* bytes a second */

/* How many times as long a GPU takes as the H100 on which the estimates were measured. */
typedef struct {
  double launch;          /* to start a kernel */
  double cycle;           /* for a cycle of its clock */
  double matmul;          /* in cycles, for one multiprocessor's multiply-adds */
  double multiprocessors; /* for work that is spread over them all, as it has fewer */
  double memory;          /* to move a byte to or from its memory */
} Slowdown;

typedef struct {
  const Backend *backend;
  int index;
  Phrase name;
  char detail[256];
  uint64_t memory;
  bool on_host;
  bool second_choice;      /* `auto` wanted a GPU, which was busy or full */
  minnow_profile *profile; /* see profiled.h */
  int generation;          /* the backend's own number for the instruction set */
  /* Of a GPU, for planning: */
  int multiprocessors; /* 0 if a launch cannot be sure of having them all at once */
  size_t block_memory; /* the most shared memory that a block can have */
  int largest_cluster; /* of blocks that share their shared memory; 0 for none */
  GpuGroup group;
  Slowdown slowdown;
  bool has_wgmma;          /* it is a Hopper card, with a compiler that knows so */
  bool integrated;         /* its memory is the host's */
  uint64_t largest_buffer; /* for a dataset, or a population; 0 if that is all of the memory */
} Device;

/* Raw rows. They are scaled or encoded as a batch is gathered, so 8-bit data stays 8-bit on the
 * device. */
typedef struct {
  size_t rows, features;
  minnow_element element;
  const void *inputs; /* [rows][features]; NULL while a benchmark only plans */
  /* Each of these three may be NULL. Cross-entropy needs labels, and the others targets. Under
   * binary cross-entropy classes have both, and the labels say which rows are wrong. */
  const int32_t *labels; /* [rows]: an output's index, or -1 for none of them */
  const float *targets;  /* [rows][outputs] */
  const float *weights;  /* [rows]: each row's weight in its batch's mean loss */
  void *uploaded;        /* the backend's copy, if it needs one */
} Dataset;

/* A member: what one net of a population does not share with the others. It is data, never compiled
 * in. */
typedef struct {
  uint64_t seed;
  Hyperparameters hyperparameters;
  float scale;         /* input = raw * scale, if `shifts` is NULL */
  const float *shifts; /* else input = (raw - shifts[feature]) * scales[feature] */
  const float *scales; /* all members of a population have these two, or none has */
  /* In place of those three, the rules of math/encoding.h; for all members, or none. A dataset's
   * features are then float32 cells, and need not be as many as the graph's. */
  const float *rules;
  size_t rule_floats;
  float average, l1; /* the options of those names, for the runner */
  /* Where it trains on targets, target = (raw - target_shifts[output]) * target_scales[output]. */
  const float *target_shifts, *target_scales;
  const float *loss_arguments; /* [outputs], if the loss takes an argument */
  float label_smoothing;       /* for the cross-entropies */
  float middle, error_scale;   /* for output_error, wherever it trains on targets */
  /* Its training rows, then its held-out ones; NULL for 0, 1, 2... Members often share a list. */
  const uint32_t *rows;
  size_t training, held_out;
  EarlyStopping stopping;  /* for run_epochs */
  const float *parameters; /* that it will be given, in the net's order, for planning; or NULL */
} Member;

/* What pointwise_loss takes for one output. */
FORMULA float argument_for(const Member *member, size_t output) {
  return member->loss_arguments ? member->loss_arguments[output] : member->label_smoothing;
}

/* What a matmul's operands are rounded to. Its sums, the weights and the moments stay float32. */
typedef enum { PRECISION_FLOAT32, PRECISION_BFLOAT16 } Precision;

/* What a population is to do. The job, and all that it points to, outlives the population. */
typedef struct {
  const Graph *graph;
  const Member *members;
  size_t member_count;
  /* The members of this shape in the whole sweep, of which these are a wave; 0 for a net on its
   * own. The choice of a plan may depend on this, but never on member_count. While a plan is
   * chosen, the first member stands for all, and may be the only one there. */
  size_t cohort_size;
  const Dataset *training; /* NULL if it only evaluates and predicts */
  size_t batch;            /* rows in a step; 0 without training */
  size_t pass_rows;        /* the most rows that it will evaluate or predict in one call */
  int optimizer;           /* an OPTIMIZER_ value; OPTIMIZER_SGD without training */
  /* The least that a plan may use: in its steps, or without training in its scores and predictions.
   * A job that trains scores in float32, as its model will. */
  Precision precision;
  bool shuffle;
  bool own_dropouts; /* some members have Dropouts of their own */
  bool keeps;        /* it will be asked to keep parameters */
  bool averages;     /* and to average or shrink them */
  bool derives;      /* it will be asked for derivatives */
  int threads;       /* at most */
  bool every_thread; /* use them all, even those that cannot pay */
  const char *plan;  /* the only plan to consider, or NULL */
} Job;

static inline size_t cohort_of(const Job *job) {
  return max_size(job->cohort_size, 1);
}

/* A member's state is [state_arrays][parameter_count], in the graph's order: its parameters, and
 * then each of their moments. */
static inline size_t state_arrays(const Job *job) {
  return 1 + (size_t)moment_count(job->optimizer);
}
static inline size_t state_size(const Job *job) {
  return state_arrays(job) * job->graph->parameter_count;
}

/* What a backend's `average` does for one member, where the host can reach both arrays. */
static inline void update_averages(AveragingStep step, size_t penalised, float *restrict weights,
                                   float *restrict averages, size_t count) {
  for (int i = 0; step.rate != 0 && i < (int)count; i++) {
    const Averaged next = update_average(step, i < (int)penalised, weights[i], averages[i]);
    weights[i] = next.weight;
    averages[i] = next.average;
  }
}

/* A plan's allow-list: all that it can compute. Activations, pointwise losses, optimisers and
 * row-wise formulas come from math/, so it lists only what its own code must provide for them. */
typedef struct {
  unsigned ops;     /* a BIT for each forward OpKind, which stands for its backward pass too */
  unsigned links;   /* and for each link function of a loss */
  int most_moments; /* of an optimiser */
  bool encodes;     /* it applies members' rules */
  bool averages;
  bool muon;
} Support;

#define BIT(number) (1U << (number))
#define DENSE_OPS (BIT(OP_GATHER) | BIT(OP_DENSE) | BIT(OP_ACTIVATE))
#define IMAGE_OPS (BIT(OP_CONV) | BIT(OP_POOL) | BIT(OP_TRANSPOSE) | BIT(OP_AUGMENT))
#define USUAL_LINKS (BIT(LINK_IDENTITY) | BIT(LINK_SIGMOID) | BIT(LINK_SOFTMAX) | BIT(LINK_EXP))
/* The Support of a plan that takes only dense nets. */
#define DENSE_SUPPORT ((Support){.ops = DENSE_OPS, .links = USUAL_LINKS, .most_moments = 2})
/* The Support of each backend's general plan. */
#define FULL_SUPPORT                                                                               \
  ((Support){.ops = DENSE_OPS | IMAGE_OPS | BIT(OP_ROWWISE) | BIT(OP_EMBED) | BIT(OP_BATCHNORM),   \
             .links = USUAL_LINKS,                                                                 \
             .most_moments = 2,                                                                    \
             .encodes = true,                                                                      \
             .averages = true,                                                                     \
             .muon = true})

/* Fails with MINNOW_BAD_USAGE, naming the first thing in the job that is not on the list. */
Status mn_check_support(Support support, const Job *job);
/* As mn_check_support, with the plan's name in the message. */
Status mn_plan_supports(const char *plan, Support support, const Job *job);

typedef struct {
  const char *name;    /* "walk", "resident-rows", "avx2-sparse" */
  int variant;         /* the backend's own number for it */
  Precision precision; /* that it really uses */
  double bytes;        /* of the device's memory, without the data */
  double step_seconds; /* fixed estimates for the whole population, whatever the threads */
  double row_seconds;  /* to evaluate one row */
  size_t group_size;   /* how many members it takes to fill the device, or a core; 0 is as 1 */
  bool whole_epochs;   /* epochs are short, so the plan offers run_epochs */
} Plan;

/* A member's epoch that is shorter than this is not worth a round trip to the host. */
#define SHORT_EPOCH_SECONDS 1e-3

typedef enum { ROWS_ALL, ROWS_TRAINING, ROWS_HELD_OUT } RowPart;

/* Each backend's population begins with this. */
typedef struct {
  const Job *job;
} Population;

struct Backend {
  const char *name;
  /* The fixed estimate of what it costs to start the backend. */
  double start_seconds;

  /* How many numbered devices it sees; or with `peers`, how many from the first on are alike, so
   * that ranks may be spread over them. NULL for a backend whose one device has no number. */
  int (*count)(bool peers);
  /* Describes a device, or says why there is none with MINNOW_NO_DEVICE. */
  Status (*probe)(int index, Device *device);
  /* Fails, saying why, if other work keeps the device busy, and may take a second to be sure.
   * This and `claim` are NULL where a backend cannot tell. */
  Status (*check_idle)(const Device *device);
  /* Opens the device, and sets *available to the bytes of its memory that are free. If it will not
   * open, or they are too few for `bytes`, this fails and leaves it as it was. */
  Status (*claim)(const Device *device, double bytes, double *available);
  /* Picks a plan for the job, or refuses. Changes and keeps nothing. */
  Status (*plan)(const Device *device, const Job *job, Plan *plan);

  /* Any number of populations can share uploaded rows. Uploading them again copies them over the
   * old ones. Both are NULL where the host's will do. */
  Status (*upload)(const Device *device, const Graph *graph, Dataset *data);
  void (*discard)(Dataset *data);

  /* Allocates all that the other calls will need. Every member is active, with no state yet.
   * Destroy what it leaves in *population even after a failure. */
  Status (*create)(const Device *device, const Job *job, const Plan *plan, Population **population);
  void (*destroy)(Population *population);

  /* state[count][state_size(job)] of the members from `first` on. */
  Status (*set_state)(Population *population, size_t first, size_t count, const float *state);
  Status (*get_state)(Population *population, size_t first, size_t count, float *state);
  /* active[member_count]. The others take no steps, and are not evaluated. */
  Status (*set_active)(Population *population, const bool *active);
  /* Saves a copy of the parameters of which[member_count], or with `back` restores that copy. */
  Status (*keep)(Population *population, const bool *which, bool back);
  /* Applies update_average to each member's parameters and average, by steps[member_count]. */
  Status (*average)(Population *population, const AveragingStep *steps);

  /* Takes `count` steps of an epoch, from step `first` on, and waits for them. A member whose rows
   * have run out skips the remaining steps. */
  Status (*run)(Population *population, uint64_t epoch, size_t first, size_t count);
  /* Training with early stopping, only in a plan with whole_epochs. Each member, active or not,
   * takes up to `count` more epochs, until should_stop(); stop_states[member_count] are read and
   * updated. With patience, the monitored loss is the steering_loss() of a member's held-out rows,
   * or with none of its training rows, and its best parameters are saved as by `keep`. All members
   * that have not stopped have finished equally many epochs. */
  Status (*run_epochs)(Population *population, size_t count, EarlyStopState *stop_states);
  /* Adds to metric_sums[member_count] for the `count` rows of a part from `first` on, or as many as
   * a member has. Fills answers[member_count][count] with each RowMetrics's answer, unless it is
   * NULL, as it must be in a sweep. */
  Status (*evaluate)(Population *population, const Dataset *data, RowPart part, size_t first,
                     size_t count, MetricSums *metric_sums, int32_t *answers);
  /* Fills outputs[member_count][count][outputs] for the rows from `first` on. Not in a sweep. A
   * backend that uploads takes NULL, and then leaves them on the device, and need not wait for them
   * until it is asked for no rows. */
  Status (*predict)(Population *population, const Dataset *data, size_t first, size_t count,
                    float *outputs);
  /* Fills derivatives[member_count][count][features] with the input gradient: d last value[output]
   * / d raw inputs. NULL for a backend that is not on the host. */
  Status (*derive)(Population *population, const Dataset *data, size_t first, size_t count,
                   size_t output, float *derivatives);

  /* Fails if anything has written to the guard bands between its buffers. */
  Status (*check_guards)(Population *population);
};

extern const Backend mn_plain_backend, mn_cpu_backend, mn_cuda_backend, mn_opencl_backend,
    mn_openacc_backend;

enum { BACKEND_COUNT = 5 };
/* Every backend, ended by NULL. */
extern const Backend *const mn_backends[BACKEND_COUNT + 1];
/* The backend of "cuda" or of "cuda:1"; NULL if there is none. */
const Backend *mn_backend_named(const char *device);
/* The number in "cuda:1"; -1 if it has none. */
int mn_device_index(const char *id);

/* The device of a backend that runs on the host. */
Device mn_host_device(const Backend *backend);
/* Marks the name of a processor that stands in for a GPU, so that no run seems to be on one. */
void mn_mark_on_host(Device *device);
/* "cpu", "cuda:0" */
Phrase mn_device_id(const Backend *backend, int index);
/* How many rows to evaluate at a time, so that all their values are about `floats` at most. */
size_t mn_rows_per_pass(const Job *job, size_t floats);
/* Whether the job lets the plan of that name be considered. */
bool mn_plan_allowed(const Job *job, const char *name);
/* The failure for a job that names a plan other than `plans`. */
Status mn_no_such_plan(const Job *job, const Backend *backend, const char *plans);

#endif
