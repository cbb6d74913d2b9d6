/* Files that appear whole or not at all: a temporary file beside the target, fsync, rename. */
#include "base/base.h"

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

struct minnow_output {
  char *path;      /* as the caller spelled it */
  char *target;    /* the same, with links followed */
  char *temporary; /* NULL unless that file exists */
  bool direct;     /* a device, a pipe or an open descriptor, which cannot be replaced */
  int mode;        /* the permissions of the file to be replaced, or NO_MODE */
  FILE *stream;    /* NULL after a commit or a failure */
};

static Status refuse(const minnow_output *output, const char *cause) {
  return FAIL(MINNOW_WRITE_FAILED, "cannot write %s: %s", output->path, cause);
}

static Status refuse_errno(const minnow_output *output) {
  return refuse(output, errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

/* The length of the folder part of `path`, with its last slash. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* As /dev/stdout does. Whoever holds the descriptor would not see a file put in its place. */
static bool names_descriptor(const char *path) {
  return !strncmp(path, "/proc/self/fd/", 14) || !strncmp(path, "/dev/fd/", 8);
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static Status follow_links(minnow_output *output) {
  TRY(mn_format(&output->target, "%s", output->path));
  for (int links = 0; links < MOST_LINKS && !names_descriptor(output->target); links++) {
    char link[PATH_MAX], *next;
    ssize_t length = readlink(output->target, link, sizeof link);
    if (length <= 0)
      break;
    int kept = *link == '/' ? 0 : folder_length(output->target);
    TRY(mn_format(&next, "%.*s%.*s", kept, output->target, (int)length, link));
    free(output->target);
    output->target = next;
  }
  return MINNOW_OK;
}

/* Decides how `path` is to be written, and opens nothing. */
static Status inspect(minnow_output *output, const char *path) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the file to write has no name");
  TRY(mn_format(&output->path, "%s", path));
  TRY(follow_links(output));
  output->mode = NO_MODE;
  struct stat facts;
  if (stat(path, &facts))
    return errno == ENOENT ? MINNOW_OK : refuse_errno(output);
  if (S_ISDIR(facts.st_mode))
    return refuse(output, "it is a folder; name a file in it");
  if (!(facts.st_mode & 0222))
    return refuse(output, "it is read-only; make it writable or choose another name");
  if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
    return refuse_errno(output);
  output->direct = !S_ISREG(facts.st_mode) || names_descriptor(output->target);
  output->mode = (int)(facts.st_mode & 0777);
  return MINNOW_OK;
}

static Status create_temporary(minnow_output *output, int *descriptor) {
  static atomic_uint serial;
  for (;;) {
    char *name;
    TRY(mn_format(&name, "%.*s.minnow-%ld-%u.tmp", folder_length(output->target), output->target,
                  (long)getpid(), atomic_fetch_add(&serial, 1)));
    *descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       output->mode == NO_MODE ? 0666 : output->mode);
    if (*descriptor >= 0) {
      output->temporary = name;
      /* Gives back what the umask took. A file system with no permissions may refuse. */
      if (output->mode != NO_MODE)
        fchmod(*descriptor, (mode_t)output->mode);
      return MINNOW_OK;
    }
    Status status = errno == EEXIST ? MINNOW_OK : refuse_errno(output);
    free(name);
    TRY(status);
  }
}

static Status open_stream(minnow_output *output) {
  int descriptor;
  if (!output->direct)
    TRY(create_temporary(output, &descriptor));
  else if ((descriptor = open(output->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC)) < 0)
    return refuse_errno(output);
  if ((output->stream = fdopen(descriptor, "w")))
    return MINNOW_OK;
  close(descriptor);
  return FAIL(MINNOW_NO_MEMORY, "out of memory");
}

minnow_status minnow_output_check(const char *path) {
  minnow_output *output;
  TRY(ALLOCATE(output, 1));
  Status status = inspect(output, path);
  if (!status && !output->direct) /* opening a pipe would block, and closing it end its reader */
    status = open_stream(output);
  minnow_output_free(output);
  return status;
}

minnow_status minnow_output_open(const char *path, minnow_output **output) {
  TRY(ALLOCATE(*output, 1));
  Status status = inspect(*output, path);
  if (!status)
    status = open_stream(*output);
  if (status) {
    minnow_output_free(*output);
    *output = NULL;
  }
  return status;
}

static Status check_open(const minnow_output *output) {
  return output->stream ? MINNOW_OK : refuse(output, "it was closed by a commit or a failed write");
}

/* Closes the stream, so that a file with a hole in it can never be committed. */
static Status abandon(minnow_output *output) {
  Status status = refuse_errno(output);
  fclose(output->stream);
  output->stream = NULL;
  return status;
}

minnow_status minnow_output_write(minnow_output *output, const void *bytes, size_t size) {
  TRY(check_open(output));
  return !size || fwrite(bytes, 1, size, output->stream) == size ? MINNOW_OK : abandon(output);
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

minnow_status minnow_output_commit(minnow_output *output) {
  TRY(check_open(output));
  if (fflush(output->stream) || (!output->direct && fsync(fileno(output->stream))))
    return abandon(output);
  int failed = fclose(output->stream);
  output->stream = NULL;
  if (failed || (!output->direct && rename(output->temporary, output->target)))
    return refuse_errno(output);
  if (!output->direct)
    sync_folder(output->target);
  free(output->temporary);
  output->temporary = NULL;
  return MINNOW_OK;
}

void minnow_output_free(minnow_output *output) {
  if (!output)
    return;
  if (output->stream)
    fclose(output->stream);
  if (output->temporary)
    unlink(output->temporary);
  free(output->temporary);
  free(output->target);
  free(output->path);
  free(output);
}
