/* The minnow tool, as one process. */
#include "arguments/arguments.h"

int main(int argc, char **argv) {
  return tool_run(argc, argv, (Ranks){.admit = refuse_shared_outputs});
}
