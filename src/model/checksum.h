/* A safetensors file's checksum: zlib's CRC-32 of minnow's metadata, and then of each tensor's name
 * and bytes, in the order of the names. It does not depend on how a writer lays the file out. */
#ifndef MN_CHECKSUM_H
#define MN_CHECKSUM_H

#include "base/base.h"

#define CHECKSUM_KEY "minnow_crc32" /* in "__metadata__" */

/* The bytes of one tensor, counted from the end of the header. */
typedef struct {
  const char *name;
  uint64_t begin, end;
  const void *bytes; /* of a tensor that is in memory */
} Span;

/* Fills bytes[size] from that offset after the header. */
typedef Status (*SpanReader)(void *file, uint64_t offset, void *bytes, size_t size);

/* Sorts the spans, and sets *digits to eight hexadecimal digits. With no `reader`, the tensors are
 * in memory. */
Status mn_checksum(const char *metadata, Span *spans, size_t count, SpanReader reader, void *file,
                   Phrase *digits);

#endif
