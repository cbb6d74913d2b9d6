/* What a cell that is no number looks like. */
#ifndef MN_TABLE_WORDS_H
#define MN_TABLE_WORDS_H

#include "data/table/cell.h"

/* Starts as 2024-12-31, 31.12.24, 31-Dec-2024 or December 31, 2024 do. */
bool mn_is_date(const char *text);
/* A number with a word before or after it, as 12 kg, 50 m2 and EUR 5.50 are. */
bool mn_is_measure(const char *text);
/* Those that start with a fraction, as 5.2 kg does. Unlike v5.2, they can hardly be categories. */
bool mn_is_fine_measure(const char *text);
/* Whether a number with grouped digits is also an IP address, as 192.168.100.200 is. */
bool mn_is_address(Cell number);
/* What a spreadsheet's row of sums is headed with. */
bool mn_is_total(Cell cell);

#endif
