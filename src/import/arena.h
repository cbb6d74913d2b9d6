/* Memory that lasts as long as one import and is freed all at once. Its budget keeps what a file
 * can make minnow allocate, and so compute, in proportion to the file's size. */
#ifndef MN_IMPORT_ARENA_H
#define MN_IMPORT_ARENA_H

#include "base/base.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct {
  ArenaBlock *last;
  double used, budget; /* bytes */
  Status failure;      /* of the last refusal */
} Arena;

Arena mn_arena_for(size_t file_size);
/* Zeroed memory, or NULL with `failure` and the message set. */
void *mn_arena_take(Arena *arena, size_t count, size_t size);
/* Points `pointer` at `count` zeroed elements and evaluates to a status. */
#define TAKE(arena, pointer, count)                                                                \
  (((pointer) = mn_arena_take(arena, count, sizeof *(pointer))) ? MINNOW_OK                        \
   : (arena)->failure == MINNOW_BAD_DATA                        ? MINNOW_BAD_DATA                  \
                                                                : MINNOW_NO_MEMORY)
void mn_arena_release(Arena *arena);

#endif
