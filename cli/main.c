/* The minnow tool, as one process. */
#include "cli.h"

int main(int argc, char **argv) {
  return tool_run(argc, argv, (Ranks){0});
}
