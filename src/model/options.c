/* Checks and keeps the values of the options in options.def, and calls their observer. */
#include "model/options.h"

#include "base/host.h"
#include "model/file.h"
#include "model/neutral.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  minnow_option about;
  const char *words; /* "a|b[:N]": values that stand for themselves; NULL if there are none */
  OptionType type;
  uint64_t least, most; /* of an integer */
  double low, high;     /* of a real, */
  const char *range;    /* and in words */
  bool stored;
} Option;

#define TEXT(shown) .about.argument = (shown), .type = ANY_TEXT
#define FLAG .words = "true|false", .type = A_FLAG
#define CHOICE(list) .about.argument = (list), .words = (list)
#define CHOICE_OR_FILE(list) .about.argument = list "|FILE", .words = (list), .type = A_FILE
#define INTEGER(from, to) .about.argument = "N", .type = AN_INTEGER, .least = (from), .most = (to)
#define INTEGER_OR(word, from, to)                                                                 \
  .about.argument = "N|" word, .words = (word), .type = AN_INTEGER, .least = (from), .most = (to)
#define REAL(shown, from, to)                                                                      \
  .about.argument = (shown), .type = A_REAL, .low = (from), .high = (to), .range = #from " to " #to
#define LOSS_TEXT .about.argument = LOSS_CHOICES, .type = A_LOSS
#define SHAPE .about.argument = "CxHxW", .type = A_SHAPE

#define ADAM_RATE "0.001"
#define SGD_RATE "0.1"
#define ADAMW_DECAY "0.01"
#define MUON_MOMENTUM "0.95"
#define LISTED(id, name, ...) name ", "

static const Option table[OPTION_COUNT] = {
#define OPTION(id, name_, group_, type_, initial_, stored_, help_)                                 \
  {.about.name = (name_),                                                                          \
   .about.group = MINNOW_GROUP_##group_,                                                           \
   .about.initial = (initial_),                                                                    \
   .about.help = (help_),                                                                          \
   .stored = (stored_),                                                                            \
   type_},
#include "model/options.def"
#undef OPTION
};

const minnow_option *minnow_option_at(size_t index) {
  return index < OPTION_COUNT ? &table[index].about : NULL;
}

OptionId mn_option_find(const char *name) {
  OptionId id = 0;
  while (id < OPTION_COUNT && strcmp(table[id].about.name, name) != 0)
    id++;
  return id;
}

bool mn_option_is_word(OptionId id, const char *value) {
  for (const char *word = table[id].words; word; word = strchr(word, '|')) {
    word += *word == '|';
    size_t length = strcspn(word, "|[");
    if (strncmp(word, value, length) != 0)
      continue;
    uint64_t number;
    if (!value[length] || (word[length] == '[' && value[length] == ':' &&
                           mn_parse_count(value + length + 1, &number) && number <= INT32_MAX))
      return true;
  }
  return false;
}

/* "CxHxW", or "HxW" for one channel. */
static bool parse_shape(const char *text, Shape *shape) {
  uint64_t sizes[4] = {1}, product = 1;
  size_t count = 0;
  do {
    char digits[16];
    size_t length = strcspn(text, "xX");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    if (count == 3 || length >= sizeof digits || !mn_parse_count(digits, &sizes[++count]) ||
        !sizes[count] || sizes[count] > MAX_FEATURES / product)
      return false;
    product *= sizes[count];
    text += length;
  } while (*text++);
  if (count > 1)
    *shape = (Shape){sizes[count - 2], sizes[count - 1], sizes[count]};
  return count > 1;
}

Status mn_option_check(OptionId id, const char *value) {
  const Option *option = &table[id];
  const char *name = option->about.name;
  uint64_t count;
  double number;
  if (mn_option_is_word(id, value))
    return MINNOW_OK;
  switch (option->type) {
  case ANY_TEXT:
  case A_FILE:
    return *value ? MINNOW_OK : FAIL(MINNOW_BAD_USAGE, "--%s is empty", name);
  case AN_INTEGER:
    if (mn_parse_count(value, &count) && count >= option->least && count <= option->most)
      return MINNOW_OK;
    return FAIL(MINNOW_BAD_USAGE,
                "--%s takes a whole number from %" PRIu64 " to %" PRIu64 "%s%s, not \"%s\"", name,
                option->least, option->most, option->words ? " or " : "",
                option->words ? option->words : "", value);
  case A_REAL:
    if (mn_parse_real(value, &number) && number >= option->low && number <= option->high)
      return MINNOW_OK;
    return FAIL(
        MINNOW_BAD_USAGE, "--%s takes a number from %s, not \"%s\"%s", name, option->range, value,
        strchr(value, ',') && !strchr(value, '.') ? "; write a decimal point, not a comma" : "");
  case A_LOSS:
    return mn_loss_parse(value, &(LossArguments){0});
  case A_SHAPE:
    if (parse_shape(value, &(Shape){0}))
      return MINNOW_OK;
    return FAIL(MINNOW_BAD_USAGE,
                "--%s takes CxHxW or HxW, such as 3x32x32, of 1 to %zu values in all, not \"%s\"",
                name, MAX_FEATURES, value);
  default:
    return FAIL(MINNOW_BAD_USAGE, "--%s takes %s, not \"%s\"", name, option->words, value);
  }
}

