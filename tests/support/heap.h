/* Stands in front of glibc's allocator for the whole process, libraries and all, to count blocks
 * and to refuse chosen requests. For one file of a program, and not under AddressSanitizer. */
#ifndef MN_TESTS_HEAP_H
#define MN_TESTS_HEAP_H

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

static struct {
  atomic_long blocks;   /* that are in use */
  atomic_long requests; /* since heap_refuse */
  long first, last;     /* the requests to refuse, counted from 1 */
  void *caller;         /* that made the first of them, if it called malloc */
} heap;

static void heap_refuse(long first, long last) {
  heap.requests = 0;
  heap.first = first;
  heap.last = last;
}

#ifndef MINNOW_SANITIZED
static bool granted(void) {
  long request = ++heap.requests;
  if (request < heap.first || request > heap.last)
    return true;
  errno = ENOMEM;
  return false;
}

static void *counted(void *block) {
  heap.blocks += block != NULL;
  return block;
}

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void *malloc(size_t size) {
  if (heap.requests + 1 == heap.first)
    heap.caller = __builtin_return_address(0);
  return granted() ? counted(__libc_malloc(size)) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size) {
  return granted() ? counted(__libc_calloc(count, size)) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size) {
  return granted() ? counted(__libc_memalign(alignment, size)) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
  return memalign(alignment, size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
  return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}

EXPORTED void *realloc(void *block, size_t size) {
  if (!block)
    return malloc(size);
  heap.blocks -= !size; /* which frees it */
  return !size || granted() ? __libc_realloc(block, size) : NULL;
}

EXPORTED void free(void *block) {
  heap.blocks -= block != NULL;
  __libc_free(block);
}
#endif

#endif
