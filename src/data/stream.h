/* The bytes of a data file, pipe or member of an archive, in order and inflated. */
#ifndef MN_STREAM_H
#define MN_STREAM_H

#include "base/base.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
  HEAD_SIZE = 1 << 16,  /* enough to see past the comments that open some text formats */
  DEFLATE_RATIO = 1032, /* the most bytes that one deflated byte can stand for */
};

typedef struct {
  const char *path;  /* as messages name it */
  FILE *handle;      /* of a file or pipe */
  off_t start;       /* where that stood when it was opened */
  struct Gzip *gzip; /* NULL unless it is gzipped */
  struct stat facts; /* of a member, only its size */
  struct zip_file *member;
  /* The first bytes, to peek at, and zeroes after them. Reading still starts with them. */
  uint8_t *head; /* [HEAD_SIZE + 1] */
  size_t head_size;
  size_t offset; /* how many bytes have been read */
} Stream;

/* Fails with a message that starts with the stream's path. */
#define BAD(stream, format, ...) FAIL(MINNOW_BAD_DATA, "%s" format, (stream)->path, ##__VA_ARGS__)

/* What messages call a path: itself, unless it is "-" for the standard input. */
const char *mn_stream_name(const char *path);
/* `file` starts zeroed, borrows `path`, and is to be closed even after a failure. */
Status mn_stream_open(Stream *file, const char *path);
/* The same for a member of `size` bytes, which it takes over. */
Status mn_stream_open_member(Stream *file, const char *name, struct zip_file *member, size_t size);
void mn_stream_close(Stream *file);

/* Reads `size` bytes, or as many as there are if the file has a sound end before that. */
Status mn_stream_read_some(Stream *file, void *bytes, size_t size, size_t *got);
Status mn_stream_read(Stream *file, void *bytes, size_t size);
/* Reads all the rest. *bytes starts NULL, and is for free() even after a failure. */
Status mn_stream_read_rest(Stream *file, uint8_t **bytes, size_t *size);
/* For a regular file. Unless it is a plain one, that means inflating it again. */
Status mn_stream_seek(Stream *file, size_t offset);
bool mn_stream_is_plain_file(const Stream *file);
/* Whether a byte follows, which is then lost. This is also what has the CRC checked. */
Status mn_stream_has_more(Stream *file, bool *more);
/* Fails if the rest of the file could not hold `size` bytes, which its header calls `claim`. */
Status mn_stream_check_claim(Stream *file, double size, const char *claim);
Status mn_stream_cut_off(const Stream *file);
/* The failure that errno tells. */
Status mn_stream_unreadable(const Stream *file);
Status mn_stream_out_of_memory(const Stream *file);
/* The failure that libzip reports. */
struct zip_error;
Status mn_stream_zip_failure(const Stream *file, const struct zip_error *error);

static inline uint64_t unsigned_from(const uint8_t *bytes, size_t size, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; i++)
    value = value << 8 | bytes[big_endian ? i : size - 1 - i];
  return value;
}

#endif
