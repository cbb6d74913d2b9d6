/* A population's buffers lie in one block of memory, with a guard band before and after each.
 * Guards are filled with NaN, so that a stray read spoils the result and a stray write is found. */
#ifndef MN_ARENA_H
#define MN_ARENA_H

#include "graph/graph.h"

enum { GUARD_SIZE = 256, GUARD_BYTE = 0xff, MAX_BUFFERS = 6 * MAX_VALUES + 32 };
enum { FIRST_BUFFER = GUARD_SIZE }; /* its offset */

typedef struct {
  double bytes; /* the whole block; too large to allocate long before it is inexact */
  size_t guard_count;
  size_t guards[MAX_BUFFERS + 1]; /* offsets */
} Arena;

/* Makes room in a zeroed or growing arena for rows * columns elements. Returns their offset, which
 * is a multiple of 64. */
size_t mn_arena_add(Arena *arena, size_t rows, size_t columns, size_t element);
/* As mn_arena_add, but returns their address in a block on the host, or NULL if there is none
 * yet. */
void *mn_arena_place(Arena *arena, unsigned char *block, size_t rows, size_t columns,
                     size_t element);
/* Fails unless `band`, a copy of guard number `index`, is as it was filled. */
Status mn_arena_check_band(const unsigned char *band, size_t index);

/* For a block on the host: zeroed buffers and filled guards, for free(). */
Status mn_arena_allocate(const Arena *arena, unsigned char **block);
Status mn_arena_check(const Arena *arena, const unsigned char *block);

#endif
