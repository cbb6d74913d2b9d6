/* What the files of the minnow tool share. The tool knows the library by its public header alone.
 * A function here that returns a failure has already told the user why. */
#ifndef MINNOW_CLI_H
#define MINNOW_CLI_H

#include <jansson.h>
#include <minnow/minnow.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))
#define TRY(call)                                                                                  \
  do {                                                                                             \
    minnow_status tried = (call);                                                                  \
    if (tried)                                                                                     \
      return tried;                                                                                \
  } while (0)
/* For a call into the library, whose message has yet to be shown. */
#define CALL(call) TRY(reported(call))

enum { LABEL_SIZE = 1024 };
typedef struct {
  char text[LABEL_SIZE];
  int width; /* in columns of a terminal */
} Label;

typedef struct Job Job;

/* The processes that share a sweep, as minnow_sweep_share takes them. All zero for one alone. */
typedef struct {
  size_t rank, ranks, place, places;
  minnow_sender send;
  minnow_receiver receive;
  void *context;
  /* If not NULL, these may refuse: once the arguments are parsed, and just before the sweep runs.
   */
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

/* help.c */
extern const char data_help[];
/* Calls `visit` for each option of `command`. `title` is its section's if it is the first of that,
 * and else NULL. */
void each_option(const Command *command,
                 void (*visit)(const minnow_option *option, const char *title));
/* "predict MODEL DATA". Returns its length. */
int print_usage(FILE *stream, const Command *command);
void print_overview(FILE *stream);
void print_help(const Command *command);

/* job.c */
minnow_status job_read_for_training(Job *job);
/* Reads the model and the data of eval, or of predict, which gets the first part. */
minnow_status job_load(Job *job, minnow_purpose purpose);
/* Replaces job->data with the next part, or with NULL at the end. */
minnow_status job_next_part(Job *job);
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
/* Takes the status of the training, and returns that of the run so far. */
minnow_status save_model(Job *job, minnow_status trained);
/* For a stop that the library has not made itself. Returns MINNOW_STOPPED. */
minnow_status save_unfinished(Job *job);
/* Does nothing if there is no path. */
minnow_status save_file(const char *path, minnow_status (*write)(FILE *stream, const void *context),
                        const void *context);

/* outputs.c */
/* Refuses an output that cannot be written, is another output, or is an input. Call it again once
 * there is job->data, since only reading shows which files of a folder are inputs. */
minnow_status check_outputs(const Job *job);
/* With its dot; empty if there is none, or no path. */
const char *extension_of(const char *path);

/* sink.c */
typedef struct {
  FILE *stream;
  minnow_writer *file;
  minnow_status status; /* of the first failed write to `file` */
} Sink;
/* Takes a zeroed sink, which is to be closed even after a failure. No path means stdout. */
minnow_status sink_open(Sink *sink, const char *path);
/* Keeps the file only if all went well, which `status` says so far. */
minnow_status sink_close(Sink *sink, minnow_status status);

/* text.c */
/* Writes `text` with control characters and bytes that are not UTF-8 spelled as \xNN. */
void put_text(FILE *stream, const char *text);
/* A cell of CSV, which no spreadsheet will run. `suffix` is written as it is. */
void put_cell(FILE *stream, const char *text, const char *suffix, bool terminal);
void put_json_string(FILE *stream, const char *text);
json_t *text_json(const char *text);
/* `text` as put_text spells it, with its middle cut out if it is wider than `width`. */
Label label(const char *text, int width);
__attribute__((format(printf, 1, 2))) Label label_of(const char *format, ...);
/* The label of one of its owner's names, such as a model's classes. */
typedef Label Namer(const void *owner, size_t index, int width);
/* "a, b, c and 7 more", for most of a line. */
Label list_of(const void *owner, size_t count, Namer *name);
static inline const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

/* names.c */
enum { NAME_COLUMN = 48 }; /* the most that a name takes up in a table or a list */
size_t class_count(const minnow_model *model);
/* Of a table's columns; 0 for a model of other data. */
size_t input_count(const minnow_model *model);
size_t last_layer(const minnow_model *model);
/* NULL if it has none. */
const char *target_name(const minnow_model *model, size_t index);
/* A list of them; NULL if none has a name. */
json_t *target_names_json(const minnow_model *model);
Namer class_label, input_label, target_label;
/* The width of a table's column for these names. */
int widest(const minnow_model *model, size_t count, Namer *name, int least);

/* classes.c */
/* How many rows are of a class that the classifier does not know. */
size_t unknown_rows(const minnow_evaluation *evaluation);
/* Adds the figures of the classes, as with_key does. */
json_t *with_classes(json_t *event, const minnow_model *model, const minnow_evaluation *evaluation);
void print_classes(const minnow_model *model, const minnow_evaluation *evaluation);

/* report.c */
/* One line, written as by put_text. */
PRINTF_LIKE void say(FILE *stream, const char *format, ...);
PRINTF_LIKE minnow_status fail(minnow_status status, const char *format, ...);
minnow_status out_of_memory(void);
/* Shows the library's message if `status` is a failure, and returns it. */
minnow_status reported(minnow_status status);
/* Rounded to `digits` significant digits; null if it is not finite. */
json_t *real_json(double value, int digits);
/* A score's error or rmse: NULL, to be left out, where it does not apply. */
json_t *figure_json(double value);
/* NULL, to be left out, for 0. */
json_t *count_json(size_t count);
/* These take both values, and return the first; or NULL if memory ran out, now or for either. */
json_t *with_key(json_t *object, const char *key, json_t *value);
json_t *with_item(json_t *array, json_t *item);
enum { SCORE_DIGITS = 9, TIME_DIGITS = 12 };
/* Prints one line of JSON, and takes `event`. NULL stands for a failed allocation. */
void emit(json_t *event);
/* For results that were written with no flush of their own. */
void flush_results(void);
/* Fails if any result could not be written to stdout. */
minnow_status finish_results(void);

/* number.c */
/* Writes a finite number with no more digits than it needs to read back the same. */
void put_number(FILE *stream, float value);

/* progress.c */
double seconds_now(void);
enum { NO_FRACTION = -1 }; /* the title alone */
void progress_draw(const char *title, double fraction);
void progress_clear(void);

/* signals.c */
/* From now on SIGINT, SIGTERM and SIGHUP end the process at once, with status 128 + the signal. */
void signals_catch(void);
/* From now on they are only recorded, so that the command can save or tidy its work. */
void signals_defer(void);
/* The signal that was recorded, or 0. */
int signal_received(void);
/* Returns once one has been. */
void signals_wait(void);

/* watchdog.c */
/* Half a second after a signal, calls `save` on a thread of its own and ends the process. */
void watchdog_start(void (*save)(void *context), void *context);
/* It waits while it is held. Release it for good once the main thread is about to stop. */
void watchdog_hold(void);
void watchdog_release(bool for_good);

#endif
