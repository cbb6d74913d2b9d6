/* Parses a date, then a time of day, then a zone. strptime needs the format to be known, and
 * follows the locale. */
#include "data/table/dates.h"

#include "data/table/words.h"

#include <stdio.h>
#include <time.h>

#define GAPS "-/., " /* between the parts of a date */

/* A number, or a month's name. */
typedef struct {
  int value;
  size_t digits; /* 0 for a name */
} Part;

static bool take_number(const char **at, Part *part) {
  *part = (Part){0};
  for (; is_digit(**at) && part->digits < 4; ++*at, part->digits++)
    part->value = part->value * 10 + (**at - '0');
  return part->digits && !is_digit(**at);
}

bool mn_starts_clock(const char *at) {
  return is_digit(*at) && at[1 + is_digit(at[1])] == ':';
}

static bool take_part(const char **at, Part *part) {
  size_t size = mn_month_size(*at, &part->value);
  if (!size)
    return !mn_starts_clock(*at) && take_number(at, part);
  part->digits = 0;
  *at += size;
  return true;
}

/* Mar-05 alone is how a spreadsheet writes a month and its year. */
bool mn_may_lack_year(const char *text) {
  Part month, day;
  if (!take_part(&text, &month) || month.digits)
    return false;
  const size_t gap = strspn(text, GAPS);
  const bool spaced = memchr(text, ' ', gap);
  text += gap;
  if (!take_number(&text, &day) || day.digits != 2 || day.value > 31)
    return false;
  text += strspn(text, GAPS "T");
  return *text ? mn_starts_clock(text) : spaced;
}

/* Two digits stand for 1969 to 2068, as in POSIX. */
static int full_year(Part year) {
  return year.value + (year.digits > 2 ? 0 : year.value < 69 ? 2000 : 1900);
}

static bool take_date(const char **at, DateOrder order, struct tm *date) {
  Part parts[3] = {[2] = {.value = 1, .digits = 1}};
  size_t count = 0;
  for (; count < COUNT(parts) && take_part(at, &parts[count]); count++)
    *at += strspn(*at, GAPS);
  if (count == 1 && **at == 'Q' && (*at)[1] >= '1' && (*at)[1] <= '4') {
    parts[count++] = (Part){.value = 3 * ((*at)[1] - '0') - 2, .digits = 1};
    *at += 2;
  }
  if (count < 2)
    return false;
  Part year = parts[count - 1], month = parts[0], day = {.value = 1, .digits = 1};
  if (parts[0].digits == 4 ||
      (order == YEAR_FIRST && count == 3 && parts[2].digits <= 2 && parts[1].digits)) {
    year = parts[0], month = parts[1], day = count == 3 ? parts[2] : day;
  } else if (count == 3) {
    bool month_first = parts[0].digits ? parts[1].digits && order == MONTH_FIRST : true;
    month = parts[!month_first], day = parts[month_first];
  } else if (month.digits && year.digits < 4) {
    return false;
  }
  *date = (struct tm){
      .tm_year = full_year(year) - 1900, .tm_mon = month.value - 1, .tm_mday = day.value};
  struct tm normal = *date;
  timegm(&normal);
  return year.digits % 2 == 0 && year.digits && day.digits && normal.tm_mon == date->tm_mon &&
         normal.tm_mday == date->tm_mday;
}

static bool take_clock(const char **at, double *seconds) {
  Part hour, minute, second = {0};
  if (!take_number(at, &hour) || *(*at)++ != ':' || !take_number(at, &minute))
    return false;
  if (**at == ':' && (++*at, !take_number(at, &second)))
    return false;
  double fraction = 0, place = 1;
  if (**at == '.' || **at == ',')
    while (is_digit(*++*at))
      fraction += (**at - '0') * (place /= 10);
  *at += strspn(*at, " ");
  char half = ascii_lower(**at);
  if ((half == 'a' || half == 'p') && ascii_lower((*at)[1]) == 'm') {
    hour.value = hour.value % 12 + (half == 'p' ? 12 : 0);
    *at += 2 + strspn(*at + 2, " ");
  }
  *seconds = hour.value * 3600 + minute.value * 60 + second.value + fraction;
  return hour.value <= 24 && minute.value < 60 && second.value <= 60;
}

/* Takes the rest of the text for a zone, and sets *seconds to how far that is ahead of UTC. */
static bool take_zone(const char *at, double *seconds) {
  *seconds = 0;
  if (!*at || mn_is_among(cell_of(at), "z utc gmt"))
    return true;
  int sign = *at == '+' ? 1 : *at == '-' ? -1 : 0;
  Part hours, minutes = {0};
  if (!sign || (at++, !take_number(&at, &hours)) ||
      (*at == ':' && (at++, !take_number(&at, &minutes))))
    return false;
  if (hours.digits == 4)
    minutes.value = hours.value % 100, hours.value /= 100;
  *seconds = sign * (hours.value * 3600 + minutes.value * 60);
  return !*at;
}

static bool parse(const char *text, DateOrder order, double *seconds, double *zone) {
  char spaced[sizeof "2024-12-31"];
  if (strlen(text) == 8 && strspn(text, "0123456789") == 8 &&
      (starts_with(text, "19") || starts_with(text, "20"))) {
    snprintf(spaced, sizeof spaced, "%.4s-%.2s-%.2s", text, text + 4, text + 6);
    text = spaced;
  }
  struct tm date = {.tm_year = 70, .tm_mday = 1};
  double clock = 0;
  if (!mn_starts_clock(text) && !take_date(&text, order, &date))
    return false;
  text += *text == 'T';
  if (*text && (!take_clock(&text, &clock) || !take_zone(text, zone)))
    return false;
  *seconds = (double)timegm(&date) + clock;
  return true;
}

bool mn_parse_local_time(const char *text, DateOrder order, double *seconds) {
  return parse(text, order, seconds, &(double){0});
}

bool mn_parse_time(const char *text, DateOrder order, double *seconds) {
  double zone = 0;
  if (!parse(text, order, seconds, &zone))
    return false;
  *seconds -= zone;
  return true;
}
