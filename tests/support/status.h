/* cmocka, and assertions on the status of a call. */
#ifndef MN_TESTS_STATUS_H
#define MN_TESTS_STATUS_H

#include <minnow/minnow.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Asserts that a call gives this status, with these words in its message. */
#define assert_fails(call, status, words)                                                          \
  do {                                                                                             \
    minnow_status given = (call);                                                                  \
    if (given != (status) || !strstr(minnow_error(), words))                                       \
      fail_msg("wanted %d and \"%s\", got %d: %s", status, words, given, minnow_error());          \
  } while (0)

#define assert_ok(call)                                                                            \
  do {                                                                                             \
    if ((call) != MINNOW_OK) {                                                                     \
      fail_msg("%s: %s", #call, minnow_error());                                                   \
      abort(); /* not reached, which cmocka does not tell the analyser */                          \
    }                                                                                              \
  } while (0)

#endif
