/* A command of the minnow tool, and a run of one. The tool knows the library by its public header
 * alone, and the headers that this one includes know nothing of commands. */
#ifndef MINNOW_CLI_H
#define MINNOW_CLI_H

#include "names.h"
#include "report.h"
#include "signals.h"
#include "sink.h"

#include <limits.h>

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
  GROUPS_WITH_OUTPUTS =
      GROUP_TRAINING_OUTPUT | GROUP_PREDICTION | GROUP_SWEEP_OUTPUT | GROUP_BENCH | GROUP_EXPORT,
};

typedef struct {
  const char *name, *summary, *example;
  const char *more_examples; /* whole lines for --help, or NULL */
  bool takes_model, takes_data;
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
  bool json, help, probabilities, profiled;
  const char *bare_option;    /* one that was given and applies to bare weights alone */
  size_t unseen, unseen_said; /* cells of categories that the model lacks: so far, and in a note */
  json_t *typed, *notes;      /* sets: the names of the options given, and the notes shown */
  minnow_options *options;
  minnow_profile *profile; /* or NULL */
  minnow_model *model;
  minnow_data *data; /* for predict, the part in hand */
  size_t rows;       /* of all parts; 0 if that is not known */
  bool announced, found_fault;
  double began;

  /* Of predict: */
  minnow_reader *reader;
  minnow_data *ahead;             /* the next part, if it has been read */
  bool read_whole;                /* there is none after the first */
  size_t rows_done, rows_in_hand; /* before the running library call, and in it */

  /* Of train and sweep: */
  minnow_sweep *sweep;
  double train_seconds;
  bool kept_best;
  int64_t best_epoch;
};

extern const Command train_command, sweep_command, eval_command, predict_command, check_command,
    show_command, export_command, devices_command, bench_command;

static inline bool trains(const Job *job) {
  return job->command == &train_command || job->command == &sweep_command;
}

static inline bool was_typed(const Job *job, const char *option) {
  return json_object_get(job->typed, option);
}

/* tool.c */
enum { COMMAND_COUNT = 9 };
extern const Command *const commands[COMMAND_COUNT];
/* All that main does. Returns the exit status. */
int tool_run(int argc, char **argv, Ranks ranks);

/* arguments.c */
/* The library's options, then the tool's own. NULL past the end. */
const minnow_option *option_at(size_t index);
/* The group under which `command` takes `option`, or 0 if it does not. */
unsigned option_group(const Command *command, const minnow_option *option);
/* What joins the values of an option that adds up when it is repeated; NULL for any other. */
const char *joint(const minnow_option *option);
minnow_status parse_arguments(Job *job, char **words);

/* load.c */
minnow_status job_read_for_training(Job *job);
/* Reads the model and the data of eval, or of predict, which gets the first part. */
minnow_status job_load(Job *job, minnow_purpose purpose);
/* Replaces job->data with the next part, or with NULL at the end. */
minnow_status job_next_part(Job *job);

/* job.c */
/* The minnow_observer of every command; its context is the Job. */
int job_observe(const minnow_event *event, void *context);
void job_done(const Job *job);
void job_release(Job *job);

/* profile.c */
void report_profile(const Job *job);

/* announce.c */
void announce(const Job *job, const minnow_event *start);
/* That of a sweep is its first member's. */
const minnow_model *job_model(const Job *job);
bool is_swept(const Job *job, const char *name);
/* One of that model's options, to show: "{lr}" if it is swept. */
const char *setting(const Job *job, const char *name);

/* advice.c */
/* The name of any other option, such as "drop", is free for a {NAME} in the layers. */
bool can_be_swept(const minnow_option *option);

/* saves.c: for train and sweep */
/* Reads the data, and checks the outputs before and after that. */
minnow_status prepare_training(Job *job);
void note_missing_output(const Job *job);
/* Takes the status of the training, and returns that of the run so far. After a divergence, it
 * takes from the job the path of a log or a plot that is there already. */
minnow_status save_model(Job *job, minnow_status trained);
/* For a stop that the library has not made itself. Returns MINNOW_STOPPED. */
minnow_status save_unfinished(Job *job);

/* outputs.c */
/* Refuses an output that cannot be written, is another output or an input, or would replace what it
 * should not; predict judges its own -o for the last. Call it again once there is job->data, since
 * only reading shows which files of a folder are inputs. */
minnow_status check_outputs(const Job *job);
/* With its dot; empty if there is none, or no path. */
const char *extension_of(const char *path);
/* Whether both lead to one regular file, or would once it was there. */
bool same_file(const char *path, const char *other_path);

/* recognise.c: whether a file is one that --log, or --plot, of any command wrote. */
bool is_log(const char *path);
bool is_plot(const char *path);

/* rescue.c */
typedef struct {
  const Job *job;
  minnow_status (*save)(const Job *job, const char *path); /* which says nothing of a failure */
  const char *suffix;                                      /* after the output's name */
  const char *own;                                         /* a file that it may replace, or NULL */
  char path[PATH_MAX];                                     /* where the work went */
} Rescue;
/* Saves under a free name, such as OUTPUT.interrupted.2, in the first folder that takes the file:
 * the output's, the current one, the home folder or a temporary one. False if none does. */
bool save_anywhere(const char *output, Rescue *rescue);
/* Whether it is a device or a pipe. */
bool is_stream(const char *path);

#endif
