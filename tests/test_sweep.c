/* The public calls of a sweep: ranking, and the same results however the work is cut up. */
#include "sweep/scheduler.h"
#include "sweep/sweep.h"

#include "support/checksum.h"
#include "support/sweeps.h"

#include <sys/wait.h>

static Watched other;

static int end(void **state) {
  close_sweep(&whole);
  close_sweep(&other);
  return leave_scratch(state);
}

static void candidates_are_ranked_by_the_mean_of_their_folds(void **state) {
  (void)state;
  const minnow_sweep_info *info = minnow_sweep_describe(whole.sweep);
  assert_int_equal(info->finished, MEMBERS);
  assert_int_equal(info->diverged, MEMBERS / 3);
  assert_true(info->train_seconds > 0);
  minnow_candidate last = {0};
  for (size_t rank = 0; rank < CANDIDATES; rank++) {
    minnow_candidate candidate = *minnow_cursor_candidate(whole.cursor, rank);
    bool sound = rank < CANDIDATES * 2 / 3;
    assert_int_equal(!strcmp(candidate.values[0], "1e30"), !sound);
    assert_int_equal(candidate.diverged, !sound);
    double sum = 0, squares = 0;
    for (size_t fold = 0; fold < FOLDS; fold++) {
      const minnow_member *member = minnow_cursor_member(whole.cursor, candidate.id * FOLDS + fold);
      assert_int_equal(member->seed, candidate.seed);
      assert_int_equal(member->validation->rows, SWEEP_ROWS / FOLDS);
      assert_null(member->test);
      sum += member->validation->loss;
      squares += pow(member->validation->loss - candidate.mean, 2);
    }
    if (sound) {
      assert_true(candidate.mean == sum / FOLDS && candidate.mean >= last.mean);
      assert_true(fabs(candidate.spread - sqrt(squares / (FOLDS - 1))) < 1e-12);
    } else {
      assert_true(isnan(candidate.mean) && (!last.diverged || last.id < candidate.id));
    }
    last = candidate;
  }
  assert_null(minnow_cursor_candidate(whole.cursor, CANDIDATES));
  assert_null(minnow_cursor_member(whole.cursor, MEMBERS));
  assert_int_equal(minnow_cursor_epoch(whole.cursor, 0, 3)->epoch, 3);
  assert_true(minnow_cursor_epoch(whole.cursor, 0, 3)->train->loss ==
              minnow_cursor_member(whole.cursor, 0)->train->loss);
  assert_null(minnow_cursor_epoch(whole.cursor, 0, 4));
}

static void two_cursors_hold_two_results(void **state) {
  (void)state;
  minnow_cursor *second;
  assert_ok(minnow_cursor_create(whole.sweep, &second));
  const minnow_candidate *best = minnow_cursor_candidate(whole.cursor, 0);
  const minnow_candidate *worst = minnow_cursor_candidate(second, CANDIDATES - 1);
  assert_string_equal(minnow_cursor_member(whole.cursor, worst->id * FOLDS)->values[0], "1e30");
  assert_string_equal(worst->values[0], "1e30");
  assert_string_not_equal(best->values[0], "1e30");
  assert_true(worst->diverged && !best->diverged && isfinite(best->validation->loss));
  minnow_cursor_free(second);
}

static void only_the_leaders_keep_their_weights(void **state) {
  (void)state;
  Results *results = &whole.sweep->results;
  for (size_t rank = 0; rank < CANDIDATES; rank++)
    for (size_t fold = 0; fold < FOLDS; fold++)
      assert_int_equal(!results->weights[mn_results_ranked(results, rank)->first + fold],
                       rank >= 3);
}

static void equals_are_ranked_by_id(void **state) {
  (void)state;
  open_sweep(&other, "init", "zeros", "epochs", "0");
  assert_ok(minnow_sweep_run(other.sweep));
  for (size_t rank = 0; rank < CANDIDATES; rank++)
    assert_int_equal(minnow_cursor_candidate(other.cursor, rank)->id, rank);
}

