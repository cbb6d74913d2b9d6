/* Reads and checks the values of one name that is swept. */
#include "sweep/space.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define RANGE_FORM "write NAME=LOW:HIGH, or NAME=LOW:HIGH:log"

static char *trim(char *text, const char *before, const char *after) {
  text += strspn(text, before);
  for (char *end = text + strlen(text); end > text && strchr(after, end[-1]);)
    *--end = '\0';
  return text;
}

/* The length of the text up to the first `separator` outside parentheses. */
static size_t value_length(const char *text, char separator) {
  size_t length = 0;
  for (int depth = 0; text[length] && (depth > 0 || text[length] != separator); length++)
    depth += (text[length] == '(') - (text[length] == ')');
  return length;
}

Status mn_axis_split(Axis *axis, char *entry, OptionId list) {
  const char *flag = minnow_option_at(list)->name, *form = minnow_option_at(list)->argument;
  char *text = strchr(entry, '=');
  if (!text || entry + strspn(entry, BLANKS "-{}") == text)
    return FAIL(MINNOW_BAD_USAGE, "--%s takes %s, not \"%s\"", flag, form,
                mn_excerpt(trim(entry, BLANKS, BLANKS)).text);
  *text++ = '\0';
  TRY(mn_format(&axis->name, "%s", trim(entry, BLANKS "-{", BLANKS "}")));
  TRY(ALLOCATE(axis->values.names, strlen(text) / 2 + 1));
  axis->listed = list == OPTION_RANGE && strchr(text, '|');
  for (bool more = true; more;) {
    char *end = text + value_length(text, list == OPTION_GRID ? ',' : axis->listed ? '|' : ':');
    more = *end;
    *end = '\0';
    const char *value = trim(text, BLANKS, BLANKS);
    if (!*value)
      return FAIL(MINNOW_BAD_USAGE, "--%s %s: a value is empty; write %s", flag, axis->name, form);
    TRY(mn_format(&axis->values.names[axis->values.count++], "%s", value));
    text = end + 1;
  }
  return MINNOW_OK;
}

const char *mn_axis_setting(const Axis *axis, const char *value, Phrase *room) {
  if (axis->option != OPTION_SHAPE || !mn_parse_count(value, &(uint64_t){0}))
    return value;
  snprintf(room->text, sizeof room->text, "1x%s", value);
  return room->text;
}

static Status check_value(const Axis *axis, const char *value) {
  Phrase room;
  return axis->option == IN_LAYERS
             ? MINNOW_OK
             : mn_option_check(axis->option, mn_axis_setting(axis, value, &room));
}

/* Refuses a value that has been seen. Numbers are equal however they are spelt. */
static Status check_new(const char *value, NameSet *seen) {
  char exact[64];
  const char *meaning = value;
  double number;
  if (mn_parse_real(value, &number) && fabs(number) < 0x1p53) {
    snprintf(exact, sizeof exact, "%a", number);
    meaning = exact;
  }
  size_t before = seen->list.count;
  int32_t index;
  TRY(mn_name_set_add(seen, meaning, strlen(meaning), &index));
  if (seen->list.count == before)
    return FAIL(MINNOW_BAD_USAGE,
                "%s is there twice; for more runs, use a sweep's --seeds or bench's --runs",
                mn_excerpt(value).text);
  return MINNOW_OK;
}

/* Whether a value is the "batch=8" of lr=0.1,batch=8. Layers and file names may have a '=' too. */
static bool starts_a_grid(const Axis *axis, const char *value) {
  Phrase name = mn_excerpt(value);
  char *equals = strchr(name.text, '=');
  if (!equals)
    return false;
  *equals = '\0';
  return axis->option == IN_LAYERS ? mn_option_find(name.text) != OPTION_COUNT
                                   : check_value(axis, value) != MINNOW_OK;
}

/* Refuses what a comma was not meant to set apart. */
static Status check_comma(const Axis *axis, size_t index) {
  const char *value = axis->values.names[index];
  bool real = axis->option == IN_LAYERS ? index > 0 : mn_option_type(axis->option) == A_REAL;
  if (real && value[0] == '0' && isdigit((unsigned char)value[1]))
    return FAIL(MINNOW_BAD_USAGE,
                "\"%s\" looks like the digits after a decimal comma, but commas separate the "
                "values; write a decimal point, or no leading zero",
                mn_excerpt(value).text);
  if (index && starts_a_grid(axis, value))
    return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not one of its values; repeat --grid for each name",
                mn_excerpt(value).text);
  return MINNOW_OK;
}

Status mn_axis_check_grid(const Axis *axis) {
  NameSet seen = {0};
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < axis->values.count; i++) {
    const char *value = axis->values.names[i];
    if ((status = check_comma(axis, i)))
      break;
    if (!(status = check_value(axis, value)))
      status = check_new(value, &seen);
    else if (axis->values.count == 1 && strchr(value, ':'))
      mn_set_error("%s; LOW:HIGH goes with --range", minnow_error());
  }
  mn_name_set_release(&seen);
  return status;
}

static Status read_end(Axis *axis, const char *text, double *end) {
  uint64_t count;
  TRY(check_value(axis, text));
  if (!mn_parse_real(text, end) || !isfinite(*end))
    return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not a number; " RANGE_FORM, mn_excerpt(text).text);
  axis->whole &= mn_parse_count(text, &count) && count <= INT64_MAX;
  return MINNOW_OK;
}

Status mn_axis_read_range(Axis *axis, uint64_t seed) {
  char *const *words = axis->values.names;
  size_t count = axis->values.count;
  axis->key = random_key(seed, RANDOM_DRAW, 0, 0);
  for (const char *letter = axis->name; *letter; letter++)
    axis->key = random_bits(axis->key, (unsigned char)*letter);
  for (size_t i = 0; axis->listed && i < count; i++)
    TRY(check_value(axis, words[i]));
  if (axis->listed)
    return MINNOW_OK;
  axis->whole = axis->option == IN_LAYERS || mn_option_type(axis->option) == AN_INTEGER;
  if (!axis->whole && mn_option_type(axis->option) != A_REAL)
    return FAIL(MINNOW_BAD_USAGE, "it is not a number; list its values with --grid");
  axis->logarithmic = count == 3 && !strcmp(words[2], "log");
  if (count != 2 && !axis->logarithmic)
    return FAIL(MINNOW_BAD_USAGE, RANGE_FORM "%s",
                strchr(words[0], ',') ? "; a list goes with --grid" : "");
  TRY(read_end(axis, words[0], &axis->low));
  TRY(read_end(axis, words[1], &axis->high));
  if (axis->low > axis->high)
    return FAIL(MINNOW_BAD_USAGE, "%s is above %s; put the lower end first", words[0], words[1]);
  if (axis->logarithmic && axis->low <= 0)
    return FAIL(MINNOW_BAD_USAGE,
                "a log range cannot start from %s; start above 0, or leave :log out", words[0]);
  return MINNOW_OK;
}
