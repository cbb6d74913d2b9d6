/* A gzip file is a series of members, each with its own checksum. Zeros may pad them, as on tapes.
 * zlib's gzread takes any other bytes after a member for the end of the file, which would drop
 * rows in silence, so this drives inflate itself. */
#include "data/gzip.h"

#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

enum { GZIP_ONLY = 16 }; /* added to inflateInit2's window bits */
#define MAGIC "\x1F\x8B"

typedef struct Gzip {
  z_stream zlib;
  bool in_member;
  uint8_t input[HEAD_SIZE];
} Gzip;

bool mn_is_gzip(const Stream *file) {
  return starts_with((const char *)file->head, MAGIC);
}

Status mn_gzip_open(Stream *file) {
  Gzip *gzip = file->gzip = calloc(1, sizeof *gzip);
  if (!gzip || inflateInit2(&gzip->zlib, MAX_WBITS + GZIP_ONLY) != Z_OK)
    return mn_stream_out_of_memory(file);
  gzip->zlib.next_in = memcpy(gzip->input, file->head, file->head_size);
  gzip->zlib.avail_in = (uInt)file->head_size;
  return MINNOW_OK;
}

/* Leaves zlib with no input only at the end of the file. */
static Status refill(Stream *file) {
  z_stream *zlib = &file->gzip->zlib;
  if (zlib->avail_in)
    return MINNOW_OK;
  zlib->next_in = file->gzip->input;
  zlib->avail_in = (uInt)fread(file->gzip->input, 1, sizeof file->gzip->input, file->handle);
  return ferror(file->handle) ? mn_stream_unreadable(file) : MINNOW_OK;
}

/* Steps over padding, and starts a member if anything else follows. */
static Status find_member(Stream *file) {
  z_stream *zlib = &file->gzip->zlib;
  while (zlib->avail_in && !*zlib->next_in)
    zlib->next_in++, zlib->avail_in--;
  if (!zlib->avail_in)
    return MINNOW_OK;
  if (*zlib->next_in != (uint8_t)*MAGIC)
    return BAD(file, " is damaged, or was appended to: its gzip data is followed by bytes that are "
                     "not gzip; gzip the whole of the data in one go, or " AGAIN);
  inflateReset(zlib);
  file->gzip->in_member = true;
  return MINNOW_OK;
}

static Status inflate_some(Stream *file, uint8_t *bytes, size_t size, size_t *got) {
  z_stream *zlib = &file->gzip->zlib;
  zlib->next_out = bytes + *got;
  zlib->avail_out = (uInt)min_size(size - *got, UINT_MAX);
  int code = inflate(zlib, Z_NO_FLUSH);
  *got = (size_t)(zlib->next_out - bytes);
  file->gzip->in_member = code != Z_STREAM_END;
  switch (code) {
  case Z_OK:
  case Z_STREAM_END:
    return MINNOW_OK;
  case Z_BUF_ERROR: /* it has room for output, so it lacks input */
    return mn_stream_cut_off(file);
  case Z_MEM_ERROR:
    return mn_stream_out_of_memory(file);
  default:
    return BAD(file, " is damaged: its gzip data does not add up; " AGAIN);
  }
}

Status mn_gzip_read(Stream *file, uint8_t *bytes, size_t size, size_t *got) {
  for (*got = 0; *got < size;) {
    TRY(refill(file));
    if (!file->gzip->in_member && !file->gzip->zlib.avail_in)
      break;
    TRY(file->gzip->in_member ? inflate_some(file, bytes, size, got) : find_member(file));
  }
  return MINNOW_OK;
}

void mn_gzip_restart(Gzip *gzip) {
  gzip->zlib.avail_in = 0;
  gzip->in_member = false;
}

void mn_gzip_free(Gzip *gzip) {
  if (gzip)
    inflateEnd(&gzip->zlib);
  free(gzip);
}
