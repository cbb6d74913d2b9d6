/* A .npy file is "\x93NUMPY", a major and a minor version, the little-endian length of the header
 * (2 bytes in format 1, 4 in formats 2 and 3), the header, and then the elements. The header is a
 * Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (60000, 28, 28), } */
#include "data/npy.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_HEADER = 10000, /* bytes, as in NumPy */
  MAX_TEXT = 1 << 22, /* characters in an element */
};

#define SAVE_NUMBERS "save plain numbers, as with astype(\"float32\")"

typedef struct {
  Array *array;
  const char *text, *next; /* the header, which ends in a zero, and the place reached */
} Parser;

static Status expected(const Parser *parser, const char *what) {
  return BAD(&parser->array->file, " is damaged: byte %td of its .npy header should be %s; " AGAIN,
             parser->next - parser->text + 1, what);
}

static void skip_blanks(Parser *parser) {
  parser->next += strspn(parser->next, " \t\r\n");
}

/* Steps over `token` if it comes next. */
static bool take(Parser *parser, const char *token) {
  skip_blanks(parser);
  bool found = starts_with(parser->next, token);
  if (found)
    parser->next += strlen(token);
  return found;
}

/* Steps over a short string of printable ASCII, in either kind of quotes, if one comes next. */
static bool take_string(Parser *parser, Phrase *string) {
  skip_blanks(parser);
  const char *quote = parser->next, *end = quote + 1;
  if (*quote != '\'' && *quote != '"')
    return false;
  while (*end != *quote && *end >= ' ' && *end <= '~')
    end++;
  size_t length = (size_t)(end - quote - 1);
  if (*end != *quote || length >= sizeof string->text)
    return false;
  *string = (Phrase){0};
  memcpy(string->text, quote + 1, length);
  parser->next = end + 1;
  return true;
}

/* `code` is a type without its byte order. */
static Status refuse_type(const Stream *file, const char *code) {
  static const struct {
    const char *letters, *what;
  } kinds[] = {{"O", "Python objects"},
               {"V", "records"},
               {"c", "complex numbers"},
               {"SU", "text of an unusual length"},
               {"Mm", "dates or times of an unusual size"},
               {"f", "floats of an unusual size"}};
  const char *what = "elements of an unknown type";
  for (size_t i = 0; i < COUNT(kinds); i++)
    if (*code && strchr(kinds[i].letters, *code))
      what = kinds[i].what;
  return BAD(file, " holds %s (\"%s\"); " SAVE_NUMBERS "%s", what, code,
             *code == 'O' ? ", or class names with astype(str)" : "");
}

