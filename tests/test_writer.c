/* Files appear whole or not at all. */
#include "support/files.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

static minnow_status save(const char *path, const char *text) {
  minnow_writer *output;
  minnow_status status = minnow_writer_open(path, &output);
  if (!status)
    status = minnow_writer_write(output, text, strlen(text));
  if (!status)
    status = minnow_writer_commit(output);
  minnow_writer_free(output);
  return status;
}

/* Also that no temporary file is left. */
static void assert_holds(const char *path, const char *text) {
  size_t size;
  char *bytes = (char *)read_file(path, &size);
  assert_string_equal(bytes, text);
  free(bytes);
  glob_t found;
  assert_int_equal(glob(".minnow-*", 0, NULL, &found), GLOB_NOMATCH);
  globfree(&found);
}

static mode_t mode_of(const char *path) {
  struct stat facts;
  assert_int_equal(lstat(path, &facts), 0);
  return facts.st_mode;
}

static void nothing_changes_before_the_commit(void **state) {
  (void)state;
  assert_ok(minnow_writer_check("file"));
  assert_int_equal(access("file", F_OK), -1);
  assert_ok(save("file", "old"));
  minnow_writer *output;
  assert_ok(minnow_writer_open("file", &output));
  assert_ok(minnow_writer_write(output, "new", 3));
  minnow_writer_free(output);
  assert_holds("file", "old");
  assert_ok(save("file", "new"));
  assert_holds("file", "new");
}

static void a_failed_write_keeps_the_old_file(void **state) {
  (void)state;
  static const char large[1 << 16];
  write_text("file", "old");
  minnow_writer *output;
  assert_ok(minnow_writer_open("file", &output));
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
  minnow_status status = minnow_writer_write(output, large, sizeof large);
  setrlimit(RLIMIT_FSIZE, &limit);
  assert_fails(status, MINNOW_WRITE_FAILED, "cannot write file");
  assert_fails(minnow_writer_commit(output), MINNOW_WRITE_FAILED, "failed write");
  minnow_writer_free(output);
  assert_holds("file", "old");
}

static void permissions_are_kept_or_follow_the_umask(void **state) {
  (void)state;
  mode_t before = umask(027);
  assert_ok(save("file", "old"));
  assert_int_equal(mode_of("file") & 0777, 0640);
  chmod("file", 0664);
  assert_ok(save("file", "new"));
  assert_int_equal(mode_of("file") & 0777, 0664);
  umask(before);
}

static void links_are_followed(void **state) {
  (void)state;
  mkdir("folder", 0777);
  assert_int_equal(symlink("folder/next", "link") || symlink("file", "folder/next"), 0);
  assert_ok(save("link", "made"));
  assert_ok(save("link", "replaced"));
  assert_holds("folder/file", "replaced");
  assert_true(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("folder/next")));
  assert_int_equal(symlink("loop", "loop"), 0);
  assert_fails(save("loop", "text"), MINNOW_WRITE_FAILED, "loop");
}

static void pipes_and_descriptors_are_written_directly(void **state) {
  (void)state;
  assert_int_equal(mkfifo("pipe", 0666), 0);
  assert_ok(minnow_writer_check("pipe")); /* with no reader, opening it would hang */
  int descriptor = open("pipe", O_RDONLY | O_NONBLOCK);
  assert_ok(save("pipe", "text"));
  char text[32];
  assert_int_equal(read(descriptor, text, sizeof text), 4);
  close(descriptor);

  if (access("/dev/fd", F_OK)) /* a bare chroot */
    skip();
  write_text("log", "one ");
  descriptor = open("log", O_WRONLY | O_APPEND);
  snprintf(text, sizeof text, "/dev/fd/%d", descriptor);
  assert_ok(save(text, "two"));
  close(descriptor);
  assert_holds("log", "one two");
}

static void bad_targets_are_refused(void **state) {
  (void)state;
  write_text("kept", "old");
  chmod("kept", 0444);
  const char *cases[][2] = {{".", "is a folder"}, {"no/file", "not exist"}, {"kept", "read-only"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    assert_fails(minnow_writer_check(cases[i][0]), MINNOW_WRITE_FAILED, cases[i][1]);
    assert_fails(save(cases[i][0], "new"), MINNOW_WRITE_FAILED, cases[i][1]);
  }
  assert_fails(minnow_writer_check(""), MINNOW_BAD_USAGE, "no name");
  assert_holds("kept", "old");
}

static void *save_often(void *failures) {
  for (int i = 0; i < 10; i++)
    *(int *)failures += save("file", "whole") != MINNOW_OK;
  return NULL;
}

static void threads_may_share_a_target(void **state) {
  (void)state;
  pthread_t threads[4];
  int failures[4] = {0};
  for (int i = 0; i < 4; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, save_often, &failures[i]), 0);
  for (int i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(failures[i], 0);
  }
  assert_holds("file", "whole");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(nothing_changes_before_the_commit),
      scratch_test(a_failed_write_keeps_the_old_file),
      scratch_test(permissions_are_kept_or_follow_the_umask),
      scratch_test(links_are_followed),
      scratch_test(pipes_and_descriptors_are_written_directly),
      scratch_test(bad_targets_are_refused),
      scratch_test(threads_may_share_a_target),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
