/* Runs a command, and then prints the most bytes of memory that it held. Linux starts that count
 * from the size of the parent, which must therefore be much smaller than Python. */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
  pid_t child;
  int ending;
  struct rusage usage;
  if (count < 2 || posix_spawnp(&child, words[1], NULL, NULL, words + 1, environ) ||
      wait4(child, &ending, 0, &usage) < 0)
    return 127;
  printf("%ld\n", usage.ru_maxrss * 1024);
  return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
}