Status mn_options_idle(const minnow_options *options) {
  if (options->in_training)
    return FAIL(MINNOW_BAD_USAGE, "a model cannot change while it trains; stop minnow_train, "
                                  "make the change and call it again");
  return MINNOW_OK;
}

Status mn_option_set(minnow_options *options, OptionId id, const char *value) {
  TRY(mn_options_idle(options));
  if (options->of_model && table[id].about.group == MINNOW_GROUP_NET)
    return FAIL(MINNOW_BAD_USAGE, "--%s cannot change once the model exists", table[id].about.name);
  char *copy = NULL;
  if (value) {
    TRY(mn_option_check(id, value));
    TRY(table[id].type == A_LOSS ? mn_loss_spell(value, &copy) : mn_format(&copy, "%s", value));
  }
  free(options->given[id]);
  options->given[id] = copy;
  return MINNOW_OK;
}

void mn_option_forget(minnow_options *options, OptionId id) {
  free(options->given[id]);
  options->given[id] = NULL;
}

/* What is wrong with the file is for the run to say. */
static Status set_resume(minnow_options *options, const char *path) {
  int format = 0;
  if (path)
    TRY(mn_file_format(path, &format));
  TRY(mn_option_set(options, OPTION_RESUME, path));
  options->resumes_format_1 = format == 1;
  return MINNOW_OK;
}

static Status set_precision(minnow_options *options, const char *value) {
  TRY(mn_option_set(options, OPTION_PRECISION, value));
  options->precision_predicts = options->of_model;
  return MINNOW_OK;
}

minnow_status minnow_options_set(minnow_options *options, const char *name, const char *value) {
  NEED(options);
  NEED(name);
  OptionId id = mn_option_find(name);
  if (id == OPTION_RESUME)
    return set_resume(options, value);
  if (id == OPTION_PRECISION)
    return set_precision(options, value);
  if (id < OPTION_COUNT)
    return mn_option_set(options, id, value);
  const char *names[OPTION_COUNT];
  for (size_t i = 0; i < OPTION_COUNT; i++)
    names[i] = table[i].about.name;
  return FAIL(MINNOW_BAD_USAGE, "there is no option \"%s\"%s", name,
              mn_did_you_mean(name, names, OPTION_COUNT).text);
}

bool mn_option_given(const minnow_options *options, OptionId id) {
  return options && options->given[id];
}

/* What a preset has in place of the usual default, or NULL. */
static const char *preset_default(const minnow_options *options, OptionId id) {
  if (id == OPTION_OPTIMIZER || id == OPTION_AVERAGE)
    return id == OPTION_AVERAGE ? "0.1" : "adamw";
  if (id == OPTION_WEIGHT_DECAY || id == OPTION_L1) {
    const char *text = (id == OPTION_L1 ? &options->penalties.l1 : &options->penalties.decay)->text;
    return *text && decouples_decay(options) ? text : NULL;
  }
  if ((id != OPTION_LR && id != OPTION_BETA2) || mn_option_is(options, OPTION_OPTIMIZER, "sgd"))
    return NULL;
  return id == OPTION_LR ? "0.003" : "0.95";
}

bool mn_wants_default_net(const minnow_options *options) {
  return !mn_option_given(options, OPTION_LAYERS) && !mn_option_init_file(options) &&
         !follows_format_1(options);
}

bool mn_wants_table_preset(const minnow_options *options) {
  return mn_option_given(options, OPTION_PRESET)
             ? has_table_preset(options)
             : (!mn_option_given(options, OPTION_LAYERS) ||
                mn_option_given(options, OPTION_SEARCH)) &&
                   !mn_option_given(options, OPTION_SHAPE) && !mn_option_init_file(options) &&
                   !follows_format_1(options);
}

static const char *default_of(const minnow_options *options, OptionId id) {
  if (has_preset(options) && preset_default(options, id))
    return preset_default(options, id);
  if (id == OPTION_LR)
    return mn_option_is(options, OPTION_OPTIMIZER, "sgd") ? SGD_RATE : ADAM_RATE;
  if (id == OPTION_WEIGHT_DECAY)
    return decouples_decay(options) ? ADAMW_DECAY : "0";
  if (id == OPTION_MOMENTUM)
    return mn_option_is(options, OPTION_OPTIMIZER, "muon") ? MUON_MOMENTUM : "0";
  return table[id].about.initial;
}

const char *mn_option_text(const minnow_options *options, OptionId id) {
  return mn_option_given(options, id) ? options->given[id] : default_of(options, id);
}

