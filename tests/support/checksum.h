/* Lets a test's edit of a saved file reach the checks that come after its checksum. */
#ifndef MN_TESTS_CHECKSUM_H
#define MN_TESTS_CHECKSUM_H

#include "support/files.h"

/* Renames its key in place, so that the file has none. */
static inline void drop_checksum(uint8_t *bytes, size_t size) {
  char *key = memmem(bytes, size, "minnow_crc32", strlen("minnow_crc32"));
  assert_non_null(key);
  *key = '_';
}

#endif
