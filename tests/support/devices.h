/* Which backend a test program is about. */
#ifndef MN_DEVICES_H
#define MN_DEVICES_H

#include "base/host.h"
#include "support/trial.h"

#include <stdio.h>

/* The backend that the first argument names, or else MINNOW_TEST_DEVICE, or else cpu. If it has no
 * device the program ends: as a failure if that variable names it, and otherwise as skipped. */
static const Backend *backend_under_test(char **arguments) {
  const char *needed = mn_environment("MINNOW_TEST_DEVICE");
  const char *name = arguments[1] ? arguments[1] : needed ? needed : "cpu";
  const Backend *backend = mn_backend_named(name);
  Device device;
  if (backend && !backend->probe(0, &device)) {
    printf("%s: %s\n", name, device.name.text);
    return backend;
  }
  bool fails = !backend || (needed && !strcmp(needed, name));
  printf("%s is %s: %s\n", name, fails ? "needed" : "skipped",
         backend ? minnow_error() : "there is no such backend");
  exit(fails ? EXIT_FAILURE : SKIPPED);
}

#endif
