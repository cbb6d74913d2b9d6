/* A command of the minnow tool, and a job, which is one run of it. */
#ifndef MINNOW_JOB_H
#define MINNOW_JOB_H

#include "output/report.h"
#include "signals/signals.h"

#include <string.h>

typedef struct Job Job;

/* The processes that share a sweep, as minnow_sweep_share takes them. All zero for one alone. */
typedef struct {
  size_t rank, ranks, place, places;
  minnow_sender send;
  minnow_receiver receive;
  void *context;
  /* If not NULL, these may refuse: after the arguments are parsed, and before the sweep runs. */
  minnow_status (*admit)(Job *job);
  minnow_status (*get_ready)(void);
} Ranks;

/* Groups of options that the tool adds to those of minnow_option_group. */
enum {
  GROUP_EVERY = 1 << 16,
  GROUP_TRAINING_OUTPUT = 1 << 17,
  GROUP_PREDICTION = 1 << 18,
  GROUP_BARE = 1 << 19, /* the part of MINNOW_GROUP_NET that describes bare weights */
  GROUP_SWEEP_OUTPUT = 1 << 20,
  GROUP_PROFILE = 1 << 21,
  GROUP_BENCH = 1 << 22,
  GROUP_EXPORT = 1 << 23,
  GROUP_EVALUATION = 1 << 24,
  GROUP_IMPORT_OUTPUT = 1 << 25,
  GROUPS_WITH_OUTPUTS = GROUP_EVALUATION | GROUP_TRAINING_OUTPUT | GROUP_PREDICTION |
                        GROUP_SWEEP_OUTPUT | GROUP_BENCH | GROUP_EXPORT | GROUP_IMPORT_OUTPUT,
};

typedef struct {
  const char *name, *summary, *example;
  const char *more_examples; /* whole lines for --help, or NULL */
  bool takes_model, takes_data;
  const char *operand;        /* what stands in the place of MODEL, or NULL */
  unsigned groups;            /* of the options that it takes */
  const char *const *without; /* options of those groups that it has no use for, up to a NULL */
  const char *const *borrows; /* options of the library's other groups that it takes, likewise */
  minnow_status (*run)(Job *job);
} Command;

/* One run of a command. It owns its handles, which job_release frees. */
struct Job {
  const Command *command;
  Ranks ranks; /* any but rank 0 prints only its errors, and touches no output */
  const char *model_path, *data_path, *output_path, *log_path, *plot_path;
  const char *layer, *devices; /* the values of --layer and of bench's --device, or NULL */
  const char *threshold;       /* likewise */
  bool json, help, probabilities, spread, derivatives, importance, profiled;
  const char *bare_option;    /* one that was given and applies to bare weights alone */
  size_t unseen, unseen_said; /* cells of categories that the model lacks: so far, and in a note */
  json_t *typed, *notes;      /* sets: the names of the options given, and the notes shown */
  minnow_options *options;
  minnow_profile *profile; /* or NULL */
  minnow_model *model;
  double least_probability; /* what --threshold comes to: its number, and whose it is */
  size_t threshold_class;
  minnow_data *data; /* for predict, the current part */
  size_t rows;       /* of all parts; 0 if that is not known */
  bool announced, found_fault;
  double began;

  /* Of predict: */
  minnow_reader *reader;
  minnow_data *ahead;           /* the next part, if it has been read */
  bool read_whole;              /* there is none after the first */
  size_t rows_done, chunk_rows; /* before the running library call, and in it */

  /* Of train and sweep: */
  minnow_sweep *sweep;
  double train_seconds;
  bool kept_best;
  int64_t best_epoch;
};

static inline const char *model_operand(const Command *command) {
  return command->operand ? command->operand : "MODEL";
}

static inline bool is_command(const Job *job, const char *name) {
  return !strcmp(job->command->name, name);
}

static inline bool trains(const Job *job) {
  return is_command(job, "train") || is_command(job, "sweep");
}

static inline bool was_typed(const Job *job, const char *option) {
  return json_object_get(job->typed, option);
}

/* job.c */
/* The minnow_observer of every command; its context is the Job. */
int job_observe(const minnow_event *event, void *context);
void job_done(const Job *job);
/* The same, with more keys for the `done` event, which it takes. */
void job_done_with(const Job *job, json_t *figures);
void job_release(Job *job);

/* profile.c */
void report_profile(const Job *job);

/* announce.c */
void announce(const Job *job, const minnow_event *start);

/* settings.c */
/* The job's model, or in a sweep its first member's. */
const minnow_model *job_model(const Job *job);
bool is_search(const Job *job);
bool is_swept(const Job *job, const char *name);
/* Whether all that the job trains has one shape. */
bool has_one_net(const Job *job);
/* One of that model's options, to show: "{lr}" if it is swept. */
const char *setting(const Job *job, const char *name);

#endif
