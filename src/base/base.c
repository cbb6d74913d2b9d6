/* Messages, allocation and small text helpers. */
#include "base/base.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local char message[MESSAGE_SIZE];

const char *minnow_error(void) {
  return message;
}

const char *minnow_version(void) {
  return MINNOW_VERSION;
}

void mn_set_error(const char *format, ...) {
  char text[MESSAGE_SIZE]; /* an argument may be the current message */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
}

Status mn_blame(Status status, const char *format, ...) {
  char place[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(place, sizeof place, format, arguments);
  va_end(arguments);
  return FAIL(status, "%s: %s", place, message);
}

Status mn_out_of_memory(double bytes) {
  return FAIL(MINNOW_NO_MEMORY, "out of memory: could not get %s", mn_bytes_text(bytes).text);
}

void mn_ask_for_huge_pages(void *memory) {
  size_t size = malloc_usable_size(memory), lead = (uintptr_t)memory % (size_t)getpagesize();
  if (size > 1 << 22)
    madvise((char *)memory - lead, lead + size, MADV_HUGEPAGE);
}

void *mn_allocate(size_t count, size_t size) {
  void *memory = calloc(max_size(count, 1), max_size(size, 1));
  if (!memory)
    mn_out_of_memory((double)count * (double)size);
  else
    mn_ask_for_huge_pages(memory);
  return memory;
}

Status mn_format(char **text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(text, format, arguments);
  va_end(arguments);
  if (length >= 0)
    return MINNOW_OK;
  *text = NULL;
  return FAIL(MINNOW_NO_MEMORY, "out of memory");
}

bool mn_parse_real(const char *text, double *value) {
  locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!neutral)
    return false;
  char *end;
  *value = strtod_l(text, &end, neutral);
  freelocale(neutral);
  return end != text && !*end;
}

bool mn_parse_count(const char *text, uint64_t *value) {
  char *end;
  errno = 0;
  *value = strtoull(text, &end, 10);
  return isdigit((unsigned char)*text) && !*end && !errno;
}

enum { LONGEST_WORD = 40 };

/* Edits from one word to the other, where swapping two neighbours is one edit. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length) {
  size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
  for (size_t i = 0; i <= a_length; i++)
    for (size_t j = 0; j <= b_length; j++) {
      if (!i || !j) {
        edits[i][j] = i + j;
        continue;
      }
      bool differ = (a[i - 1] | ' ') != (b[j - 1] | ' '); /* in either letter case */
      size_t best = min_size(edits[i - 1][j], edits[i][j - 1]) + 1;
      best = min_size(best, edits[i - 1][j - 1] + differ);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = min_size(best, edits[i - 2][j - 2] + 1);
      edits[i][j] = best;
    }
  return edits[a_length][b_length];
}

const char *minnow_suggest(const char *typed, const char *const *words, size_t count) {
  size_t length = strlen(typed), fewest = length / 3 + 2;
  const char *best = NULL;
  for (size_t i = 0; i < count && length <= LONGEST_WORD; i++) {
    size_t word_length = strnlen(words[i], LONGEST_WORD);
    size_t shared = min_size(length, word_length), edits;
    if (shared >= 4 && !strncmp(typed, words[i], shared)) /* "batch-size" for "batch" */
      edits = length != word_length;
    else
      edits = distance(typed, length, words[i], word_length);
    if (edits < fewest && edits < length) {
      fewest = edits;
      best = words[i];
    }
  }
  return best;
}

Phrase mn_did_you_mean(const char *typed, const char *const *words, size_t count) {
  Phrase phrase = {""};
  const char *word = minnow_suggest(typed, words, count);
  if (word)
    snprintf(phrase.text, sizeof phrase.text, "; did you mean \"%s\"?", word);
  return phrase;
}

Phrase mn_excerpt(const char *text) {
  size_t length = strnlen(text, 80);
  while (length && (text[length] & 0xC0) == 0x80) /* in the middle of a character */
    length--;
  Phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "%.*s%s", (int)length, text, text[length] ? "..." : "");
  return phrase;
}

Phrase mn_bytes_text(double bytes) {
  static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
  size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < COUNT(units); unit++)
    bytes /= 1000;
  Phrase phrase;
  if (!unit || bytes >= 1000) {
    snprintf(phrase.text, sizeof phrase.text, "%.0f %s", bytes, units[unit]);
  } else { /* "%.1f" would follow the locale */
    int tenths = (int)(bytes * 10 + 0.5);
    snprintf(phrase.text, sizeof phrase.text, "%d.%d %s", tenths / 10, tenths % 10, units[unit]);
  }
  return phrase;
}
