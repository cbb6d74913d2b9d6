/* A fast hash of bytes. Checkpoints store its values, so they must never change. */
#ifndef MN_HASH_H
#define MN_HASH_H

#include "base/base.h"
#include "math/random.h"

/* Mixes more bytes into `hash`. NULL stands for no bytes. */
Key mn_hash_bytes(Key hash, const void *bytes, size_t size);

#endif
