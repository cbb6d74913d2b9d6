/* Keeps a profile's accounts, and shows its spans to NVIDIA's tools as NVTX ranges. */
#include "base/profile.h"

#include "base/host.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef MINNOW_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

enum { MOST_NAMES = 40, MOST_KINDS = 24 };

static const char *const phase_names[PHASE_COUNT] = {
    "loading", "setup", "compiling", "transfers", "training", "evaluation", "prediction", "other"};

typedef struct {
  Phrase name;
  double seconds;
} Operation;

typedef struct {
  size_t threads;        /* that are in it now */
  double seconds;        /* on the clock */
  double thread_seconds; /* of all its spans */
  double flops;
  Operation operations[MOST_NAMES + MOST_KINDS];
  size_t operation_count;
} Account;

struct minnow_profile {
  pthread_mutex_t lock;
  double settled_at;
  Account accounts[PHASE_COUNT];
};

static _Thread_local Span *innermost;

minnow_status minnow_profile_create(minnow_profile **profile) {
  NEED_OUT(profile);
  TRY(ALLOCATE(*profile, 1));
  pthread_mutex_init(&(*profile)->lock, NULL);
  (*profile)->settled_at = mn_seconds();
  return MINNOW_OK;
}

void minnow_profile_free(minnow_profile *profile) {
  if (profile)
    pthread_mutex_destroy(&profile->lock);
  free(profile);
}

/* Under the lock: shares out the time since the last call. */
static void settle(minnow_profile *profile) {
  double now = mn_seconds(), passed = now - profile->settled_at, threads = 0;
  for (Phase phase = 0; phase < PHASE_COUNT; phase++)
    threads += (double)profile->accounts[phase].threads;
  for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
    Account *account = &profile->accounts[phase];
    account->seconds +=
        passed * (threads ? (double)account->threads / threads : phase == PHASE_OTHER);
  }
  profile->settled_at = now;
}

/* A span becomes its thread's innermost, or stops being that. */
static void switch_span(Span *span, bool on) {
  if (!span || !span->profile)
    return;
  minnow_profile *profile = span->profile;
  Account *account = &profile->accounts[span->phase];
  pthread_mutex_lock(&profile->lock);
  settle(profile);
  if (on) {
    account->threads++;
    span->resumed_at = profile->settled_at;
  } else {
    account->threads--;
    account->thread_seconds += profile->settled_at - span->resumed_at;
    span->seconds += profile->settled_at - span->resumed_at;
  }
  pthread_mutex_unlock(&profile->lock);
}

void mn_span_begin(Span *span) {
  span->outer = innermost;
  innermost = span;
  if (!span->profile && span->outer)
    span->profile = span->outer->profile;
  switch_span(span->outer, false);
  switch_span(span, true);
  if (span->profile)
    nvtxRangePushA(phase_names[span->phase]);
}

Status mn_span_end(Status status) {
  Span *span = innermost;
  if (span->profile)
    nvtxRangePop();
  switch_span(span, false);
  switch_span(span->outer, true);
  innermost = span->outer;
  return status;
}

bool mn_span_is_timed(void) {
  return innermost && innermost->profile;
}

double *mn_span_operations(void) {
  return innermost ? innermost->operations : NULL;
}

void mn_profile_add_flops(minnow_profile *profile, Phase phase, double flops) {
  pthread_mutex_lock(&profile->lock);
  profile->accounts[phase].flops += flops;
  pthread_mutex_unlock(&profile->lock);
}

/* NULL if it is new, and there are `most` already. */
static Operation *operation_named(Account *account, const char *name, size_t most) {
  for (size_t i = 0; i < account->operation_count; i++)
    if (!strcmp(account->operations[i].name.text, name))
      return &account->operations[i];
  if (account->operation_count >= most)
    return NULL;
  Operation *operation = &account->operations[account->operation_count++];
  snprintf(operation->name.text, sizeof operation->name.text, "%s", name);
  return operation;
}

void mn_profile_add_operation(minnow_profile *profile, Phase phase, const char *name,
                              const char *kind, double seconds) {
  Account *account = &profile->accounts[phase];
  pthread_mutex_lock(&profile->lock);
  Operation *operation = operation_named(account, name, MOST_NAMES);
  if (operation || (operation = operation_named(account, kind, COUNT(account->operations))))
    operation->seconds += seconds;
  pthread_mutex_unlock(&profile->lock);
}

void minnow_profile_report(minnow_profile *profile, void (*visit)(const minnow_cost *, void *),
                           void *context) {
  double seconds[PHASE_COUNT], total = 0;
  pthread_mutex_lock(&profile->lock);
  settle(profile);
  for (Phase phase = 0; phase < PHASE_COUNT; phase++)
    total += seconds[phase] = profile->accounts[phase].seconds;
  pthread_mutex_unlock(&profile->lock);
  for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
    if (!seconds[phase])
      continue;
    pthread_mutex_lock(&profile->lock);
    const Account account = profile->accounts[phase];
    pthread_mutex_unlock(&profile->lock);
    visit(&(minnow_cost){phase_names[phase], NULL, seconds[phase], seconds[phase] / total,
                         account.flops},
          context);
    for (size_t i = 0; i < account.operation_count; i++) {
      double share = account.operations[i].seconds / account.thread_seconds;
      visit(&(minnow_cost){phase_names[phase], account.operations[i].name.text,
                           share * seconds[phase], share, 0},
            context);
    }
  }
}
