/* Completion for bash and zsh: commands, their options, an option's choices, and files. */
#include "arguments/arguments.h"
#include "commands/commands.h"
#include "manual/manual.h"

static bool takes_file(const minnow_option *option) {
  const char *form = option->argument;
  return strstr(form, "FILE") || strstr(form, "DATA") || strstr(form, "MODEL");
}

/* The words among the alternatives: "cuda" of "cuda[:N]", and nothing of "N". */
static void print_choices(const minnow_option *option) {
  const char *form = option->argument;
  bool list = !strcmp(form, "A,B,...");
  for (size_t i = 0; (list || !strcmp(form, "LOSS")) && minnow_option_at(i); i++)
    if (!strcmp(minnow_option_at(i)->name, option->name)) /* it has that one's choices */
      form = minnow_option_at(i)->argument + (list ? strlen("auto|") : 0);
  for (; *form; form += strcspn(form, "|"), form += *form == '|') {
    int length = (int)strspn(form, "abcdefghijklmnopqrstuvwxyz-");
    printf("%.*s%s", length, form, length ? " " : "");
  }
}

static void print_command_names(void) {
  for (size_t i = 0; i < COUNT(commands); i++)
    printf("%s ", commands[i]->name);
}

/* ---- bash ---- */

static void print_bash_name(const minnow_option *option, const char *title) {
  (void)title;
  printf("--%s ", option->name);
}

static void print_bash_value(const minnow_option *option, const char *title) {
  (void)title;
  if (!option->argument)
    return;
  printf("      --%s) words='", option->name);
  print_choices(option);
  printf("'%s ;;\n", takes_file(option) ? "" : " files=");
}

void print_bash_completion(void) {
  printf("_minnow() {\n"
         "  local word=$2 before=$3 words= files=yes\n"
         "  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "  case $COMP_CWORD,${COMP_WORDS[1]} in\n"
         "    1,* | 2,help) words='");
  print_command_names();
  puts("help --version' files= ;;");
  for (size_t i = 0; i < COUNT(commands); i++) {
    printf("    *,%s) case $before in\n", commands[i]->name);
    each_option(commands[i], print_bash_value);
    printf("      *) [[ $word == -* ]] && words='");
    each_option(commands[i], print_bash_name);
    puts("' ;;\n    esac ;;");
  }
  puts("  esac\n"
       "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
       "  [[ $files ]] && compopt -o default 2>/dev/null\n"
       "  return 0\n"
       "}\n"
       "complete -F _minnow minnow minnow-mpi");
}

/* ---- zsh ---- */

/* Escapes text for single quotes, and for a field of _arguments. */
static void put_zsh(const char *text, size_t length) {
  for (const char *at = text; at < text + length; at++)
    if (*at == '\'')
      fputs("'\\''", stdout);
    else
      printf("%s%c", strchr("[]:\\", *at) ? "\\" : "", *at);
}

static void print_zsh_form(const minnow_option *option, const char *dashes, const char *name) {
  printf("    '%s%s%s%s[", list_separator(option) ? "*" : "", dashes, name,
         option->argument ? "=" : "");
  const char *aside = strstr(option->help, " (default");
  put_zsh(option->help, aside ? (size_t)(aside - option->help) : strlen(option->help));
  putchar(']');
  if (option->argument) {
    putchar(':');
    put_zsh(option->argument, strlen(option->argument));
    printf(takes_file(option) ? ":{_files; compadd -- " : ":(");
    print_choices(option);
    putchar(takes_file(option) ? '}' : ')');
  }
  puts("' \\");
}

static void print_zsh_option(const minnow_option *option, const char *title) {
  (void)title;
  print_zsh_form(option, "--", option->name);
  if (!strcmp(option->name, "output"))
    print_zsh_form(option, "-", "o");
}

void print_zsh_completion(void) {
  puts("#compdef minnow minnow-mpi\n\n"
       "if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then\n"
       "  local -a names=(");
  for (size_t i = 0; i < COUNT(commands); i++) {
    printf("    '%s:", commands[i]->name);
    put_zsh(commands[i]->summary, strlen(commands[i]->summary));
    puts("'");
  }
  puts("  )\n  _describe command names\n  return\nfi\n\n"
       "shift words\n(( CURRENT-- ))\ncase $words[1] in");
  for (size_t i = 0; i < COUNT(commands); i++) {
    printf("  %s) _arguments \\\n", commands[i]->name);
    each_option(commands[i], print_zsh_option);
    puts("    '*:file:_files' ;;");
  }
  puts("esac");
}
