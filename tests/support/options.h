/* Sets options from a list of names and values. */
#ifndef MN_TESTS_OPTIONS_H
#define MN_TESTS_OPTIONS_H

#include "support/status.h"

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The list ends at a NULL name, and may itself be NULL. */
static inline void set_all(minnow_options *options, const char *const *settings) {
  for (; settings && *settings; settings += 2)
    assert_ok(minnow_options_set(options, settings[0], settings[1]));
}

/* The device that MINNOW_TEST_DEVICE names, or else the CPU. */
static inline const char *device_under_test(void) {
  const char *device = getenv("MINNOW_TEST_DEVICE");
  return device && *device ? device : "cpu";
}

#endif
