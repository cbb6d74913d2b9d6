/* Things that are slow to make, kept on disk under a hash of all that they were made from. The
 * cache is only ever a short cut: if it is missing, damaged or read-only, the thing is made again.
 */
#ifndef MN_CACHE_H
#define MN_CACHE_H

#include "base/base.h"

/* Mixes bytes, or a string that may be NULL, into a hash. Start from 0. */
uint64_t mn_hash(uint64_t hash, const void *bytes, size_t size);
uint64_t mn_hash_text(uint64_t hash, const char *text);

/* What was stored under `key`, for free(); or NULL. */
void *mn_cache_read(uint64_t key, size_t *size);

enum { CACHE_BYTES = 256000000 };
/* Stores an entry. After the last of a batch, prune the cache to that size. */
void mn_cache_write(uint64_t key, const void *bytes, size_t size);
/* Removes the entries that have gone unused the longest, until the rest take `limit` bytes. */
void mn_cache_prune(size_t limit);

#endif
