/* What every part of the library uses: failing, allocating, text and the stated limits.
 * Names that cross files start with mn_, so that the static library clashes with nobody. */
#ifndef MN_BASE_H
#define MN_BASE_H

#include <minnow/minnow.h>

#include <stdarg.h>
#include <string.h>

typedef minnow_status Status;

#define MAX_ROWS ((size_t)INT32_MAX)
#define MAX_PARAMETERS ((size_t)INT32_MAX)
#define MAX_FEATURES ((size_t)1 << 24)
#define MAX_CLASSES ((size_t)100000)
#define MAX_CATEGORIES ((size_t)1000)
#define MAX_COLUMNS ((size_t)1 << 20)
#define MAX_LAYERS ((size_t)1024)
#define MAX_MODEL_HEADER ((size_t)100000000)

enum { MESSAGE_SIZE = 2048 };

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

void mn_set_error(const char *format, ...) PRINTF_LIKE(1, 2);
/* Puts "<text>: " before the current message, and may change the status that goes with it. */
Status mn_blame(Status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the message and evaluates to the status. */
#define FAIL(status, ...) (mn_set_error(__VA_ARGS__), (status))

/* The cure for a damaged file. */
#define AGAIN "download or copy it again"

/* Passes a failure on. For functions that have nothing of their own to release. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    Status try_status = (call);                                                                    \
    if (try_status != MINNOW_OK)                                                                   \
      return try_status;                                                                           \
  } while (0)

/* These open a public call. The first refuses an argument that is NULL, and the second also clears
 * the place for a handle, which a failure must leave NULL. */
#define NEED(argument)                                                                             \
  do {                                                                                             \
    if (!(argument))                                                                               \
      return FAIL(MINNOW_BAD_USAGE, "%s was given NULL for `%s`", __func__, #argument);            \
  } while (0)
#define NEED_OUT(argument)                                                                         \
  do {                                                                                             \
    NEED(argument);                                                                                \
    *(argument) = NULL;                                                                            \
  } while (0)

/* Sets the message for an allocation that failed. */
Status mn_out_of_memory(double bytes);
/* Zeroed memory for free(), or NULL with the message set. Never NULL for a count of 0. */
void *mn_allocate(size_t count, size_t size);
/* For a block from malloc. If it is large, that saves most of its page faults. */
void mn_ask_for_huge_pages(void *memory);
/* Points `pointer` at `count` zeroed elements and evaluates to a status. */
#define ALLOCATE(pointer, count)                                                                   \
  (((pointer) = mn_allocate(count, sizeof *(pointer))) ? MINNOW_OK : MINNOW_NO_MEMORY)

/* A new string for free(). */
Status mn_format(char **text, const char *format, ...) PRINTF_LIKE(2, 3);
/* The whole of `text` as a number, whatever the locale. */
bool mn_parse_real(const char *text, double *value);
/* The whole of `text` as decimal digits. */
bool mn_parse_count(const char *text, uint64_t *value);

typedef struct {
  char text[96];
} Phrase;
/* `; did you mean "relu"?`, or nothing if no word is close. */
Phrase mn_did_you_mean(const char *typed, const char *const *words, size_t count);
/* The text, or its first 80 bytes or so and "...". */
Phrase mn_excerpt(const char *text);
/* "47.0 MB" */
Phrase mn_bytes_text(double bytes);

static inline const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}
static inline bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

/* For qsort: of doubles, or of structs that start with one. */
static inline int compare_doubles(const void *first, const void *second) {
  double a = *(const double *)first, b = *(const double *)second;
  return (a > b) - (a < b);
}

static inline size_t min_size(size_t a, size_t b) {
  return a < b ? a : b;
}
static inline size_t max_size(size_t a, size_t b) {
  return a > b ? a : b;
}
static inline size_t divide_up(size_t a, size_t b) {
  return (a + b - 1) / b;
}
static inline size_t round_up(size_t a, size_t b) {
  return divide_up(a, b) * b;
}
static inline int min_int(int a, int b) {
  return a < b ? a : b;
}
static inline int max_int(int a, int b) {
  return a > b ? a : b;
}
static inline int divide_up_int(int a, int b) {
  return (a + b - 1) / b;
}

#endif
