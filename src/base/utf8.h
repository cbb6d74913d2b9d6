/* Tells UTF-8 from other bytes. */
#ifndef MN_UTF8_H
#define MN_UTF8_H

#include "base/base.h"

/* The bytes in the character at `at`, or 0 if there is none. */
static inline size_t character_size(const unsigned char *at) {
  if (*at < 0x80)
    return *at != 0;
  size_t size = *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
  for (size_t i = 1; i < size; i++)
    if ((at[i] & 0xc0) != 0x80)
      return 0;
  bool overlong = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xf0 && at[1] < 0x90);
  bool no_character = (*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90);
  return overlong || no_character ? 0 : size;
}

/* Of text that ends in a zero. */
static inline bool is_utf8(const char *text) {
  for (size_t size; (size = character_size((const unsigned char *)text));)
    text += size;
  return !*text;
}

#endif