static void too_few_sound_candidates_are_reported(void **state) {
  (void)state;
  minnow_model *model;
  open_sweep(&other, "top", "10");
  assert_fails(minnow_sweep_model(other.sweep, &model), MINNOW_BAD_USAGE, "no candidate");
  assert_ok(minnow_sweep_run(other.sweep));
  assert_non_null(strstr(other.notes, "--top 10 gets only 8 candidates"));
  open_sweep(&other, "grid", "lr=1e30;width=3");
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_DIVERGED, "every candidate diverged");
  assert_fails(minnow_sweep_model(other.sweep, &model), MINNOW_DIVERGED, "no model");
}

static void threads_and_waves_change_nothing(void **state) {
  (void)state;
  static const char *const caps[] = {"1", "2", "7", ""};
  for (size_t i = 0; i < COUNT(caps); i++) {
    setenv("MINNOW_WAVE", caps[i], 1);
    open_sweep(&other, "threads", i % 2 ? "3" : "2");
    assert_ok(minnow_sweep_run(other.sweep));
    assert_as_whole(&other);
  }
}

static void a_member_alone_is_the_same(void **state) {
  (void)state;
  size_t id = minnow_cursor_candidate(whole.cursor, 0)->id * FOLDS + 1;
  Phrase text;
  snprintf(text.text, sizeof text.text, "%zu", id);
  open_sweep(&other, "only", text.text, "top", NULL, "checkpoint", "one");
  assert_ok(minnow_sweep_run(other.sweep));
  assert_int_equal(other.told, 1);
  assert_null(minnow_cursor_member(other.cursor, id - 1));
  const minnow_candidate *candidate = minnow_cursor_candidate(other.cursor, 0);
  assert_true(candidate->id == id / FOLDS && candidate->members == 1 && isnan(candidate->spread));
  assert_true(candidate->mean == minnow_cursor_member(whole.cursor, id)->validation->loss);
  minnow_model *ensemble;
  assert_ok(minnow_sweep_model(whole.sweep, &ensemble));
  assert_ok(minnow_model_save(minnow_model_member(ensemble, 1), "in-the-whole"));
  minnow_model_free(ensemble);
  open_sweep(&other, "only", text.text, "top", NULL, "resume", "one");
  assert_ok(minnow_sweep_run(other.sweep));
  save_model_of(&other, "alone");
  assert_same_files("alone", "in-the-whole");
}

static void it_goes_on_after_a_stop_and_from_a_checkpoint(void **state) {
  (void)state;
  setenv("MINNOW_WAVE", "2", 1);
  for (size_t stop = 1; stop < MEMBERS; stop += 9) {
    remove("part");
    open_sweep(&other, "checkpoint", "part", "resume", "./part");
    other.stop_after = stop;
    assert_int_equal(minnow_sweep_run(other.sweep), MINNOW_STOPPED);
    assert_non_null(strstr(other.notes, "not there yet"));
    size_t finished = minnow_sweep_describe(other.sweep)->finished;
    assert_int_equal(rename("part", "stopped"), 0);
    assert_ok(minnow_sweep_run(other.sweep));
    assert_as_whole(&other);

    open_sweep(&other, "resume", "stopped");
    assert_ok(minnow_sweep_run(other.sweep));
    assert_int_equal(other.resumed, finished);
    assert_as_whole(&other);
  }
}

static void a_checkpoint_is_of_one_sweep(void **state) {
  (void)state;
  static const char *const cases[][3] = {{"epochs", "5", "made with --epochs 4, not 5"},
                                         {"seed", "1", "--seed 0, not 1"},
                                         {"seeds", "3", "--seeds 2, not 3"},
                                         {"grid", "lr=0.01,0.1;width=3,5", "--grid"},
                                         {"no-shuffle", "true", "without --no-shuffle"},
                                         {"only", "4", "without --only"},
                                         {"top", "4", "with --top 3"},
                                         {"eval-every", "2", "--eval-every 1, not 2"},
                                         {"row", "", "other data"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    open_sweep(&other, "resume", "whole", cases[i][0], cases[i][1]);
    assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_USAGE, cases[i][2]);
  }
}

