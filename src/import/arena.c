/* An arena as a list of allocations. */
#include "import/arena.h"

#include "base/host.h"

#include <stdlib.h>

enum { LEAST_BUDGET = 64000000, BUDGET_PER_BYTE = 32 };

struct ArenaBlock {
  ArenaBlock *before;
  max_align_t content[];
};

Arena mn_arena_for(size_t file_size) {
  return (Arena){.budget = LEAST_BUDGET + BUDGET_PER_BYTE * (double)file_size};
}

static Status add_block(Arena *arena, size_t count, size_t size) {
  arena->used += (double)count * (double)size + sizeof(ArenaBlock);
  if (arena->used > arena->budget)
    return FAIL(MINNOW_BAD_DATA,
                "the graph asks for %s of memory; the limit for a file of this size is %s",
                mn_bytes_text(arena->used).text, mn_bytes_text(arena->budget).text);
  if (arena->used > LEAST_BUDGET)
    TRY(mn_host_fits(arena->used, "the import"));
  ArenaBlock *block = mn_allocate(1, sizeof *block + count * size);
  if (!block)
    return MINNOW_NO_MEMORY;
  block->before = arena->last;
  arena->last = block;
  return MINNOW_OK;
}

void *mn_arena_take(Arena *arena, size_t count, size_t size) {
  arena->failure = add_block(arena, count, size);
  return arena->failure ? NULL : arena->last->content;
}

void mn_arena_release(Arena *arena) {
  while (arena->last) {
    ArenaBlock *before = arena->last->before;
    free(arena->last);
    arena->last = before;
  }
}
