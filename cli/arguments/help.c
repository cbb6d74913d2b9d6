/* The help texts, laid out from the tables of commands and options. */
#include "arguments/arguments.h"
#include "commands/commands.h"

enum { HELP_COLUMN = 24, LINE_WIDTH = 80 };

static const struct {
  unsigned groups;
  const char *title;
} sections[] = {
    {GROUP_BENCH | MINNOW_GROUP_BENCH, "What to time"},
    {MINNOW_GROUP_SWEEP, "Sweep"},
    {MINNOW_GROUP_DATA | MINNOW_GROUP_TEST, "Data"},
    {MINNOW_GROUP_NET, "Net"},
    {GROUP_BARE, "For bare weights, such as PyTorch's"},
    {MINNOW_GROUP_IMPORT, "What the file does not say"},
    {MINNOW_GROUP_TRAINING, "Training"},
    {MINNOW_GROUP_CHECKPOINT, "Checkpoints"},
    {MINNOW_GROUP_DEVICE, "Device"},
    {GROUP_TRAINING_OUTPUT | GROUP_SWEEP_OUTPUT | GROUP_EVALUATION | GROUP_PREDICTION |
         GROUP_EXPORT | GROUP_IMPORT_OUTPUT | GROUP_PROFILE | GROUP_EVERY,
     "Output"},
};

const char data_help[] =
    "DATA is a table (.csv, .tsv, .txt or .data, gzipped or not; - is stdin), a .npy,\n"
    ".npz or IDX file, or a folder of PNG and JPEG images or of IDX files.\n";

void each_option(const Command *command,
                 void (*visit)(const minnow_option *option, const char *title)) {
  for (size_t section = 0; section < COUNT(sections); section++)
    for (size_t i = 0, shown = 0; option_at(i); i++)
      if (option_group(command, option_at(i)) & sections[section].groups)
        visit(option_at(i), shown++ ? NULL : sections[section].title);
}

bool has_plain_default(const minnow_option *option) {
  return option->argument && option->initial && !strstr(option->help, "(default:");
}

int print_usage(FILE *stream, const Command *command) {
  return fprintf(stream, "%s%s%s%s", command->name, command->takes_model ? " " : "",
                 command->takes_model ? model_operand(command) : "",
                 command->takes_data ? " DATA" : "");
}

void print_overview(FILE *stream) {
  fputs("minnow trains and runs small neural nets.\n\nUsage: minnow COMMAND [options]\n\n", stream);
  for (size_t i = 0; i < COUNT(commands); i++) {
    int column = fprintf(stream, "  ");
    column += print_usage(stream, commands[i]);
    fprintf(stream, "%*s%s\n", HELP_COLUMN - column, "", commands[i]->summary);
  }
  fprintf(stream,
          "\nminnow help COMMAND lists a command's options; minnow --version, the release.\n"
          "\nExample:\n  %s\n  %s\n",
          train_command.example, predict_command.example);
}

/* Prints a blank and `length` bytes of `text` in the help column. Returns the column reached. */
static int print_word(int column, const char *text, int length) {
  if (column + 1 + length > LINE_WIDTH) {
    putchar('\n');
    column = 0;
  }
  return column +
         printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, text);
}

static void print_option(const minnow_option *option, const char *title) {
  if (title)
    printf("\n%s:\n", title);
  int column = printf("  %s--%s", strcmp(option->name, "output") ? "" : "-o, ", option->name);
  if (option->argument)
    column += printf(" %s", option->argument);
  if (column > HELP_COLUMN - 2)
    column = LINE_WIDTH;
  for (const char *word = option->help; *word; word += strspn(word, " ")) {
    int length = (int)strcspn(word, " ");
    column = print_word(column, word, length);
    word += length;
  }
  if (has_plain_default(option)) {
    char initial[LINE_WIDTH];
    snprintf(initial, sizeof initial, "(default: %s)", option->initial);
    print_word(column, initial, (int)strlen(initial));
  }
  putchar('\n');
}

void print_help(const Command *command) {
  printf("Usage: minnow ");
  print_usage(stdout, command);
  printf(" [options]\n\n%s.\n%s", command->summary, command->takes_data ? data_help : "");
  each_option(command, print_option);
  printf("\nExample:\n  %s\n%s", command->example,
         command->more_examples ? command->more_examples : "");
}
