/* Parses, prints and builds JSON, and moves lists of numbers and names in and out of it. Jansson
 * aborts in a locale whose decimal point is not one byte, so it reads and writes in none. */
#include "model/json.h"

#include "model/neutral.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* When Jansson's buffer for a token fails to grow, it drops bytes in silence, and may then overrun
 * it. So it is fed ["filler", text], in which the buffer grows only for the filler, a string longer
 * than any token; and the feed ends at a failure. */
typedef struct {
  struct {
    const char *bytes; /* NULL for the filler */
    size_t size;
  } parts[5];
  size_t part, done; /* the part in hand, and how many of its bytes are fed */
} Feed;

static size_t feed_some(void *buffer, size_t room, void *context) {
  Feed *feed = context;
  for (; feed->part < COUNT(feed->parts) && errno != ENOMEM; feed->part++, feed->done = 0) {
    const char *bytes = feed->parts[feed->part].bytes;
    size_t size = min_size(room, feed->parts[feed->part].size - feed->done);
    if (!size)
      continue;
    bytes ? memcpy(buffer, bytes + feed->done, size) : memset(buffer, 'x', size);
    feed->done += size;
    return size;
  }
  return 0;
}

/* Jansson recurses for each level, and its own limit of 2,048 overflows a small thread's stack. */
enum { MOST_LEVELS = 100 };

static bool is_too_deep(const char *text, size_t size) {
  bool quoted = false;
  int levels = 0;
  for (size_t at = 0; at < size && levels <= MOST_LEVELS; at++)
    if (text[at] == '"')
      quoted = !quoted;
    else if (quoted)
      at += text[at] == '\\';
    else if (text[at] == '[' || text[at] == '{')
      levels++;
    else if (levels && (text[at] == ']' || text[at] == '}'))
      levels--;
  return levels > MOST_LEVELS;
}

Status mn_json_parse(const char *text, size_t size, const char *what, json_t **value) {
  *value = NULL;
  if (is_too_deep(text, size))
    return UNSOUND("%s is damaged: it nests more than %d levels deep", what, MOST_LEVELS);
  size_t filler = 16; /* the buffer doubles, so it has just grown when the filler ends */
  while (filler < size)
    filler *= 2;
  Feed feed = {.parts = {{"[\"", 2}, {NULL, filler}, {"\",", 2}, {text, size}, {"]", 1}}};
  json_error_t error = {0};
  Neutral neutral = neutral_begin();
  errno = 0;
  json_t *both = json_load_callback(feed_some, &feed, JSON_REJECT_DUPLICATES, &error);
  bool starved = !both && errno == ENOMEM; /* which Jansson may report as bad syntax */
  neutral_end(neutral);
  *value = json_array_size(both) == 2 ? json_incref(json_array_get(both, 1)) : NULL;
  json_decref(both);
  if (*value)
    return MINNOW_OK;
  if (starved)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  size_t place = (size_t)error.position - (filler + 4);
  return place > size ? UNSOUND("%s is damaged: it is not one whole JSON value", what)
                      : UNSOUND("%s is damaged at byte %zu: %s", what, place, error.text);
}

Status mn_json_unpack(json_t *value, const char *format, ...) {
  json_error_t error;
  va_list arguments;
  va_start(arguments, format);
  int failed = json_vunpack_ex(value, &error, 0, format, arguments);
  va_end(arguments);
  if (failed && json_error_code(&error) == json_error_out_of_memory)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  return failed ? UNSOUND("a field is missing or of the wrong type: %s", error.text) : MINNOW_OK;
}

typedef struct {
  char *bytes;
  size_t length, room;
  bool failed;
} Buffer;

/* Remembers a failure, since Jansson passes over one in a key, and json_dumps then drops the key.
 */
static int append(const char *bytes, size_t size, void *context) {
  Buffer *buffer = context;
  if (!buffer->failed && buffer->length + size >= buffer->room) {
    char *larger = realloc(buffer->bytes, buffer->room = 2 * (buffer->length + size) + 1024);
    buffer->failed = !larger;
    buffer->bytes = larger ? larger : buffer->bytes;
  }
  if (buffer->failed)
    return -1;
  memcpy(buffer->bytes + buffer->length, bytes, size);
  buffer->bytes[buffer->length += size] = '\0';
  return 0;
}

