/* The option table, and a set of values for it. */
#ifndef MN_OPTIONS_H
#define MN_OPTIONS_H

#include "model/json.h"
#include "model/loss.h"

enum { MOST_IN_SEARCH = 4096 }; /* configurations */

typedef enum {
#define OPTION(id, ...) OPTION_##id,
#include "model/options.def"
#undef OPTION
  OPTION_COUNT
} OptionId;

/* Of an option's values other than its words. */
typedef enum {
  ONLY_WORDS,
  ANY_TEXT,
  A_FILE,
  A_FLAG,
  AN_INTEGER,
  A_REAL,
  A_SHAPE,
  A_LOSS
} OptionType;

struct minnow_options {
  char *given[OPTION_COUNT]; /* NULL where the default holds */
  bool of_model;             /* they are a part of one */
  bool in_training;          /* which is inside minnow_train */
  bool resumes_format_1;     /* "resume" was last set to a checkpoint of that format */
  /* "precision" bears on predictions too, as it has been set since their model was made, loaded or
   * trained. Otherwise it only says how the model trains. */
  bool precision_predicts;
  /* The preset's "weight-decay" and "l1", which follow the data; empty until that is seen. */
  struct {
    Phrase decay, l1;
  } penalties;
  minnow_observer observer;
  void *context;
  minnow_profile *profile; /* or NULL */
};

/* The readers take NULL for the defaults. Values were checked when they were set. */
const char *mn_option_text(const minnow_options *options, OptionId id);
bool mn_option_is(const minnow_options *options, OptionId id, const char *word);
bool mn_option_flag(const minnow_options *options, OptionId id);
/* 0 if the option is unset or holds a word such as "all". */
uint64_t mn_option_count(const minnow_options *options, OptionId id);
double mn_option_real(const minnow_options *options, OptionId id);
/* The file that "init" names, or NULL. */
const char *mn_option_init_file(const minnow_options *options);
/* What "init" says of weights that are drawn, which is START_RANDOM beside a file. */
typedef enum { START_RANDOM, START_IDENTITY, START_ZEROS } Start;
Start mn_option_start(const minnow_options *options);
/* "threads", or the cores if they are fewer. */
size_t mn_option_threads(const minnow_options *options);
/* All zero if the option is unset. */
Shape mn_option_shape(const minnow_options *options, OptionId id);
/* The LOSS_ value that "loss" names, or NO_LOSS. */
int mn_option_loss(const minnow_options *options);
/* Whether "loss", or without that "target-scale", says that the targets are amounts. */
bool mn_option_regresses(const minnow_options *options);
/* Whether it was set, even if to its default. */
bool mn_option_given(const minnow_options *options, OptionId id);

/* Whether the optimiser shrinks a parameter directly, as AdamW does. */
static inline bool decouples_decay(const minnow_options *options) {
  return mn_option_is(options, OPTION_OPTIMIZER, "adamw") ||
         mn_option_is(options, OPTION_OPTIMIZER, "muon");
}
static inline bool has_preset(const minnow_options *options) {
  return options && options->given[OPTION_PRESET] &&
         strcmp(options->given[OPTION_PRESET], "none") != 0;
}
static inline bool has_table_preset(const minnow_options *options) {
  return has_preset(options) && mn_option_is(options, OPTION_PRESET, "table");
}
static inline bool has_image_preset(const minnow_options *options) {
  return has_preset(options) && !has_table_preset(options);
}
/* Whether a new model's net is left to minnow, and is to be one of this release's. */
bool mn_wants_default_net(const minnow_options *options);
/* Whether a new model of flat rows would have the preset "table", even if it is not given. */
bool mn_wants_table_preset(const minnow_options *options);

/* OPTION_COUNT if there is none of that name. */
OptionId mn_option_find(const char *name);
/* Whether it could be set to that. */
Status mn_option_check(OptionId id, const char *value);
/* Whether the value stands for itself, as "all" does. */
bool mn_option_is_word(OptionId id, const char *value);
OptionType mn_option_type(OptionId id);
/* Whether a model file records it. */
bool mn_option_stored(OptionId id);
/* By meaning, as a model file would record them. */
bool mn_options_agree(const minnow_options *one, const minnow_options *other, OptionId id);
/* Whether it is unset, or might as well be. */
bool mn_option_at_default(const minnow_options *options, OptionId id);
/* The value of one that is set, for a message. */
Phrase mn_option_shown(const minnow_options *options, OptionId id);

/* Fails while their model trains, as the device would not see a change. */
Status mn_options_idle(const minnow_options *options);
Status mn_option_set(minnow_options *options, OptionId id, const char *value);
/* Unsets one that has done its work, even in training. */
void mn_option_forget(minnow_options *options, OptionId id);
/* Fills a zeroed `copy`. `options` may be NULL. */
Status mn_options_copy(minnow_options *copy, const minnow_options *options);
void mn_options_release(minnow_options *options);

/* Of an option that has a value. NULL if out of memory. */
json_t *mn_option_to_json(const minnow_options *options, OptionId id);
/* The options that shape a result, as an object for the model file. NULL if out of memory. */
json_t *mn_options_to_json(const minnow_options *options);
/* Those whose name or value only a later release knows go into a new object in *foreign, which
 * stays NULL if there are none, and is to be released even after a failure. */
Status mn_options_from_json(minnow_options *options, json_t *object, json_t **foreign);
/* The first of those, for a message: "--optimizer lion". */
Phrase mn_foreign_text(json_t *foreign);

/* A checkpoint holds a hash of its rows as a step read them, so its run can only go on if they are
 * read, split and scaled as when it began. The rules that format 2 added are then off. */
static inline bool follows_format_1(const minnow_options *options) {
  return options && options->resumes_format_1;
}

static inline minnow_profile *profile_of(const minnow_options *options) {
  return options ? options->profile : NULL;
}

/* Tells the observer. MINNOW_STOPPED if it asks for that. */
Status mn_emit(const minnow_options *options, const minnow_event *event);
void mn_note(const minnow_options *options, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