static void defaults_that_vary_are_not_taken_for_given_values(void **state) {
  (void)state;
#define VARYING                                                                                    \
  "grid", "optimizer=adam,adamw,sgd", "optimizer", NULL, "layers", NULL, "preset", "none"
  open_sweep(&other, VARYING, "checkpoint", "varying");
  assert_ok(minnow_sweep_run(other.sweep));
  static const char *const cases[][3] = {
      {"lr", "0.001", "with --lr 0.001 and 0.1, not 0.001"},
      {"weight-decay", "0", "--weight-decay 0.0 and 0.01, not 0.0"},
      {"layers", "dense", "made with --layers dense("}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    open_sweep(&other, VARYING, "resume", "varying", cases[i][0], cases[i][1]);
    assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_USAGE, cases[i][2]);
  }
  open_sweep(&other, VARYING, "resume", "varying");
  assert_ok(minnow_sweep_run(other.sweep));
}

static void resuming_on_another_device_is_noted(void **state) {
  (void)state;
  save_part("begun");
  open_sweep(&other, "resume", "begun");
  assert_ok(minnow_sweep_run(other.sweep));
  assert_null(strstr(other.notes, "round"));
  open_sweep(&other, "resume", "begun", "device", "plain");
  assert_ok(minnow_sweep_run(other.sweep));
  assert_non_null(strstr(other.notes, "train on plain: loops"));
}

static void a_false_start_leaves_the_checkpoint_alone(void **state) {
  (void)state;
  assert_ok(minnow_sweep_save_checkpoint(whole.sweep, "good"));
  setenv("MINNOW_WAVE", "x", 1);
  open_sweep(&other, "checkpoint", "good");
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_USAGE, "MINNOW_WAVE");
  unsetenv("MINNOW_WAVE");
  assert_same_files("good", "whole");
}

static void one_net_takes_no_option_of_a_sweep(void **state) {
  (void)state;
  minnow_model *model;
  assert_ok(minnow_model_create(NULL, whole.data, &model));
  assert_ok(minnow_options_set(minnow_model_options(model), "grid", "lr=0.1,0.2"));
  assert_fails(minnow_train(model, whole.data, NULL), MINNOW_BAD_USAGE, "--grid is for a sweep");
  minnow_model_free(model);
}

static void resuming_for_less_loses_nothing(void **state) {
  (void)state;
  open_sweep(&other, "top", "2", "curves", NULL, "checkpoint", "less");
  assert_ok(minnow_sweep_run(other.sweep));
  save_model_of(&other, "less-model");
  open_sweep(&other, "resume", "less", "top", "2");
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_USAGE, "without --curves");

  save_part("begun");
  open_sweep(&other, "resume", "begun", "checkpoint", "begun", "top", "2", "curves", NULL,
             "eval-every", "3");
  assert_ok(minnow_sweep_run(other.sweep));
  assert_same_files("begun", "whole");
  save_model_of(&other, "resumed-model");
  assert_same_files("resumed-model", "less-model");
}

static void other_files_are_named_for_what_they_are(void **state) {
  (void)state;
  minnow_model *model;
  assert_fails(minnow_model_load("whole", &model), MINNOW_BAD_DATA, "checkpoint of a sweep");
  assert_ok(minnow_model_create(NULL, whole.data, &model));
  assert_ok(minnow_options_set(minnow_model_options(model), "epochs", "1"));
  assert_ok(minnow_train(model, whole.data, NULL));
  assert_ok(minnow_model_save_checkpoint(model, "net"));
  minnow_model_free(model);
  static const char *const cases[][2] = {
      {"net", "checkpoint of one net"}, {"whole-model", "is a model"}, {"none", "No such file"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    open_sweep(&other, "resume", cases[i][0]);
    assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_DATA, cases[i][1]);
  }
  open_sweep(&other, "checkpoint", "no/such/folder");
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_WRITE_FAILED, "no/such");
  assert_int_equal(other.told, 0);
}

static void a_damaged_checkpoint_is_refused(void **state) {
  (void)state;
  enum { COLUMNS = 6 };
  static const int32_t wrong[COLUMNS][2] = {{MEMBERS, 1}, {-1, 0},  {-2, 4},
                                            {1, 2},       {-1, 99}, {1, INT32_MAX}};
  size_t size;
  uint8_t *bytes = read_file("whole", &size);
  drop_checksum(bytes, size);
  int32_t *first_row = (int32_t *)(bytes + 8 + *(uint64_t *)bytes);
  open_sweep(&other, "resume", "damaged");
  for (size_t column = 0; column < COLUMNS; column++)
    for (size_t i = 0; i < 2; i++) {
      int32_t right = first_row[column];
      first_row[column] = wrong[column][i];
      write_file("damaged", bytes, size);
      first_row[column] = right;
      assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_DATA, "damaged: the file is damaged");
    }
  write_file("damaged", bytes, size - 4);
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_BAD_DATA, "cut off");
  free(bytes);
}

