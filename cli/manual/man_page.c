/* minnow(1), in roff. */
#include "arguments/arguments.h"
#include "commands/commands.h"
#include "manual/manual.h"

/* Escapes text for roff. Dashes stay dashes, so that options can be searched for and pasted. */
static void put(const char *text) {
  fputs("\\&", stdout);
  for (; *text; text++)
    if (strchr("-\\'", *text))
      fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
    else
      fputs(*text == '\n' && text[1] ? "\n\\&" : (char[]){*text, 0}, stdout);
}

static void print_option(const minnow_option *option, const char *title) {
  if (title)
    printf(".SS %s\n", title);
  printf(".TP\n\\fB");
  put(strcmp(option->name, "output") ? "--" : "-o, --");
  put(option->name);
  printf("\\fR%s\\fI", option->argument ? " " : "");
  put(option->argument ? option->argument : "");
  printf("\\fR\n");
  put(option->help);
  if (has_plain_default(option))
    put(label_of(" (default: %s)", option->initial).text);
  putchar('\n');
}

static void print_command(const Command *command) {
  printf(".SH minnow ");
  print_usage(stdout, command);
  printf("\n%s.\n.PP\n.EX\n  ", command->summary);
  put(command->example);
  putchar('\n');
  if (command->more_examples)
    put(command->more_examples);
  puts(".EE");
  each_option(command, print_option);
}

void print_man_page(void) {
  puts(".TH MINNOW 1 \"\" \"minnow " MINNOW_VERSION "\"\n.nh\n.ad l\n"
       ".SH NAME\nminnow \\- train and run small neural nets\n.SH SYNOPSIS");
  for (size_t i = 0; i < COUNT(commands); i++) {
    printf(".B minnow ");
    print_usage(stdout, commands[i]);
    puts("\n.RI [ options ]\n.br");
  }
  puts(".SH DESCRIPTION\nResults go to stdout, and progress, notes and errors to stderr.\n.PP");
  put(data_help);
  for (size_t i = 0; i < COUNT(commands); i++)
    print_command(commands[i]);
  puts(".SH EXIT STATUS\n0 done; 1 the run failed; 2 wrong usage; 3 a bad data or model file;\n"
       "4 the device is not available; 130 and 143 for SIGINT and SIGTERM.\n"
       ".SH SEE ALSO\nThe whole manual is in\n.IR share/doc/minnow ,\nunder the prefix that minnow "
       "is installed in.");
}
