/* Picks the command, runs it, and turns its outcome into an exit status. */
#include "arguments/arguments.h"
#include "commands/commands.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static minnow_status find_command(const char *name, const Command **command) {
  const char *names[COUNT(commands) + 3] = {"help", "--help", "--version"};
  for (size_t i = 0; i < COUNT(commands); i++) {
    names[i + 3] = commands[i]->name;
    if (!strcmp(name, commands[i]->name)) {
      *command = commands[i];
      return MINNOW_OK;
    }
  }
  const char *meant = minnow_suggest(name, names, COUNT(names));
  if (meant)
    return fail(MINNOW_BAD_USAGE, "there is no command \"%s\"; did you mean %s?", name, meant);
  if (*name == '-')
    return fail(MINNOW_BAD_USAGE, "a command comes before options such as %s; see minnow help",
                name);
  return fail(MINNOW_BAD_USAGE, "there is no command \"%s\"; see minnow help", name);
}

static bool asks_for_help(const char *word) {
  return !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
}

/* NVIDIA's driver spends half of its start on work queues, and only a sweep has use for many. */
static void spare_the_driver(const Command *command) {
  setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "1", false);
  if (command != &sweep_command)
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", false);
}

static minnow_status run(Job *job, char **words) {
  if (!words[0]) {
    print_overview(stderr);
    return MINNOW_BAD_USAGE;
  }
  if (!strcmp(words[0], "--version")) {
    if (words[1])
      return fail(MINNOW_BAD_USAGE, "--version takes no arguments");
    printf("minnow %s\n", minnow_version());
    return MINNOW_OK;
  }
  job->help = asks_for_help(words[0]);
  if (job->help && (!*++words || asks_for_help(words[0]))) {
    print_overview(stdout);
    return MINNOW_OK;
  }
  TRY(find_command(words[0], &job->command));
  TRY(parse_arguments(job, words + 1));
  spare_the_driver(job->command);
  if (!job->help && job->ranks.admit)
    TRY(job->ranks.admit(job));
  if (!job->help)
    return job->command->run(job);
  print_help(job->command);
  return MINNOW_OK;
}

static int exit_status(minnow_status status) {
  switch (status) {
  case MINNOW_STOPPED:
    return 128 + signal_received();
  case MINNOW_BAD_USAGE:
    return 2;
  case MINNOW_BAD_DATA:
    return 3;
  case MINNOW_NO_DEVICE:
    return 4;
  default:
    return 1;
  }
}

/* A closed standard descriptor would go to the next file opened, and our text with it. Writes to
 * the read-only placeholder fail as they would have. */
static void reserve_standard_descriptors(void) {
  int descriptor;
  do
    descriptor = open("/dev/null", O_RDONLY);
  while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  if (descriptor >= 0)
    close(descriptor);
}

int tool_run(int argc, char **argv, Ranks ranks) {
  reserve_standard_descriptors();
  setvbuf(stderr, NULL, _IOLBF, 0);
  if (ranks.rank && !freopen("/dev/null", "w", stdout))
    return 1;
  signals_catch();
  Job job = {.ranks = ranks, .began = seconds_now()};
  minnow_status status = run(&job, argv + (argc > 0));
  progress_clear();
  job_release(&job);
  if (!status)
    status = finish_results();
  return status ? exit_status(status) : job.found_fault;
}
