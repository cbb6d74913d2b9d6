/* What a cell that is no number looks like. */
#ifndef MN_TABLE_WORDS_H
#define MN_TABLE_WORDS_H

#include "base/names.h"
#include "data/table/cell.h"

/* Starts as 2024-12-31, 31.12.24, 31-Dec-2024 or December 31, 2024 do. */
bool mn_is_date(const char *text);
/* A number with a word before or after it, as 12 kg, 50 m2 and EUR 5.50 are. */
bool mn_is_measure(const char *text);
/* Those that start with a fraction, as 5.2 kg does. Unlike v5.2, they can hardly be categories. */
bool mn_is_fine_measure(const char *text);
/* Whether a number with grouped digits is also an IP address, as 192.168.100.200 is. */
bool mn_is_address(Cell number);
/* An e-mail address, or a telephone number. */
bool mn_is_contact(const char *text);
/* One word of letters and digits, as P-0042 is. */
bool mn_is_serial(const char *text);

/* Whether over three quarters of the first names pass the test; or over a quarter. */
bool mn_most_are(const Names *names, bool (*test)(const char *));
bool mn_some_are(const Names *names, bool (*test)(const char *));
/* Whether spellings look like numbers with a unit, and not like "Zone 1" and "Zone 2". */
bool mn_may_have_units(const Names *spellings);
/* Whether the missing word `na`, such as "NA", has the form of the codes among the spellings. */
bool mn_is_among_codes(const char *na, const Names *spellings);

/* Whether it is one of the lower-case `words`, which single blanks part, in any letter case. */
bool mn_is_among(Cell cell, const char *words);
/* The length of the English month's name that starts there, or 0. Sets *month, from 1. */
size_t mn_month_size(const char *at, int *month);

typedef enum {
  HEADING_NONE,
  HEADING_HINT,    /* "Oslo Total" or "Max", which may as well be a value */
  HEADING_SUMMARY, /* "Total", "Average:" */
} Heading;
/* Whether a cell could head a row that sums up other rows. */
Heading mn_heading_of(Cell cell);

#endif
