/* The words and numbers that the option "missing", or a model, adds to the usual missing cells. */
#ifndef MN_TABLE_MISSING_H
#define MN_TABLE_MISSING_H

#include "base/names.h"
#include "data/table/cell.h"

/* Start from zeroes, and release it whatever happens. */
typedef struct {
  NameSet words;  /* as given, without padding */
  double *values; /* [words]: the number that each is, or NaN */
} Missing;

/* `kept` are a model's words, and `list` the option's value. Each may be NULL. */
Status mn_missing_open(Missing *missing, const Names *kept, const char *list);
/* Flags a cell that is one of the words in any letter case, or one of the numbers by value. */
Cell mn_missing_flag(const Missing *missing, Cell cell, Mark mark);
void mn_missing_release(Missing *missing);

#endif
