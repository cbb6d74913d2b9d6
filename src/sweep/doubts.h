/* Notes on the candidates that make a sweep's model. */
#ifndef MN_DOUBTS_H
#define MN_DOUBTS_H

#include "sweep/results.h"

/* For a finished sweep in which some candidate did not diverge. */
void mn_note_doubts(Results *results);

#endif
