/* Turns the words after the command into a Job. */
#include "arguments/arguments.h"
#include "commands/commands.h"

#include <stdlib.h>
#include <unistd.h>

#define OWN(name, argument, help, group)                                                           \
  { name, argument, NULL, help, (minnow_option_group)(group) }
static const minnow_option own_options[] = {
    OWN("output", "MODEL", "save the model there (default: it is not saved)",
        GROUP_TRAINING_OUTPUT),
    OWN("log", "FILE.csv", "write each epoch's scores there", GROUP_TRAINING_OUTPUT),
    OWN("plot", "FILE.svg", "draw them there as curves", GROUP_TRAINING_OUTPUT),
    OWN("output", "MODEL", "save the --top candidates there (default: nothing is saved)",
        GROUP_SWEEP_OUTPUT),
    OWN("log", "FILE.csv", "write each member's scores there, by epoch", GROUP_SWEEP_OUTPUT),
    OWN("plot", "FILE.svg", "draw the candidates' scores there, against each swept name",
        GROUP_SWEEP_OUTPUT),
    OWN("output", "FILE",
        "a .csv file, a .npy file for the float32 outputs, or a .png file for the feature maps of "
        "the first 32 rows (default: CSV on stdout)",
        GROUP_PREDICTION),
    OWN("probabilities", NULL, "add a column for each class", GROUP_PREDICTION),
    OWN("spread", NULL, "add the standard deviation of an ensemble's nets beside each mean",
        GROUP_PREDICTION),
    OWN("derivatives", NULL,
        "add the derivative of each output by each input, in the data's units; a .npy file gets "
        "only those",
        GROUP_PREDICTION),
    OWN("threshold", "[CLASS=]P",
        "of two classes, take that one, or else the later, where its probability is at least P",
        GROUP_EVALUATION | GROUP_PREDICTION),
    OWN("importance", NULL, "give each column's rise in the loss when it is shuffled",
        GROUP_EVALUATION),
    OWN("plot", "FILE.svg",
        "draw ROC and calibration curves there, or predicted against true, and any --importance",
        GROUP_EVALUATION),
    OWN("layer", "N", "give the outputs of layer N, counted from 0, in place of the answers",
        GROUP_PREDICTION),
    OWN("output", "FILE", "a .onnx file, or a .c file, which gets a .h beside it", GROUP_EXPORT),
    OWN("int8", "DATA", "quantise to int8, calibrated on those rows", GROUP_EXPORT),
    OWN("output", "MODEL", "save the model there", GROUP_IMPORT_OUTPUT),
    OWN("layers", "LAYERS", "the net, as for train (default: dense(400) relu dense(10))",
        GROUP_BENCH),
    OWN("shape", "N|CxHxW", "a row's inputs: a number of them, or an image (default: 1x28x28)",
        GROUP_BENCH),
    OWN("loss", "LOSS",
        "what a step lowers, as for train (default: mse for one output or after an activation "
        "other than softmax, else cross-entropy)",
        GROUP_BENCH),
    OWN("batch", "N", "rows in a step or a prediction (default: 64)", GROUP_BENCH),
    OWN("device", "A,B,...", "those to time (default: every usable one)", GROUP_BENCH),
    OWN("grid", "NAME=A,B,...",
        "time each value of a {NAME} in --layers, or of an option such as batch or threads; give "
        "it again for every combination",
        GROUP_BENCH),
    OWN("plot", "FILE.svg", "draw the times there, against the first name of the grid with numbers",
        GROUP_BENCH),
    OWN("profile", NULL, "say where the time went, by phase and by operation", GROUP_PROFILE),
    OWN("json", NULL, "print results as JSON, one event a line", GROUP_EVERY),
    OWN("help", NULL, "print this help", GROUP_EVERY),
};

static size_t library_option_count(void) {
  size_t count = 0;
  while (minnow_option_at(count))
    count++;
  return count;
}

