/* Files for tests: a scratch folder to work in, whole files, data files and seeded damage. */
#ifndef MN_TESTS_FILES_H
#define MN_TESTS_FILES_H

#include "support/options.h"
#include "support/status.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* A test whose working folder is new, and is removed afterwards. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static inline int enter_scratch(void **state) {
  const char *parent = getenv("TMPDIR");
  char *folder;
  if (asprintf(&folder, "%s/minnow-test-XXXXXX", parent && *parent == '/' ? parent : "/tmp") < 0)
    return -1;
  *state = folder;
  return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

static inline int leave_scratch(void **state) {
  int failed = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return -failed;
}

/* Makes the folders on the way, too. */
static inline void write_file(const char *path, const void *bytes, size_t size) {
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    char *folder = strndup(path, (size_t)(slash - path));
    mkdir(folder, 0777);
    free(folder);
  }
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

static inline void write_text(const char *path, const char *text) {
  write_file(path, text, strlen(text));
}

/* The bytes, with a zero after them, for free(). */
static inline uint8_t *read_file(const char *path, size_t *size) {
  struct stat facts;
  assert_int_equal(stat(path, &facts), 0);
  *size = (size_t)facts.st_size;
  uint8_t *bytes = calloc(*size + 1, 1);
  FILE *file = fopen(path, "rb");
  assert_int_equal(fread(bytes, 1, *size, file), *size);
  fclose(file);
  return bytes;
}

static inline void assert_same_files(const char *path, const char *other_path) {
  size_t size, other_size;
  uint8_t *bytes = read_file(path, &size), *other = read_file(other_path, &other_size);
  int differ = size != other_size || memcmp(bytes, other, size) != 0;
  free(bytes);
  free(other);
  if (differ)
    fail_msg("%s and %s differ", path, other_path);
}

/* Writes `count` elements of `size` bytes, whatever `shape` claims. `type` is 0x08 for uint8_t. */
static inline void write_idx(const char *path, uint8_t type, size_t rank, const uint32_t *shape,
                             const void *elements, size_t count, size_t size) {
  uint8_t *bytes = calloc(4 + 4 * rank + count * size, 1), *next = bytes + 4;
  bytes[2] = type;
  bytes[3] = (uint8_t)rank;
  for (size_t i = 0; i < 4 * rank; i++)
    *next++ = (uint8_t)(shape[i / 4] >> (24 - i % 4 * 8));
  for (size_t i = 0; i < count * size; i++) /* i ^ (size - 1) reverses each element's bytes */
    memcpy(next++, (const uint8_t *)elements + (i ^ (size - 1)), 1);
  write_file(path, bytes, (size_t)(next - bytes));
  free(bytes);
}

/* The header is `sample` with its first `old` replaced. In it, ' stands for a quote and ` for an
 * escaped one. */
static inline void write_safetensors(const char *path, const char *sample, const char *old,
                                     const char *new, const float *values, size_t count) {
  char header[2048], bytes[4096], *next = bytes + 8;
  const char *place = strstr(sample, old);
  assert_non_null(place);
  snprintf(header, sizeof header, "%.*s%s%s", (int)(place - sample), sample, new,
           place + strlen(old));
  for (const char *letter = header; *letter; letter++) {
    if (*letter == '`')
      *next++ = '\\';
    *next++ = strchr("'`", *letter) ? '"' : *letter;
  }
  uint64_t length = (uint64_t)(next - bytes) - 8;
  memcpy(bytes, &length, 8);
  memcpy(next, values, count * sizeof *values);
  write_file(path, bytes, 8 + length + count * sizeof *values);
}

static inline void gzip_in_place(const char *path) {
  size_t size;
  uint8_t *bytes = read_file(path, &size);
  gzFile file = gzopen(path, "wb");
  gzwrite(file, bytes, (unsigned)size);
  assert_int_equal(gzclose(file), Z_OK);
  free(bytes);
}

/* Frees *data and reads it anew. After `purpose` come names and values of options, up to a NULL. */
static inline minnow_status read_into(minnow_data **data, const char *path, int purpose, ...) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  va_list arguments;
  va_start(arguments, purpose);
  for (const char *name; (name = va_arg(arguments, const char *));)
    assert_ok(minnow_options_set(options, name, va_arg(arguments, const char *)));
  va_end(arguments);
  minnow_data_free(*data);
  minnow_status status = minnow_data_read(path, (minnow_purpose)purpose, NULL, options, data);
  minnow_options_free(options);
  assert_true(!status == !!*data);
  return status;
}

/* Copies bytes[size] to `damaged` with one to three bytes changed, as `seed` decides. */
static inline void mutate(const uint8_t *bytes, size_t size, unsigned seed, uint8_t *damaged) {
  memcpy(damaged, bytes, size);
  for (int changes = 1 + rand_r(&seed) % 3; changes > 0; changes--) {
    size_t place = (size_t)rand_r(&seed) % size;
    int mask = rand_r(&seed) % 2 ? 1 << rand_r(&seed) % 8 : 1 + rand_r(&seed) % 255;
    damaged[place] = (uint8_t)(bytes[place] ^ mask);
  }
}

#endif