static Status parse_type(Parser *parser) {
  static const struct {
    const char *code;
    NumberType type;
  } types[] = {
      {"b1", {NUMBER_BOOL, 1}},     {"u1", {NUMBER_UNSIGNED, 1}}, {"u2", {NUMBER_UNSIGNED, 2}},
      {"u4", {NUMBER_UNSIGNED, 4}}, {"u8", {NUMBER_UNSIGNED, 8}}, {"i1", {NUMBER_SIGNED, 1}},
      {"i2", {NUMBER_SIGNED, 2}},   {"i4", {NUMBER_SIGNED, 4}},   {"i8", {NUMBER_SIGNED, 8}},
      {"f2", {NUMBER_FLOAT, 2}},    {"f4", {NUMBER_FLOAT, 4}},    {"f8", {NUMBER_FLOAT, 8}}};
  Array *array = parser->array;
  if (take(parser, "["))
    return BAD(&array->file,
               " holds records with named fields; stack the fields as columns and " SAVE_NUMBERS);
  Phrase descr;
  if (!take_string(parser, &descr))
    return expected(parser, "a type such as '<f4'");
  char order = descr.text[0];
  const char *code = descr.text + (order && strchr("<>|=", order));
  array->big_endian = order == '>' || (order != '<' && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
  for (size_t i = 0; i < COUNT(types); i++) {
    if (!strcmp(code, types[i].code)) {
      array->type = types[i].type;
      return MINNOW_OK;
    }
  }
  if ((array->dates = (*code == 'M' || *code == 'm') && code[1] == '8')) {
    array->type = (NumberType){.kind = NUMBER_SIGNED, .size = 8};
    return MINNOW_OK;
  }
  uint64_t length;
  if ((*code != 'U' && *code != 'S') || !mn_parse_count(code + 1, &length) || !length ||
      length > MAX_TEXT)
    return refuse_type(&array->file, code);
  array->type.size = *code == 'U' ? 4 * length : length;
  array->encoding = *code == 'S' ? "UTF-8" : array->big_endian ? "UCS-4BE" : "UCS-4LE";
  return MINNOW_OK;
}

static Status parse_order(Parser *parser) {
  parser->array->column_major = take(parser, "True");
  if (!parser->array->column_major && !take(parser, "False"))
    return expected(parser, "True or False");
  return MINNOW_OK;
}

static Status parse_shape(Parser *parser) {
  Array *array = parser->array;
  if (!take(parser, "("))
    return expected(parser, "a shape such as (100, 3)");
  for (bool may_go_on = true; !take(parser, ")"); may_go_on = take(parser, ",")) {
    if (!may_go_on)
      return expected(parser, "',' or ')'");
    if (*parser->next < '0' || *parser->next > '9')
      return expected(parser, "the length of an axis");
    if (array->rank == MAX_RANK)
      return BAD(&array->file, ": its header claims more axes than the limit of %d", MAX_RANK);
    char *end;
    array->axes[array->rank++] = strtoull(parser->next, &end, 10); /* saturates past any limit */
    parser->next = end + (*end == 'L');                            /* as Python 2 wrote it */
  }
  return MINNOW_OK;
}

static Status parse_header(Parser *parser, size_t length) {
  struct {
    const char *name;
    Status (*parse)(Parser *parser);
    bool seen;
  } keys[] = {{"descr", parse_type, false},
              {"fortran_order", parse_order, false},
              {"shape", parse_shape, false}};
  if (!take(parser, "{"))
    return expected(parser, "'{'");
  for (size_t entry = 0; entry < COUNT(keys); entry++) {
    if (entry && !take(parser, ","))
      return expected(parser, "',' and another key");
    skip_blanks(parser);
    Parser before = *parser;
    Phrase name = {0};
    take_string(parser, &name);
    size_t key = 0;
    while (key < COUNT(keys) && (keys[key].seen || strcmp(name.text, keys[key].name) != 0))
      key++;
    if (key == COUNT(keys))
      return expected(&before, "'descr', 'fortran_order' or 'shape', each once");
    keys[key].seen = true;
    if (!take(parser, ":"))
      return expected(parser, "':'");
    TRY(keys[key].parse(parser));
  }
  take(parser, ",");
  if (!take(parser, "}"))
    return expected(parser, "'}'");
  skip_blanks(parser);
  return parser->next == parser->text + length ? MINNOW_OK : expected(parser, "padding");
}

Status mn_npy_describe(Array *array) {
  Stream *file = &array->file;
  uint8_t bytes[8];
  TRY(mn_stream_read(file, bytes, sizeof bytes));
  if (memcmp(bytes, "\x93NUMPY", 6) != 0)
    return BAD(file, " is damaged: it does not start like a .npy file; " AGAIN);
  if (bytes[6] < 1 || bytes[6] > 3 || bytes[7])
    return BAD(file, " is in .npy format %d.%d; save it again in format 1.0, 2.0 or 3.0", bytes[6],
               bytes[7]);
  size_t length_size = bytes[6] == 1 ? 2 : 4;
  TRY(mn_stream_read(file, bytes, length_size));
  size_t length = unsigned_from(bytes, length_size, false);
  if (length > MAX_HEADER)
    return BAD(file, ": its .npy header claims to be %zu bytes long; the limit is %d", length,
               MAX_HEADER);
  char text[MAX_HEADER + 1];
  TRY(mn_stream_read(file, text, length));
  text[length] = 0;
  return parse_header(&(Parser){array, text, text}, length);
}