const minnow_option *option_at(size_t index) {
  if (minnow_option_at(index))
    return minnow_option_at(index);
  index -= library_option_count();
  return index < COUNT(own_options) ? &own_options[index] : NULL;
}

static bool is(const minnow_option *option, const char *name) {
  return !strcmp(option->name, name);
}

/* Says why `command` has no option `name`. */
static minnow_status refuse(const Command *command, const char *name) {
  const char *names[library_option_count() + COUNT(own_options)];
  const minnow_option *option;
  size_t count = 0;
  bool exists = false;
  for (size_t i = 0; (option = option_at(i)); i++) {
    exists |= is(option, name);
    if (command == &train_command && is(option, name) && option_group(&sweep_command, option))
      return fail(MINNOW_BAD_USAGE,
                  "--%s is for many nets at once; write minnow sweep in place of minnow train",
                  name);
    if (option_group(command, option))
      names[count++] = option->name;
  }
  const char *meant = minnow_suggest(name, names, count);
  if (exists && meant && !strncmp(meant, name, strlen(name)))
    return fail(MINNOW_BAD_USAGE, "--%s does not apply to %s; did you mean --%s?", name,
                command->name, meant);
  if (exists)
    return fail(MINNOW_BAD_USAGE, "--%s does not apply to %s; see minnow %s --help", name,
                command->name, command->name);
  if (meant)
    return fail(MINNOW_BAD_USAGE, "there is no option --%s; did you mean --%s?", name, meant);
  return fail(MINNOW_BAD_USAGE, "there is no option --%s; see minnow %s --help", name,
              command->name);
}

const char *list_separator(const minnow_option *option) {
  if (is(option, "grid") || is(option, "range"))
    return ";";
  return option->argument && strstr(option->argument, "[,...]") ? "," : NULL;
}

static minnow_status add_to_list(minnow_options *options, const minnow_option *option,
                                 const char *more) {
  const char *name = option->name;
  char *list;
  if (asprintf(&list, "%s%s%s", minnow_options_get(options, name), list_separator(option), more) <
      0)
    return out_of_memory();
  minnow_status status = reported(minnow_options_set(options, name, list));
  free(list);
  return status;
}

/* Whether `value` is a list with commas. "0,001" is not: it has a decimal comma. */
static bool is_list(const char *value) {
  return strchr(value, ',') &&
         (strncmp(value, "0,", 2) || value[2 + strspn(value + 2, "0123456789")]);
}

static minnow_status set_in_library(Job *job, const minnow_option *option, const char *value) {
  minnow_status status = minnow_options_set(job->options, option->name, value);
  if (status == MINNOW_BAD_USAGE && job->command == &sweep_command && can_be_swept(option) &&
      is_list(value))
    return fail(status, "%s; to try each, write --grid %s=%s", minnow_error(), option->name, value);
  return reported(status);
}

/* `value` is NULL for a flag that stands alone. */
static minnow_status set_option(Job *job, const minnow_option *option, const char *value) {
  bool *own_flag = is(option, "json")            ? &job->json
                   : is(option, "help")          ? &job->help
                   : is(option, "probabilities") ? &job->probabilities
                   : is(option, "spread")        ? &job->spread
                   : is(option, "derivatives")   ? &job->derivatives
                   : is(option, "importance")    ? &job->importance
                   : is(option, "profile")       ? &job->profiled
                                                 : NULL;
  if (own_flag && value)
    return fail(MINNOW_BAD_USAGE, "--%s takes no value", option->name);
  if (option_group(job->command, option) == GROUP_BARE && !is(option, "shape") &&
      !is(option, "loss"))
    job->bare_option = option->name;
  if (own_flag)
    *own_flag = true;
  else if (is(option, "output"))
    job->output_path = value;
  else if (is(option, "int8"))
    job->data_path = value;
  else if (is(option, "log"))
    job->log_path = value;
  else if (is(option, "plot"))
    job->plot_path = value;
  else if (is(option, "layer"))
    job->layer = value;
  else if (is(option, "threshold"))
    job->threshold = value;
  else if (job->devices && is(option, "device"))
    return fail(MINNOW_BAD_USAGE, "give --device once, with all of them: --device %s,%s",
                job->devices, value);
  else if (job->command == &bench_command && is(option, "device"))
    job->devices = value;
  else if (value && job->command == &bench_command && is(option, "shape") &&
           !value[strspn(value, "0123456789")])
    TRY(set_in_library(job, option, label_of("1x%s", value).text));
  else if (value && list_separator(option) && was_typed(job, option->name))
    TRY(add_to_list(job->options, option, value));
  else
    TRY(set_in_library(job, option, value ? value : "true"));
  return json_object_set_new(job->typed, option->name, json_true()) ? out_of_memory() : MINNOW_OK;
}

