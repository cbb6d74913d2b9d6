/* Reads a file through stdio, inflating it if it is gzipped, or a member through libzip. */
#include "data/stream.h"

#include "data/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

enum { STDIO_BUFFER = 1 << 16 }; /* bytes, which lie after the head and its closing zero */

Status mn_stream_unreadable(const Stream *file) {
  return BAD(file, " cannot be read: %s", strerror(errno));
}

Status mn_stream_out_of_memory(const Stream *file) {
  return FAIL(MINNOW_NO_MEMORY, "out of memory while reading %s", file->path);
}

Status mn_stream_cut_off(const Stream *file) {
  return BAD(file, " is cut off: it ends too early; " AGAIN);
}

Status mn_stream_zip_failure(const Stream *file, const zip_error_t *error) {
  int code = zip_error_code_zip(error), cause = zip_error_code_system(error);
  if (code == ZIP_ER_MEMORY || cause == (code == ZIP_ER_ZLIB ? Z_MEM_ERROR : ENOMEM))
    return mn_stream_out_of_memory(file);
  return BAD(file, " is cut off or damaged: its zip %s does not add up; " AGAIN,
             code == ZIP_ER_CRC ? "checksum" : "data");
}

static Status fetch_member(Stream *file, uint8_t *bytes, size_t size, size_t *got) {
  zip_int64_t more = 1;
  for (*got = 0; *got < size && more; *got += (size_t)more)
    if ((more = zip_fread(file->member, bytes + *got, size - *got)) < 0)
      return mn_stream_zip_failure(file, zip_file_get_error(file->member));
  return MINNOW_OK;
}

static Status fetch(Stream *file, void *bytes, size_t size, size_t *got) {
  if (file->member)
    return fetch_member(file, bytes, size, got);
  if (file->gzip)
    return mn_gzip_read(file, bytes, size, got);
  *got = fread(bytes, 1, size, file->handle);
  return ferror(file->handle) ? mn_stream_unreadable(file) : MINNOW_OK;
}

static Status fetch_head(Stream *file) {
  memset(file->head, 0, HEAD_SIZE + 1);
  return fetch(file, file->head, HEAD_SIZE, &file->head_size);
}

const char *mn_stream_name(const char *path) {
  return strcmp(path, "-") ? path : "standard input";
}

Status mn_stream_open(Stream *file, const char *path) {
  file->path = mn_stream_name(path);
  int descriptor = file->path == path ? open(path, O_RDONLY | O_CLOEXEC)
                                      : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0)
    return mn_stream_unreadable(file);
  fstat(descriptor, &file->facts);
  file->start = lseek(descriptor, 0, SEEK_CUR);
  if (!(file->head = malloc(HEAD_SIZE + 1 + STDIO_BUFFER)) ||
      !(file->handle = fdopen(descriptor, "rb"))) {
    Status status = errno == ENOMEM ? mn_stream_out_of_memory(file) : mn_stream_unreadable(file);
    close(descriptor);
    return status;
  }
  setvbuf(file->handle, (char *)file->head + HEAD_SIZE + 1, _IOFBF, STDIO_BUFFER);
  TRY(fetch_head(file));
  if (!mn_is_gzip(file))
    return MINNOW_OK;
  TRY(mn_gzip_open(file));
  return fetch_head(file);
}

Status mn_stream_open_member(Stream *file, const char *name, zip_file_t *member, size_t size) {
  *file = (Stream){
      .path = name, .facts.st_size = (off_t)size, .member = member, .head = malloc(HEAD_SIZE + 1)};
  return file->head ? fetch_head(file) : mn_stream_out_of_memory(file);
}

void mn_stream_close(Stream *file) {
  if (file->member)
    zip_fclose(file->member);
  if (file->handle)
    fclose(file->handle);
  mn_gzip_free(file->gzip);
  free(file->head);
  *file = (Stream){0};
}

Status mn_stream_read_some(Stream *file, void *bytes, size_t size, size_t *got) {
  size_t from = min_size(file->offset, file->head_size);
  size_t peeked = min_size(size, file->head_size - from);
  memcpy(bytes, file->head + from, peeked);
  Status status = fetch(file, (uint8_t *)bytes + peeked, size - peeked, got);
  *got += peeked;
  file->offset += *got;
  return status;
}

Status mn_stream_read(Stream *file, void *bytes, size_t size) {
  size_t got;
  TRY(mn_stream_read_some(file, bytes, size, &got));
  return got == size ? MINNOW_OK : mn_stream_cut_off(file);
}

Status mn_stream_read_rest(Stream *file, uint8_t **bytes, size_t *size) {
  *size = 0;
  for (size_t room = max_size((size_t)file->facts.st_size, file->head_size) + 1, got;; room *= 2) {
    uint8_t *grown = realloc(*bytes, room);
    if (!grown)
      return mn_stream_out_of_memory(file);
    *bytes = grown;
    TRY(mn_stream_read_some(file, grown + *size, room - *size, &got));
    if ((*size += got) < room)
      return MINNOW_OK;
  }
}

Status mn_stream_seek(Stream *file, size_t offset) {
  size_t goal = max_size(offset, file->head_size); /* the head is held */
  if (fseeko(file->handle, file->start + (file->gzip ? 0 : (off_t)goal), SEEK_SET))
    return BAD(file, " cannot be read again: %s", strerror(errno));
  file->offset = offset;
  if (!file->gzip)
    return MINNOW_OK;
  mn_gzip_restart(file->gzip);
  uint8_t skipped[1024];
  for (size_t got = 1; goal && got; goal -= got)
    TRY(fetch(file, skipped, min_size(goal, sizeof skipped), &got));
  return MINNOW_OK;
}

bool mn_stream_is_plain_file(const Stream *file) {
  return file->handle && S_ISREG(file->facts.st_mode) && !file->gzip;
}

Status mn_stream_has_more(Stream *file, bool *more) {
  uint8_t byte;
  size_t got;
  TRY(mn_stream_read_some(file, &byte, 1, &got));
  *more = got > 0;
  return MINNOW_OK;
}

Status mn_stream_check_claim(Stream *file, double size, const char *claim) {
  if (file->handle && !S_ISREG(file->facts.st_mode)) /* a pipe has no size to go by */
    return MINNOW_OK;
  bool packed = file->gzip != NULL;
  double claimed = (double)file->offset + size, held = (double)file->facts.st_size;
  if (claimed <= held * (packed ? DEFLATE_RATIO : 1))
    return MINNOW_OK;
  return BAD(file,
             " is cut off, or its header is damaged: it claims %s (%s), more than its %s%s can "
             "hold; " AGAIN,
             claim, mn_bytes_text(claimed).text, mn_bytes_text(held).text,
             packed ? " of gzip" : "");
}
