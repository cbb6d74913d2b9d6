/* Spells float32 numbers in the style of %g. Most of what predict does for a small net is this, and
 * printf takes three times the instructions for nine digits, or ten times to find the fewest. */
#include "output/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_DIGITS = 6, MOST_DIGITS = 9, EXACT_POWERS = 22, NUMBER_SIZE = 20 };

static double times_ten_to(double value, int power) {
  static const double tens[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  for (; power > EXACT_POWERS; power -= EXACT_POWERS)
    value *= tens[EXACT_POWERS];
  for (; power < -EXACT_POWERS; power += EXACT_POWERS)
    value /= tens[EXACT_POWERS];
  return power < 0 ? value / tens[-power] : value * tens[power];
}

/* Whether the decimal reads back as that float, with a margin for rounding error near a tie. */
static bool rounds_to(double value, float size) {
  const double margin = 1e-15;
  return (float)(value * (1 - margin)) == size && (float)(value * (1 + margin)) == size;
}

/* Returns whole digits with no zero at their end, such that size = digits * 10^*power. */
static uint32_t shortest(float size, int *power) {
  int leading = (int)floor(log10((double)size));
  uint32_t digits = 0;
  for (int count = FEWEST_DIGITS; count <= MOST_DIGITS; count++) {
    *power = leading + 1 - count;
    digits = (uint32_t)lrint(times_ten_to(size, -*power));
    if (rounds_to(times_ten_to(digits, *power), size))
      break;
  }
  for (; digits % 10 == 0; digits /= 10)
    ++*power;
  return digits;
}

/* Spells a finite number. Returns the end of the text, which has no closing zero. */
static char *spell_number(char *text, float value) {
  if (value == 0)
    return mempcpy(text, "0", 1);
  if (value < 0)
    *text++ = '-';
  char digits[MOST_DIGITS + 1]; /* the last one first */
  int power, count = 0;
  for (uint32_t rest = shortest(fabsf(value), &power); rest; rest /= 10)
    digits[count++] = (char)('0' + rest % 10);
  int leading = power + count - 1;
  int exponent = leading < -4 || leading >= MOST_DIGITS ? leading : 0;
  leading -= exponent, power -= exponent;
  for (int place = leading > 0 ? leading : 0; place >= 0 || place >= power; place--) {
    if (place == -1)
      *text++ = '.';
    *text++ = place > leading || place < power ? '0' : digits[place - power];
  }
  if (exponent) {
    int size = exponent < 0 ? -exponent : exponent;
    char tail[] = {'e', exponent < 0 ? '-' : '+', (char)('0' + size / 10), (char)('0' + size % 10)};
    text = mempcpy(text, tail, sizeof tail);
  }
  return text;
}

void put_number(FILE *stream, float value) {
  char text[NUMBER_SIZE];
  if (isfinite(value))
    fwrite(text, 1, (size_t)(spell_number(text, value) - text), stream);
  else
    fprintf(stream, "%g", value);
}

double parse_number(const char *text) {
  char *end;
  double number = strtod(text, &end);
  return end > text && !*end && !strpbrk(text, "xX") && isfinite(number) ? number : NAN;
}