/* Takes the option at **words, and moves on to its value if that is the next word. */
static minnow_status parse_option(Job *job, char ***words) {
  char *word = **words, *equals = strchr(word, '=');
  const char *value = equals ? equals + 1 : NULL;
  char typed[64];
  snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
  const char *name = !strcmp(typed, "-o") ? "output" : !strcmp(typed, "-h") ? "help" : typed + 2;
  if (name == typed + 2 && typed[1] != '-')
    return fail(MINNOW_BAD_USAGE, "there is no option %s; long options start with two dashes",
                typed);

  const minnow_option *option;
  for (size_t i = 0; (option = option_at(i)); i++)
    if (is(option, name) && option_group(job->command, option))
      break;
  if (!option)
    return refuse(job->command, name);
  const char *next = (*words)[1];
  if (option->argument && !value && next && strncmp(next, "--", 2) && strcmp(next, "-o"))
    value = *++*words;
  if (option->argument && (!value || !*value))
    return fail(MINNOW_BAD_USAGE, "%s needs a value: %s %s", typed, typed, option->argument);
  return set_option(job, option, value);
}

/* Where the next operand belongs, or NULL if the command has them all. */
static const char **next_operand(Job *job) {
  if (job->command->takes_model && !job->model_path)
    return &job->model_path;
  return job->command->takes_data && !job->data_path ? &job->data_path : NULL;
}

static minnow_status refuse_operand(const Job *job, const char *word) {
  const char *list = strchr(word, ':') ? "range" : "grid";
  if (job->command == &sweep_command && strchr(word, '='))
    return fail(MINNOW_BAD_USAGE,
                "\"%s\" is one argument too many; repeat --%s for each name: --%s %s", word, list,
                list, word);
  if (job->command->takes_data && !access(word, F_OK))
    return fail(MINNOW_BAD_USAGE,
                "\"%s\" is one argument too many; %s takes one data file or folder, and a file to "
                "write needs an option such as -o",
                word, job->command->name);
  return fail(MINNOW_BAD_USAGE,
              "\"%s\" is one argument too many (a value with blanks needs quotes); see minnow "
              "%s --help",
              word, job->command->name);
}

minnow_status parse_arguments(Job *job, char **words) {
  const char *command = job->command->name;
  if (!(job->typed = json_object()) || !(job->notes = json_object()))
    return out_of_memory();
  CALL(minnow_options_create(&job->options));
  minnow_options_observe(job->options, job_observe, job);
  for (bool options_ended = false; *words && !job->help; words++) {
    if (!options_ended && !strcmp(*words, "--"))
      options_ended = true;
    else if (!options_ended && (*words)[0] == '-' && (*words)[1])
      TRY(parse_option(job, &words));
    else if (next_operand(job))
      *next_operand(job) = *words;
    else
      return refuse_operand(job, *words);
  }
  if (!job->help && next_operand(job))
    return fail(MINNOW_BAD_USAGE, "%s needs %s, as in: %s", command,
                next_operand(job) == &job->model_path ? model_operand(job->command) : "DATA",
                job->command->example);
  if (job->profiled)
    CALL(minnow_profile_create(&job->profile));
  minnow_options_profile(job->options, job->profile);
  return MINNOW_OK;
}
