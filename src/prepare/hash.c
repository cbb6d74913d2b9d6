/* Four independent chains of words keep up with memory. Each mixing step is invertible, so a change
 * to one word always changes its chain. */
#include "prepare/hash.h"

Key mn_hash_bytes(Key hash, const void *bytes, size_t size) {
  Key chains[4] = {0}, words[COUNT(chains)];
  for (size_t at = 0; bytes && at < size; at += sizeof words) {
    if (size - at >= sizeof words) {
      memcpy(words, (const char *)bytes + at, sizeof words);
    } else {
      memset(words, 0, sizeof words);
      memcpy(words, (const char *)bytes + at, size - at);
    }
    for (size_t i = 0; i < COUNT(chains); i++) {
      Key mixed = (chains[i] ^ words[i]) * 0x9e3779b97f4a7c15UL;
      chains[i] = (mixed ^ mixed >> 32) + 1;
    }
  }
  for (size_t i = 0; i < COUNT(chains); i++)
    hash = random_bits(hash, chains[i]);
  return hash;
}