const char *minnow_options_get(const minnow_options *options, const char *name) {
  OptionId id = mn_option_find(name);
  return id < OPTION_COUNT ? mn_option_text(options, id) : NULL;
}

bool mn_option_is(const minnow_options *options, OptionId id, const char *word) {
  const char *text = mn_option_text(options, id);
  return text && !strcmp(text, word);
}

bool mn_option_flag(const minnow_options *options, OptionId id) {
  return mn_option_is(options, id, "true");
}

uint64_t mn_option_count(const minnow_options *options, OptionId id) {
  const char *text = mn_option_text(options, id);
  uint64_t count;
  return text && mn_parse_count(text, &count) ? count : 0;
}

double mn_option_real(const minnow_options *options, OptionId id) {
  const char *text = mn_option_text(options, id);
  double number;
  return text && mn_parse_real(text, &number) ? number : 0;
}

const char *mn_option_init_file(const minnow_options *options) {
  const char *text = mn_option_text(options, OPTION_INIT);
  return mn_option_is_word(OPTION_INIT, text) ? NULL : text;
}

Start mn_option_start(const minnow_options *options) {
  return mn_option_is(options, OPTION_INIT, "zeros")      ? START_ZEROS
         : mn_option_is(options, OPTION_INIT, "identity") ? START_IDENTITY
                                                          : START_RANDOM;
}

int mn_option_loss(const minnow_options *options) {
  return mn_loss_find(mn_option_text(options, OPTION_LOSS));
}

bool mn_option_regresses(const minnow_options *options) {
  return mn_option_given(options, OPTION_LOSS) ? is_regression(mn_option_loss(options))
                                               : mn_option_is(options, OPTION_TARGET_SCALE, "log");
}

size_t mn_option_threads(const minnow_options *options) {
  size_t asked = mn_option_count(options, OPTION_THREADS), cores = (size_t)mn_host_cores();
  return asked ? min_size(asked, cores) : cores;
}

Shape mn_option_shape(const minnow_options *options, OptionId id) {
  Shape shape = {0};
  if (mn_option_given(options, id))
    parse_shape(options->given[id], &shape);
  return shape;
}

minnow_status minnow_options_create(minnow_options **options) {
  NEED_OUT(options);
  return ALLOCATE(*options, 1);
}

Status mn_options_copy(minnow_options *copy, const minnow_options *options) {
  if (!options)
    return MINNOW_OK;
  minnow_options_observe(copy, options->observer, options->context);
  minnow_options_profile(copy, options->profile);
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    TRY(mn_option_set(copy, id, options->given[id]));
  copy->penalties = options->penalties;
  copy->resumes_format_1 = options->resumes_format_1;
  return MINNOW_OK;
}

void mn_options_release(minnow_options *options) {
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    free(options->given[id]);
}

void minnow_options_free(minnow_options *options) {
  if (!options || options->of_model)
    return;
  mn_options_release(options);
  free(options);
}

OptionType mn_option_type(OptionId id) {
  return table[id].type;
}

bool mn_option_stored(OptionId id) {
  return table[id].stored;
}

bool mn_options_agree(const minnow_options *one, const minnow_options *other, OptionId id) {
  const char *text = mn_option_text(one, id), *other_text = mn_option_text(other, id);
  if (!text || !other_text)
    return text == other_text;
  if (mn_option_is_word(id, text) || mn_option_is_word(id, other_text))
    return !strcmp(text, other_text);
  if (table[id].type == AN_INTEGER)
    return mn_option_count(one, id) == mn_option_count(other, id);
  if (table[id].type == A_REAL)
    return mn_option_real(one, id) == mn_option_real(other, id);
  return table[id].type == A_FILE || !strcmp(text, other_text);
}

bool mn_option_at_default(const minnow_options *options, OptionId id) {
  minnow_options usual = *options;
  usual.given[id] = NULL;
  return mn_options_agree(options, &usual, id);
}

Phrase mn_option_shown(const minnow_options *options, OptionId id) {
  return table[id].type == A_REAL ? mn_exact_real_text(mn_option_real(options, id))
                                  : mn_excerpt(mn_option_text(options, id));
}

void minnow_options_observe(minnow_options *options, minnow_observer observer, void *context) {
  options->observer = observer;
  options->context = context;
}

void minnow_options_profile(minnow_options *options, minnow_profile *profile) {
  options->profile = profile;
}

Status mn_emit(const minnow_options *options, const minnow_event *event) {
  bool stop = options && options->observer && options->observer(event, options->context);
  return stop && event->kind != MINNOW_EVENT_NOTE ? FAIL(MINNOW_STOPPED, "stopped on request")
                                                  : MINNOW_OK;
}

void mn_note(const minnow_options *options, const char *format, ...) {
  char message[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  Neutral neutral = neutral_begin();
  vsnprintf(message, sizeof message, format, arguments);
  neutral_end(neutral);
  va_end(arguments);
  mn_emit(options, &(minnow_event){.kind = MINNOW_EVENT_NOTE, .message = message});
}
