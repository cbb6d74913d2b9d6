/* Saves work under a new name that replaces nothing: beside the output, or wherever it fits. */
#include "files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_STEM = NAME_MAX - 24 }; /* leaves room for a suffix and a number */

typedef struct {
  const char *path; /* or NULL */
  int length;
  mode_t mode; /* of a new file in it */
} Folder;

static Folder named_by(const char *variable) {
  const char *path = getenv(variable);
  return (Folder){
      .path = path && *path ? path : NULL, .length = path ? (int)strlen(path) : 0, .mode = 0600};
}

bool is_stream(const char *path) {
  struct stat facts;
  return !stat(path, &facts) && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode);
}

/* Creating the file claims its name, even against a run that stops at the same moment. */
static bool save_in(Folder folder, const char *name, FallbackSave *fallback) {
  bool slash = folder.length && folder.path[folder.length - 1] != '/';
  for (int number = 1;; number++) {
    if (snprintf(fallback->path, sizeof fallback->path, "%.*s%s%.*s%s%s", folder.length,
                 folder.path, slash ? "/" : "", MOST_STEM, name, fallback->suffix,
                 number > 1 ? label_of(".%d", number).text : "") >= (int)sizeof fallback->path)
      return false;
    if (fallback->own && same_file(fallback->own, fallback->path) &&
        !fallback->save(fallback->job, fallback->path))
      return true;
    int descriptor = open(fallback->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, folder.mode);
    if (descriptor >= 0) {
      close(descriptor);
      break;
    }
    if (errno != EEXIST)
      return false;
  }
  if (!fallback->save(fallback->job, fallback->path))
    return true;
  unlink(fallback->path);
  return false;
}

/* The home folder comes before the temporary ones, which a cluster empties when the job ends. */
bool save_anywhere(const char *output, FallbackSave *fallback) {
  const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
  const Folder folders[] = {
      {.path = is_stream(output) ? NULL : output, .length = (int)(name - output), .mode = 0666},
      {.path = slash || is_stream(output) ? "" : NULL, .mode = 0666},
      named_by("HOME"),
      named_by("TMPDIR"),
      {.path = "/tmp", .length = sizeof "/tmp" - 1, .mode = 0600}};
  for (size_t i = 0; i < COUNT(folders); i++)
    if (folders[i].path && save_in(folders[i], name, fallback))
      return true;
  return false;
}
