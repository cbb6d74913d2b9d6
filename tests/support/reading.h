/* For tests of the readers: .npy files, and reading that keeps the rows and the notes. */
#ifndef MN_TESTS_READING_H
#define MN_TESTS_READING_H

#include "support/files.h"

#include "data/data.h"

#define BYTES(text) text, sizeof(text) - 1
#define VALUES(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})
#define assert_holds(pointer, type, ...)                                                           \
  assert_memory_equal(pointer, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))
/* After the path and the purpose come names and values of options, up to a NULL. */
#define read_for(path, purpose, ...) read_listed(path, purpose, (const char *[]){__VA_ARGS__})
#define assert_noted(words)                                                                        \
  do {                                                                                             \
    if (!strstr(notes, words))                                                                     \
      fail_msg("wanted a note with \"%s\", got: %s", words, notes);                                \
  } while (0)

static minnow_data *data;            /* what was last read */
static char notes[4 * MESSAGE_SIZE]; /* what that said */

static inline int keep_note(const minnow_event *event, void *context) {
  (void)context;
  size_t used = strlen(notes);
  snprintf(notes + used, sizeof notes - used, "%s\n", event->message);
  return 0;
}

static inline Status read_with(const char *path, minnow_purpose purpose, const minnow_model *model,
                               minnow_options *options) {
  minnow_options_observe(options, keep_note, NULL);
  *notes = '\0';
  minnow_data_free(data);
  Status status = minnow_data_read(path, purpose, model, options, &data);
  assert_true(!status == !!data);
  return status;
}

static inline Status read_listed(const char *path, int purpose, const char *const *settings) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  set_all(options, settings);
  Status status = read_with(path, (minnow_purpose)purpose, NULL, options);
  minnow_options_free(options);
  return status;
}

static inline void write_with_header(const char *path, int version, const char *header,
                                     const void *elements, size_t size) {
  size_t start = version == 1 ? 10 : 12, length = strlen(header);
  uint8_t *bytes = calloc(start + length + 1 + size, 1);
  sprintf((char *)bytes, "\x93NUMPY%c", version);
  bytes[8] = (uint8_t)length;
  bytes[9] = (uint8_t)(length >> 8);
  memcpy(bytes + start, header, length + 1);
  memcpy(bytes + start + length, elements, size);
  write_file(path, bytes, start + length + size);
  free(bytes);
}

static inline void write_ordered(const char *path, const char *type, bool fortran,
                                 const char *shape, const void *elements, size_t size) {
  char header[1024];
  snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }   \n",
           type, fortran ? "True" : "False", shape);
  write_with_header(path, 1, header, elements, size);
}

static inline void write_npy(const char *path, const char *type, const char *shape,
                             const void *elements, size_t size) {
  write_ordered(path, type, false, shape, elements, size);
}

#endif
