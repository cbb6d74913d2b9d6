/* Dates and times of day, as people and programs write them. */
#ifndef MN_TABLE_DATES_H
#define MN_TABLE_DATES_H

#include "data/table/cell.h"
#include "model/dates.h"

/* Sets *seconds from the start of 1970, in UTC if the text has a zone; or for a time of day alone,
 * from midnight. Takes 2024-12-31T23:59:59.5+01:00, 31.12.24, Dec 31, 2024 4:05 PM, 2024-12,
 * Dec-2024, 2024-Q4, 20241231, 16:31 and their like. */
bool mn_parse_time(const char *text, DateOrder order, double *seconds);
/* The same by the clock as it is written, whatever its zone. */
bool mn_parse_local_time(const char *text, DateOrder order, double *seconds);
/* Whether it starts with a time of day. */
bool mn_starts_clock(const char *at);

/* Whether two digits that are read as a year may be a day, as in Mar 05 and Mar-05 12:00. */
bool mn_may_lack_year(const char *text);

/* With no time of day, as 2024-12-31, Dec-2024 and 2024-Q4 are. */
static inline bool is_day_or_month(const char *text) {
  return !strchr(text, ':') && mn_parse_time(text, DAY_FIRST, &(double){0});
}

#endif