static void results_that_cannot_be_held_are_refused(void **state) {
  (void)state;
  open_sweep(&other, "seeds", "100000", "epochs", "2000000000");
  assert_fails(minnow_sweep_run(other.sweep), MINNOW_NO_MEMORY, "and this process can have");
}

static void it_runs_after_a_fork(void **state) {
  (void)state;
  open_sweep(&other, "checkpoint", "forked");
  int status = 1;
  if (!fork())
    _exit(minnow_sweep_run(other.sweep));
  wait(&status);
  assert_int_equal(status, 0);
  assert_same_files("forked", "whole");
}

/* Deals all that it will to `ranks` ranks of four threads, which return nothing. */
static void assert_dealt(size_t ranks, size_t waves, size_t members, size_t threads) {
  Results results = {0};
  Scheduler scheduler = {0};
  assert_ok(mn_sweep_start(other.sweep));
  assert_ok(mn_results_open(&results, other.sweep->plan, other.sweep->plan->asked));
  assert_ok(mn_scheduler_open(&scheduler, &results, ranks));
  for (size_t rank = 0; rank < ranks; rank++)
    mn_scheduler_join(&scheduler, rank, 4, 4);
  Wave *wave;
  for (size_t dealt = 0; dealt <= waves; dealt++) {
    assert_ok(mn_scheduler_next(&scheduler, &wave));
    assert_true(dealt == waves ? !wave
                               : wave->rank == dealt % ranks && wave->count == members &&
                                     wave->threads == threads);
    mn_wave_free(wave);
  }
  mn_scheduler_release(&scheduler);
  mn_results_release(&results);
}

static void few_waves_share_the_ranks_and_their_threads(void **state) {
  (void)state;
  setenv("MINNOW_WAVE", "1", 1);
  open_sweep(&other, "grid", "width=3", "folds", "2");
  assert_dealt(1, 4, 1, 1);
  assert_dealt(2, 4, 1, 2);
  assert_dealt(4, 4, 1, 4);
  open_sweep(&other, "seeds", "10");
  assert_dealt(2, 16, 1, 1); /* a second wave for every worker, while there are plenty */
}

static void a_small_sweep_leaves_no_worker_idle(void **state) {
  (void)state;
  unsetenv("MINNOW_WAVE");
  open_sweep(&other, "grid", "width=3", "seeds", "8");
  assert_dealt(2, 8, 3, 1);
  assert_dealt(3, 12, 2, 1);
  assert_dealt(6, 24, 1, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(candidates_are_ranked_by_the_mean_of_their_folds),
      cmocka_unit_test(two_cursors_hold_two_results),
      cmocka_unit_test(only_the_leaders_keep_their_weights),
      cmocka_unit_test(equals_are_ranked_by_id),
      cmocka_unit_test(too_few_sound_candidates_are_reported),
      cmocka_unit_test(threads_and_waves_change_nothing),
      cmocka_unit_test(a_member_alone_is_the_same),
      cmocka_unit_test(it_goes_on_after_a_stop_and_from_a_checkpoint),
      cmocka_unit_test(a_checkpoint_is_of_one_sweep),
      cmocka_unit_test(a_false_start_leaves_the_checkpoint_alone),
      cmocka_unit_test(one_net_takes_no_option_of_a_sweep),
      cmocka_unit_test(defaults_that_vary_are_not_taken_for_given_values),
      cmocka_unit_test(resuming_on_another_device_is_noted),
      cmocka_unit_test(resuming_for_less_loses_nothing),
      cmocka_unit_test(other_files_are_named_for_what_they_are),
      cmocka_unit_test(a_damaged_checkpoint_is_refused),
      cmocka_unit_test(results_that_cannot_be_held_are_refused),
      cmocka_unit_test(it_runs_after_a_fork),
      cmocka_unit_test(few_waves_share_the_ranks_and_their_threads),
      cmocka_unit_test(a_small_sweep_leaves_no_worker_idle),
  };
  return cmocka_run_group_tests(tests, run_whole, end);
}
