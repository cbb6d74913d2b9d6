/* Writes the man page or a shell's completion, whichever the name of the file says. */
#include "files/files.h"
#include "manual/manual.h"

int main(int argc, char **argv) {
  if (argc != 2 || !freopen(argv[1], "w", stdout))
    return 1;
  const char *kind = extension_of(argv[1]);
  if (!strcmp(kind, ".bash"))
    print_bash_completion();
  else if (!strcmp(kind, ".zsh"))
    print_zsh_completion();
  else
    print_man_page();
  return ferror(stdout) || fclose(stdout);
}
