/* Files that appear whole or not at all: a temporary file beside the target, fsync, rename. */
#include "base/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, NO_MODE = -1 };

struct minnow_writer {
  char *path;      /* as the caller spelled it */
  char *target;    /* the same, with links followed */
  char *temporary; /* NULL unless that file exists */
  bool direct;     /* a device, a pipe or an open descriptor, which cannot be replaced */
  int mode;        /* the permissions of the file to be replaced, or NO_MODE */
  FILE *stream;    /* NULL after a commit or a failure */
};

static Status refuse(const minnow_writer *writer, const char *cause) {
  return FAIL(MINNOW_WRITE_FAILED, "cannot write %s: %s", writer->path, cause);
}

static Status refuse_errno(const minnow_writer *writer) {
  return refuse(writer, errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

/* The length of the folder part of `path`, with its last slash. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* As /dev/stdout does. Whoever holds the descriptor would not see a file put in its place. */
static bool names_descriptor(const char *path) {
  return starts_with(path, "/proc/self/fd/") || starts_with(path, "/dev/fd/");
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static Status follow_links(minnow_writer *writer) {
  TRY(mn_format(&writer->target, "%s", writer->path));
  for (int links = 0; links < MOST_LINKS && !names_descriptor(writer->target); links++) {
    char link[PATH_MAX], *next;
    ssize_t length = readlink(writer->target, link, sizeof link);
    if (length <= 0)
      break;
    int kept = *link == '/' ? 0 : folder_length(writer->target);
    TRY(mn_format(&next, "%.*s%.*s", kept, writer->target, (int)length, link));
    free(writer->target);
    writer->target = next;
  }
  return MINNOW_OK;
}

/* Decides how `path` is to be written, and opens nothing. */
static Status inspect(minnow_writer *writer, const char *path) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the file to write has no name");
  TRY(mn_format(&writer->path, "%s", path));
  TRY(follow_links(writer));
  writer->mode = NO_MODE;
  struct stat facts;
  if (stat(path, &facts))
    return errno == ENOENT ? MINNOW_OK : refuse_errno(writer);
  if (S_ISDIR(facts.st_mode))
    return refuse(writer, "it is a folder; name a file in it");
  if (!(facts.st_mode & 0222))
    return refuse(writer, "it is read-only; make it writable or choose another name");
  if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
    return refuse_errno(writer);
  writer->direct = !S_ISREG(facts.st_mode) || names_descriptor(writer->target);
  writer->mode = (int)(facts.st_mode & 0777);
  return MINNOW_OK;
}

static Status create_temporary(minnow_writer *writer, int *descriptor) {
  static atomic_uint serial;
  for (;;) {
    char *name;
    TRY(mn_format(&name, "%.*s.minnow-%ld-%u.tmp", folder_length(writer->target), writer->target,
                  (long)getpid(), atomic_fetch_add(&serial, 1)));
    *descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       writer->mode == NO_MODE ? 0666 : writer->mode);
    if (*descriptor >= 0) {
      writer->temporary = name;
      /* Gives back what the umask took. A file system with no permissions may refuse. */
      if (writer->mode != NO_MODE)
        fchmod(*descriptor, (mode_t)writer->mode);
      return MINNOW_OK;
    }
    Status status = errno == EEXIST ? MINNOW_OK : refuse_errno(writer);
    free(name);
    TRY(status);
  }
}

static Status open_stream(minnow_writer *writer) {
  int descriptor;
  if (!writer->direct)
    TRY(create_temporary(writer, &descriptor));
  else if ((descriptor = open(writer->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC)) < 0)
    return refuse_errno(writer);
  if ((writer->stream = fdopen(descriptor, "w")))
    return MINNOW_OK;
  close(descriptor);
  return FAIL(MINNOW_NO_MEMORY, "out of memory");
}

minnow_status minnow_writer_check(const char *path) {
  minnow_writer *writer;
  TRY(ALLOCATE(writer, 1));
  Status status = inspect(writer, path);
  if (!status && !writer->direct) /* opening a pipe would block, and closing it end its reader */
    status = open_stream(writer);
  minnow_writer_free(writer);
  return status;
}

Status mn_writer_would_replace(const char *path, bool *replaces) {
  minnow_writer *writer;
  TRY(ALLOCATE(writer, 1));
  struct stat facts;
  Status status = inspect(writer, path);
  *replaces = !status && !writer->direct && !stat(path, &facts) && facts.st_size;
  minnow_writer_free(writer);
  return status;
}

minnow_status minnow_writer_open(const char *path, minnow_writer **writer) {
  NEED_OUT(writer);
  TRY(ALLOCATE(*writer, 1));
  Status status = inspect(*writer, path);
  if (!status)
    status = open_stream(*writer);
  if (status) {
    minnow_writer_free(*writer);
    *writer = NULL;
  }
  return status;
}

static Status check_open(const minnow_writer *writer) {
  return writer->stream ? MINNOW_OK : refuse(writer, "it was closed by a commit or a failed write");
}

/* Closes the stream, so that a file with a hole in it can never be committed. */
static Status abandon(minnow_writer *writer) {
  Status status = refuse_errno(writer);
  fclose(writer->stream);
  writer->stream = NULL;
  return status;
}

minnow_status minnow_writer_write(minnow_writer *writer, const void *bytes, size_t size) {
  NEED(writer);
  if (size)
    NEED(bytes);
  TRY(check_open(writer));
  return !size || fwrite(bytes, 1, size, writer->stream) == size ? MINNOW_OK : abandon(writer);
}

/* Makes a rename last. The new file is already in place, so a refusal here is no failure. */
static void sync_folder(const char *path) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor >= 0) {
    fsync(descriptor);
    close(descriptor);
  }
}

minnow_status minnow_writer_commit(minnow_writer *writer) {
  NEED(writer);
  TRY(check_open(writer));
  if (fflush(writer->stream) || (!writer->direct && fsync(fileno(writer->stream))))
    return abandon(writer);
  int failed = fclose(writer->stream);
  writer->stream = NULL;
  if (failed || (!writer->direct && rename(writer->temporary, writer->target)))
    return refuse_errno(writer);
  if (!writer->direct)
    sync_folder(writer->target);
  free(writer->temporary);
  writer->temporary = NULL;
  return MINNOW_OK;
}

void minnow_writer_free(minnow_writer *writer) {
  if (!writer)
    return;
  if (writer->stream)
    fclose(writer->stream);
  if (writer->temporary)
    unlink(writer->temporary);
  free(writer->temporary);
  free(writer->target);
  free(writer->path);
  free(writer);
}
