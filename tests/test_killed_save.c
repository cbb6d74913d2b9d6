/* A process that is killed at any point of a save leaves the old file or the new one, whole. */
#include "base/base.h"
#include "support/files.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { ROWS = 20, FEATURES = 50 };

typedef minnow_status (*Save)(const minnow_model *model, const char *path);

/* The writer syncs the new file, renames it, and then syncs the folder. */
typedef enum { NO_SYNC, FILE_SYNC, FOLDER_SYNC } Sync;
static int syncs_to_live;

static void die(int number) {
  (void)number;
  raise(SIGKILL);
}

int fsync(int descriptor) {
  if (syncs_to_live && !--syncs_to_live)
    die(0);
  return (int)syscall(SYS_fsync, descriptor);
}

/* Saves in a child that is killed on writing more than `bytes` bytes, or on reaching that sync. */
static void save_and_die(Save save, const minnow_model *model, rlim_t bytes, Sync sync) {
  pid_t child = fork();
  if (!child) {
    syncs_to_live = (int)sync;
    signal(SIGXFSZ, die);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
    _exit(save(model, "file"));
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void kill_at_each_point(Save save) {
  static uint8_t pixels[ROWS * FEATURES];
  int32_t labels[ROWS];
  for (int i = 0; i < ROWS * FEATURES; i++)
    labels[i % ROWS] = (pixels[i] = (uint8_t)(i * 37)) % 2;
  minnow_data *data;
  minnow_options *options;
  minnow_model *model;
  assert_ok(minnow_data_wrap(pixels, MINNOW_UINT8, ROWS, FEATURES, &data));
  assert_ok(minnow_data_set_labels(data, labels));
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", "dense(100) relu dense"));
  assert_ok(minnow_options_set(options, "epochs", "1"));
  assert_ok(minnow_options_set(options, "device", "cpu"));
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(minnow_train(model, data, NULL) || save(model, "old") || save(model, "file"));
  assert_ok(minnow_train(model, data, NULL) || save(model, "new"));

  size_t size;
  free(read_file("new", &size));
  const rlim_t cuts[] = {0, 4, 100, size / 2, size - 1}; /* in the length, header and tensors */
  for (size_t i = 0; i < COUNT(cuts); i++) {
    save_and_die(save, model, cuts[i], NO_SYNC);
    assert_same_files("file", "old");
  }
  save_and_die(save, model, size, FILE_SYNC);
  assert_same_files("file", "old");
  save_and_die(save, model, size, FOLDER_SYNC);
  assert_same_files("file", "new");
  minnow_model_free(model);
  minnow_options_free(options);
  minnow_data_free(data);
}

static void a_model(void **state) {
  (void)state;
  kill_at_each_point(minnow_model_save);
}

static void a_checkpoint(void **state) {
  (void)state;
  kill_at_each_point(minnow_model_save_checkpoint);
}

int main(void) {
  const struct CMUnitTest tests[] = {scratch_test(a_model), scratch_test(a_checkpoint)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
