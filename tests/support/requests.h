/* For tests of the readers: one set of rows, from a request that is put to its source directly. */
#ifndef MN_TESTS_REQUESTS_H
#define MN_TESTS_REQUESTS_H

#include "support/reading.h"

#include "data/source.h"

enum { NAMED, UNASKED };

/* Sets `data`, to NULL if there are no rows, and `notes`. */
static inline Status read_request(Request request) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  minnow_options_observe(options, keep_note, NULL);
  request.options = options;
  *notes = '\0';
  minnow_data_free(data);
  data = NULL;
  Source source = {0};
  Status status = mn_source_open(&source, &request);
  if (!status)
    status = mn_source_read(&source, WHOLE, &data);
  mn_source_close(&source);
  minnow_options_free(options);
  return status;
}

static inline Status read_validation_set(const char *path, int how) {
  return read_request((Request){.path = path,
                                .purpose = MINNOW_FOR_EVALUATION,
                                .for_validation = true,
                                .optional = how == UNASKED});
}

#endif
