/* Puts the calling thread into the "C" locale for a while, whatever the program has chosen. */
#ifndef MN_NEUTRAL_H
#define MN_NEUTRAL_H

#include <locale.h>

typedef struct {
  locale_t own, former;
} Neutral;

static inline Neutral neutral_begin(void) {
  locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return (Neutral){own, uselocale(own)};
}

static inline void neutral_end(Neutral neutral) {
  uselocale(neutral.former);
  if (neutral.own)
    freelocale(neutral.own);
}

#endif
