/* Lays buffers out between guard bands, and checks the bands. */
#include "backend/arena.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };
_Static_assert(FIRST_BUFFER % ALIGNMENT == 0, "it follows one guard, with no padding");

static double aligned(double bytes) {
  return ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

static size_t offset_of(double bytes) {
  return (size_t)fmin(bytes, 0x1p62);
}

static void add_guard(Arena *arena) {
  arena->guards[arena->guard_count++] = offset_of(arena->bytes);
  arena->bytes = aligned(arena->bytes + GUARD_SIZE);
}

size_t mn_arena_add(Arena *arena, size_t rows, size_t columns, size_t element) {
  if (!arena->guard_count)
    add_guard(arena);
  size_t offset = offset_of(arena->bytes);
  arena->bytes += (double)rows * (double)columns * (double)element;
  add_guard(arena);
  return offset;
}

void *mn_arena_place(Arena *arena, unsigned char *block, size_t rows, size_t columns,
                     size_t element) {
  size_t offset = mn_arena_add(arena, rows, columns, element);
  return block ? block + offset : NULL;
}

Status mn_arena_check_band(const unsigned char *band, size_t index) {
  for (size_t i = 0; i < GUARD_SIZE; i++)
    if (band[i] != GUARD_BYTE)
      return FAIL(MINNOW_DEVICE_FAILED, "byte %zu of guard band %zu was overwritten", i, index);
  return MINNOW_OK;
}

Status mn_arena_allocate(const Arena *arena, unsigned char **block) {
  size_t size = offset_of(arena->bytes);
  *block = aligned_alloc(ALIGNMENT, size);
  if (!*block)
    return mn_out_of_memory(arena->bytes);
  mn_ask_for_huge_pages(*block);
  memset(*block, 0, size);
  for (size_t i = 0; i < arena->guard_count; i++)
    memset(*block + arena->guards[i], GUARD_BYTE, GUARD_SIZE);
  return MINNOW_OK;
}

Status mn_arena_check(const Arena *arena, const unsigned char *block) {
  for (size_t i = 0; i < arena->guard_count; i++)
    TRY(mn_arena_check_band(block + arena->guards[i], i));
  return MINNOW_OK;
}
