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

typedef struct Job Job;

/* Groups of options that the tool adds to those of minnow_option_group. */
enum {
  GROUP_EVERY = 1 << 16,
  GROUP_MODEL_OUTPUT = 1 << 17,
  GROUP_PREDICTION = 1 << 18,
  GROUP_BARE = 1 << 19, /* the part of MINNOW_GROUP_NET that describes bare weights */
};

typedef struct {
  const char *name, *summary, *example;
  bool takes_model, takes_data;
  unsigned groups;            /* of the options that it takes */
  const char *const *without; /* options of those groups that it has no use for, up to a NULL */
  minnow_status (*run)(Job *job);
} Command;

/* One run of a command. It owns its handles, which job_release frees. */
struct Job {
  const Command *command;
  const char *model_path, *data_path, *output_path;
  const char *layer; /* the value of --layer, or NULL */
  bool json, help, probabilities;
  const char *bare_option; /* one that was given and applies to bare weights alone */
  minnow_options *options;
  minnow_data *data;
  minnow_model *model;
  bool announced, table_begun, found_fault;
  double began, train_seconds;
  double part_start, part_size; /* the share of the job that the running library call covers */
};

extern const Command train_command, eval_command, predict_command, check_command, show_command,
    devices_command;

/* arguments.c */
/* The library's options, then the tool's own. NULL past the end. */
const minnow_option *option_at(size_t index);
/* The group under which `command` takes `option`, or 0 if it does not. */
unsigned option_group(const Command *command, const minnow_option *option);
minnow_status parse_arguments(Job *job, char **words);

/* help.c */
void print_overview(FILE *stream, const Command *const *commands, size_t count);
void print_help(const Command *command);

/* job.c */
/* Reads the data and the model of eval or predict. */
minnow_status job_load(Job *job, minnow_purpose purpose);
/* Refuses an output that is one of the files read so far, or that cannot be written. */
minnow_status job_check_output(const Job *job);
/* The minnow_observer of every command; its context is the Job. */
int job_observe(const minnow_event *event, void *context);
void job_done(const Job *job);
void job_release(Job *job);
size_t class_count(const minnow_model *model);

/* report.c */
/* Writes `text` with control characters and bytes that are not UTF-8 spelled as \xNN. */
void put_text(FILE *stream, const char *text);
/* One line, written as by put_text. */
PRINTF_LIKE void say(FILE *stream, const char *format, ...);
PRINTF_LIKE minnow_status fail(minnow_status status, const char *format, ...);
minnow_status out_of_memory(void);
/* Shows the library's message if `status` is a failure, and returns it. */
minnow_status reported(minnow_status status);
json_t *text_json(const char *text);
/* Rounded to `digits` significant digits; null if it is not finite. */
json_t *real_json(double value, int digits);
/* A score's error or rmse: NULL, to be left out, where it does not apply. */
json_t *figure_json(double value);
enum { SCORE_DIGITS = 9, TIME_DIGITS = 12 };
/* Prints one line of JSON, and takes `event`. NULL stands for a failed allocation. */
void emit(json_t *event);
/* Fails if any result could not be written to stdout. */
minnow_status finish_results(void);

/* number.c */
enum { NUMBER_SIZE = 20 };
/* Spells a finite number with no more digits than it needs to read back the same. Returns the end
 * of the text, which has no closing zero. */
char *spell_number(char *text, float value);

/* rows.c */
/* How predictions are laid out, and where they go. */
typedef struct {
  FILE *stream;
  bool terminal;
  enum { FORM_CSV, FORM_JSON, FORM_NPY } form;
  const minnow_model *model;
  const minnow_layer *layer; /* whose outputs the rows are */
  bool inner;                /* it was asked for, in place of the model's answers */
  size_t classes;            /* that the rows choose among; 0 if they are plain numbers */
  bool probabilities;
} Rows;
void write_header(const Rows *rows, size_t count);
/* outputs[layer->outputs] belong to row `index`. */
void write_row(const Rows *rows, size_t index, const float *outputs);

/* progress.c */
double seconds_now(void);
void progress_draw(const char *label, double fraction);
void progress_clear(void);

/* signals.c */
/* From now on SIGINT and SIGTERM end the process at once, with status 128 + the signal. */
void signals_catch(void);
/* From now on they are only recorded, so that the command can save or tidy its work. */
void signals_defer(void);
/* The signal that was recorded, or 0. */
int signal_received(void);

#endif
