/* cmocka, and assertions on the status of a call and on numbers. */
#ifndef MN_TESTS_STATUS_H
#define MN_TESTS_STATUS_H

#include <minnow/minnow.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { SKIPPED = 77 }; /* the exit status of a program that has nothing to run on */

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

/* Use this for cmocka's assert_float_equal, to which NaN and infinity equal any number. */
#undef assert_float_equal
#define assert_within(found, wanted, tolerance)                                                    \
  do {                                                                                             \
    const double found_ = (found), wanted_ = (wanted);                                             \
    if (!(fabs(found_ - wanted_) <= (tolerance)))                                                  \
      fail_msg("%s is %.9g, not %.9g", #found, found_, wanted_);                                   \
  } while (0)

#endif
