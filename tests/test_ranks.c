/* A sweep shared among ranks, which here are threads with a mailbox each. */
#include "support/sweeps.h"

#include <pthread.h>
#include <stdatomic.h>

enum { RANKS = 3, MOST_MESSAGES = 256 };

typedef struct {
  size_t from, size;
  char *bytes;
} Message;

typedef struct {
  Watched watched;
  Message box[MOST_MESSAGES];
  size_t posted, read;
  atomic_size_t sent;
  size_t faulty; /* which of the messages that it sends, from 1, is changed */
  int change;    /* bytes more or less; 0 to fail instead */
  Status status;
  char message[MESSAGE_SIZE];
} Rank;

static Rank ranks[RANKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int send_message(size_t to, const void *bytes, size_t size, void *context) {
  Rank *rank = context;
  bool faulty = ++rank->sent == rank->faulty;
  if (faulty && !rank->change)
    return 1;
  Message message = {(size_t)(rank - ranks), size + (size_t)(faulty ? rank->change : 0), NULL};
  message.bytes = memcpy(calloc(message.size, 1), bytes, min_size(size, message.size));
  pthread_mutex_lock(&lock);
  ranks[to].box[ranks[to].posted++] = message;
  pthread_mutex_unlock(&lock);
  return 0;
}

static int receive_message(size_t *from, const void **bytes, size_t *size, void *context) {
  Rank *rank = context;
  pthread_mutex_lock(&lock);
  Message message = rank->read < rank->posted ? rank->box[rank->read++] : (Message){0};
  pthread_mutex_unlock(&lock);
  *from = message.from;
  *bytes = message.bytes;
  *size = message.size;
  return 0;
}

static void close_ranks(void) {
  for (Rank *rank = ranks; rank < ranks + RANKS; rank++) {
    close_sweep(&rank->watched);
    while (rank->posted)
      free(rank->box[--rank->posted].bytes);
  }
  memset(ranks, 0, sizeof ranks);
}

static void share(size_t i) {
  assert_ok(minnow_sweep_share(ranks[i].watched.sweep, i, RANKS, i, RANKS, send_message,
                               receive_message, &ranks[i]));
}

/* The rank `odd` has that observer and that option. */
static void open_ranks(size_t odd, minnow_observer observer, const char *name, const char *value) {
  close_ranks();
  remove("shared");
  setenv("MINNOW_WAVE", "2", 1);
  for (size_t i = 0; i < RANKS; i++) {
    const char *words[] = {"threads", "1", "checkpoint", "shared", i == odd ? name : NULL,
                           value,     NULL};
    open_sweep_with(&ranks[i].watched, i == odd ? observer : watch, words);
    share(i);
  }
}

static void *run_rank(void *context) {
  Rank *rank = context;
  rank->status = minnow_sweep_run(rank->watched.sweep);
  snprintf(rank->message, sizeof rank->message, "%s", minnow_error());
  return NULL;
}

/* All end with that status, and rank 0 with those words. */
static void run_ranks(Status status, const char *words) {
  pthread_t threads[RANKS];
  for (size_t i = 0; i < RANKS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
  for (size_t i = 0; i < RANKS; i++)
    pthread_join(threads[i], NULL);
  if (!strstr(ranks[0].message, words))
    fail_msg("wanted \"%s\", got: %s", words, ranks[0].message);
  for (size_t i = 0; i < RANKS; i++)
    assert_int_equal(ranks[i].status, status);
}

/* Rank 0 saved all that it had, and that leads to the usual results. */
static void assert_resumable(void) {
  Watched *watched = &ranks[0].watched;
  size_t finished = minnow_sweep_describe(watched->sweep)->finished;
  open_sweep(watched, "resume", "shared");
  assert_ok(minnow_sweep_run(watched->sweep));
  assert_int_equal(watched->resumed, finished);
  assert_as_whole(watched);
}

static void ranks_change_nothing(void **state) {
  (void)state;
  open_ranks(1, watch, "threads", "2");
  run_ranks(MINNOW_OK, "");
  assert_as_whole(&ranks[0].watched);
  for (size_t i = 1; i < RANKS; i++) {
    assert_true(ranks[i].sent > 1);
    assert_int_equal(ranks[i].watched.told, 0);
    assert_null(minnow_cursor_candidate(ranks[i].watched.cursor, 0));
  }
}

static void ranks_score_the_curves_that_only_the_checkpoint_has(void **state) {
  (void)state;
  save_part("begun");
  close_ranks();
  for (size_t i = 0; i < RANKS; i++) {
    open_sweep(&ranks[i].watched, "threads", "1", "resume", "begun", "curves", NULL);
    share(i);
  }
  run_ranks(MINNOW_OK, "");
  assert_as_whole(&ranks[0].watched);
}

static void a_rank_with_another_sweep_is_named(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"epochs", "5", "rank 2 is not that of rank 0: it was made with --epochs 5, not 4"},
      {"curves", "false", "without --curves"},
      {"row", "", "other data"},
      {"device", "plain", "would train on plain"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    open_ranks(2, watch, cases[i][0], cases[i][1]);
    run_ranks(MINNOW_BAD_USAGE, cases[i][2]);
    assert_string_equal(ranks[2].message, ranks[0].message);
    assert_int_equal(ranks[0].watched.told, 0);
  }
}

static int stop_once(const minnow_event *event, void *context) {
  Watched *watched = context;
  return event->kind == MINNOW_EVENT_PROGRESS && !watched->stop_after++;
}

static void any_rank_can_stop_all_and_they_go_on(void **state) {
  (void)state;
  for (size_t odd = 0; odd < RANKS; odd++) {
    open_ranks(odd, odd ? stop_once : watch, NULL, NULL);
    ranks[0].watched.stop_after = odd ? 0 : 5;
    run_ranks(MINNOW_STOPPED, "stopped");
    assert_int_equal(access("shared", F_OK), 0);
    run_ranks(MINNOW_OK, "");
    assert_as_whole(&ranks[0].watched);
  }
}

static void a_rank_that_stops_as_rank_0_finishes_can_finish_too(void **state) {
  (void)state;
  open_ranks(0, watch, NULL, NULL);
  run_ranks(MINNOW_OK, "");
  ranks[1].read--; /* as if it had stopped before the last message */
  assert_ok(minnow_sweep_run(ranks[1].watched.sweep));
}

static void a_failure_before_training_ends_all(void **state) {
  (void)state;
  open_ranks(0, watch, "resume", "none");
  run_ranks(MINNOW_BAD_DATA, "none");
  open_ranks(1, watch, "device", "cuda:999");
  run_ranks(MINNOW_NO_DEVICE, "rank 1: ");
}

static void a_lost_or_garbled_message_ends_all_and_costs_no_member(void **state) {
  (void)state;
  for (size_t rank = 0; rank < 2; rank++)
    for (size_t faulty = 1; faulty <= 3; faulty++)
      for (int change = -1; change <= 1; change++) {
        open_ranks(0, watch, NULL, NULL);
        ranks[rank].faulty = faulty;
        ranks[rank].change = change;
        run_ranks(MINNOW_DEVICE_FAILED, change ? "makes no sense" : "could not send");
        assert_resumable();
      }
}

static int end(void **state) {
  close_sweep(&whole);
  close_ranks();
  return leave_scratch(state);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ranks_change_nothing),
      cmocka_unit_test(ranks_score_the_curves_that_only_the_checkpoint_has),
      cmocka_unit_test(a_rank_with_another_sweep_is_named),
      cmocka_unit_test(any_rank_can_stop_all_and_they_go_on),
      cmocka_unit_test(a_rank_that_stops_as_rank_0_finishes_can_finish_too),
      cmocka_unit_test(a_failure_before_training_ends_all),
      cmocka_unit_test(a_lost_or_garbled_message_ends_all_and_costs_no_member),
  };
  return cmocka_run_group_tests(tests, run_whole, end);
}
