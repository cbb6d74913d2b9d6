/* What one cell of a table holds: nothing, a number or a word. */
#ifndef MN_TABLE_CELL_H
#define MN_TABLE_CELL_H

#include "base/base.h"

#include <endian.h>
#include <string.h>

#define MAX_CELL ((size_t)1 << 24)

typedef enum { POINT, COMMA } Mark;

/* What a number's spelling says of the decimal mark that it was read with. */
typedef enum {
  PROVES_NOTHING, /* 12 */
  PROVES_MARK,    /* 1.5 and 1,234,567 are no numbers under the other one */
  DOUBTS_POINT,   /* 1.234 and */
  DOUBTS_COMMA,   /* 1,234 are other numbers under it */
} Proof;

/* Without its quotes. It does not end in a zero. */
typedef struct {
  const char *text;
  uint32_t length;
  bool quoted;
  bool escaped; /* only while its record is being split */
  bool missing; /* it is one of the user's own words for that */
  bool plain;   /* splitting it showed a number like -12.5, which has: */
  uint8_t proof;
  double value;
} Cell;

enum { PERCENT = 1 }; /* as a unit */

typedef struct {
  double value; /* as strtod rounds it; may be infinite */
  Proof proof;
  bool formatted; /* with grouped digits, brackets, a last minus or a unit */
  uint8_t unit;   /* 0, or which of % and the currency signs it has */
} Number;

bool mn_cell_number(Cell cell, Mark mark, Number *number);
/* Whether it is a number under either decimal mark. */
bool mn_cell_is_number(Cell cell);
bool mn_cell_is_missing(Cell cell);
/* A spreadsheet's error value, such as #DIV/0! in any language. It is missing too. */
bool mn_cell_is_error(Cell cell);
/* With a point, or none if it is whole, so that it reads back the same. Empty if out of memory. */
Phrase mn_spell_number(double value);
/* In quotes, and cut short, for a message. */
Phrase mn_cell_text(Cell cell);

static inline Cell cell_of(const char *text) {
  return (Cell){text, .length = (uint32_t)strlen(text)};
}

static inline bool has_text(Cell cell, const char *text) {
  for (size_t i = 0; i < cell.length; i++)
    if (cell.text[i] != text[i])
      return false;
  return !text[cell.length];
}

/* tolower would follow the locale. */
static inline char ascii_lower(char letter) {
  return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Whether it is the lower-case `word`, in any letter case. */
static inline bool is_spelled(Cell cell, const char *word) {
  if (cell.length != strlen(word))
    return false;
  for (size_t i = 0; i < cell.length; i++)
    if (ascii_lower(cell.text[i]) != word[i])
      return false;
  return true;
}

#define EACH_BYTE(byte) (0x0101010101010101ULL * (uint8_t)(byte))

/* A little-endian load: the first byte is the lowest. */
static inline uint64_t eight_bytes(const char *at) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
  return le64toh(word);
}

static inline bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

/* The bytes in the space that starts at `at`: a plain, no-break, thin or zero-width one, or a tab.
 * UTF-8 is never cut inside a character, so this reads no further than it may. */
static inline size_t space_size(const char *at) {
  if ((unsigned char)*at < 0xc2)
    return *at == ' ' || *at == '\t';
  if (*at == '\xc2')
    return at[1] == '\xa0' ? 2 : 0;
  bool general = *at == '\xe2' && at[1] == '\x80' && ((uint8_t)at[2] <= 0x8b || at[2] == '\xaf');
  return general || !strncmp(at, "\u3000", 3) || !strncmp(at, "\ufeff", 3) ? 3 : 0;
}

static inline Cell trimmed(Cell cell) {
  for (size_t size; cell.length && (size = space_size(cell.text)); cell.length -= size)
    cell.text += size;
  while (cell.length) {
    size_t last = cell.length - 1;
    while ((cell.text[last] & 0xc0) == 0x80)
      last--;
    if (!space_size(cell.text + last))
      break;
    cell.length = (uint32_t)last;
  }
  return cell;
}

#endif
