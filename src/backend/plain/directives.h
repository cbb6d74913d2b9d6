/* How OpenACC shares out the plain loops. Any other compilation ignores the directives.
 *
 * `op`, `pass` and all that they lead to are on the device already, and only the device reads them.
 * What a loop calls is a FORMULA, and so is inlined. A sum is shared among the lanes of one vector
 * at most, which keeps its order fixed. */
#ifndef MN_PLAIN_DIRECTIVES_H
#define MN_PLAIN_DIRECTIVES_H

#ifndef _OPENACC
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#endif

/* Enough to fill a large card. Left to itself, GCC starts 17 million threads for any loop. */
#define GANGS num_gangs(1024) num_workers(8) vector_length(32)

/* An iteration for each lane. Without `static` GCC gives each a run of them, and neighbouring lanes
 * would not read neighbouring numbers. */
#define BY_LANE GANGS gang(static : 1) worker vector deviceptr(op, pass)
/* An iteration for each vector, whose lanes share a loop inside it. */
#define BY_VECTOR GANGS gang(static : 1) worker deviceptr(op, pass)

#endif