Status mn_json_print(json_t *value, char **text) {
  Buffer buffer = {0};
  Neutral neutral = neutral_begin();
  int failed = json_dump_callback(value, append, &buffer, JSON_COMPACT | JSON_REAL_PRECISION(17));
  neutral_end(neutral);
  json_decref(value);
  *text = failed || buffer.failed ? NULL : buffer.bytes;
  if (*text)
    return MINNOW_OK;
  free(buffer.bytes);
  return FAIL(MINNOW_NO_MEMORY, "out of memory");
}

Status mn_json_add_quoted_size(json_t *value, size_t *size) {
  char *text;
  TRY(mn_json_print(value, &text));
  for (const char *at = text; *at; at++)
    *size += 1 + (*at == '"' || *at == '\\');
  free(text);
  return MINNOW_OK;
}

double mn_json_model_bytes(json_t *value) {
  double bytes = json_is_string(value) ? 32. + (double)json_string_length(value) : sizeof(double);
  for (size_t i = 0; i < json_array_size(value); i++)
    bytes += mn_json_model_bytes(json_array_get(value, i));
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
    bytes += mn_json_model_bytes(json_object_iter_value(at));
  return bytes;
}

json_t *mn_json_append(json_t *array, json_t *item) {
  if (!json_array_append_new(array, item))
    return array;
  json_decref(array);
  return NULL;
}

json_t *mn_json_set(json_t *object, const char *key, json_t *value) {
  if (!json_object_set_new(object, key, value))
    return object;
  json_decref(object);
  return NULL;
}

Phrase mn_real_text(double value, int digits) {
  Phrase phrase = {""};
  json_t *number = json_real(value);
  Neutral neutral = neutral_begin();
  json_dumpb(number, phrase.text, sizeof phrase.text - 1,
             JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
  neutral_end(neutral);
  json_decref(number);
  return phrase;
}

Phrase mn_exact_real_text(double value) {
  Phrase phrase = mn_real_text(value, 15);
  double read;
  return !mn_parse_real(phrase.text, &read) || read == value ? phrase : mn_real_text(value, 17);
}

json_t *mn_hash_to_json(uint64_t hash) {
  char text[17];
  snprintf(text, sizeof text, "%016" PRIx64, hash);
  return json_string(text);
}

json_t *mn_reals_to_json(const double *values, size_t count) {
  json_t *array = json_array();
  for (size_t i = 0; array && i < count; i++)
    array = mn_json_append(array, json_real(values[i]));
  return array;
}

/* Jansson has no infinity or NaN, so every number is finite. */
bool mn_fits_float(double number, bool positive) {
  return number <= FLT_MAX && number >= (positive ? FLT_MIN : -FLT_MAX);
}

Status mn_reals_from_json(json_t *array, const char *what, size_t count, bool positive,
                          double **values) {
  if (json_array_size(array) != count)
    return UNSOUND("\"%s\" has %zu values, not %zu", what, json_array_size(array), count);
  TRY(ALLOCATE(*values, count));
  for (size_t i = 0; i < count; i++) {
    json_t *number = json_array_get(array, i);
    (*values)[i] = json_number_value(number);
    if (!json_is_number(number) || !mn_fits_float((*values)[i], positive))
      return UNSOUND("%s[%zu] is not a %snumber that float32 can hold", what, i,
                     positive ? "positive " : "");
  }
  return MINNOW_OK;
}

json_t *mn_names_to_json(const Names *names) {
  json_t *array = json_array();
  for (size_t i = 0; array && i < names->count; i++)
    array = mn_json_append(array, json_string(names->names[i]));
  return array;
}

static Status add_name(NameSet *set, const char *name, const char *what) {
  size_t place = set->list.count;
  int32_t index;
  if (!name)
    return UNSOUND("%s %zu is not a string", what, place);
  TRY(mn_name_set_add(set, name, strlen(name), &index));
  return (size_t)index == place ? MINNOW_OK : UNSOUND("%s \"%s\" is there twice", what, name);
}

Status mn_names_from_json(json_t *array, const char *what, Names *names) {
  NameSet set = {0};
  Status status = json_is_array(array) ? MINNOW_OK : UNSOUND("a %s list is not an array", what);
  for (size_t i = 0; !status && i < json_array_size(array); i++)
    status = add_name(&set, json_string_value(json_array_get(array, i)), what);
  *names = mn_name_set_take(&set);
  return status;
}
