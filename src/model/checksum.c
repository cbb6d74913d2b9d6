/* Takes the CRC-32 of a file's metadata and tensors, from memory or from the file. */
#include "model/checksum.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static int by_name(const void *first, const void *second) {
  return strcmp(((const Span *)first)->name, ((const Span *)second)->name);
}

/* An empty tensor's bytes may be NULL, for which zlib would start the CRC again. */
static uLong update(uLong crc, const void *bytes, size_t size) {
  return size ? crc32_z(crc, bytes, size) : crc;
}

static Status update_from_file(uLong *crc, const Span *span, SpanReader reader, void *file) {
  char block[1 << 14];
  for (uint64_t at = span->begin; at < span->end; at += sizeof block) {
    size_t size = min_size(span->end - at, sizeof block);
    TRY(reader(file, at, block, size));
    *crc = update(*crc, block, size);
  }
  return MINNOW_OK;
}

Status mn_checksum(const char *metadata, Span *spans, size_t count, SpanReader reader, void *file,
                   Phrase *digits) {
  qsort(spans, count, sizeof *spans, by_name);
  uLong crc = update(0, metadata, strlen(metadata));
  for (const Span *span = spans; span < spans + count; span++) {
    crc = update(crc, span->name, strlen(span->name));
    if (reader)
      TRY(update_from_file(&crc, span, reader, file));
    else
      crc = update(crc, span->bytes, span->end - span->begin);
  }
  snprintf(digits->text, sizeof digits->text, "%08lx", crc);
  return MINNOW_OK;
}
