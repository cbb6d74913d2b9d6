/* In float32 a tile's numbers share one scale, and keep their digits only down to 2^-39 of the
 * largest. That is ample for standardised inputs and all that follows from them. Other jobs, such
 * as a time in milliseconds beside a fraction, are left to plans whose every number has its own
 * exponent. */
#ifndef MN_TILES_RANGE_H
#define MN_TILES_RANGE_H

#include "backend/backend.h"

/* Returns NULL, or why the job's numbers would lose digits in tiles. A job that trains is judged by
 * its rows. Any other is judged by its weights alone, so that a row's bits depend on no other row.
 * An ensemble's members learnt from the same columns, so its first stands for them all. */
const char *mn_tiles_check_range(const Job *job);

#endif
