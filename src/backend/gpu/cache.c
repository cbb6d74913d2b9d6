/* One file for each entry: a checksum, then the contents. Files appear whole, so runs can share. A
 * file's time is that of its last use. */
#include "backend/gpu/cache.h"

#include "base/host.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_LENGTH = 16 }; /* a key in hexadecimal */

/* FNV-1a, with the size mixed in so that it matters where one input ends. */
uint64_t mn_hash(uint64_t hash, const void *bytes, size_t size) {
  hash = (hash ^ size ^ 0xcbf29ce484222325U) * 0x100000001b3U;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return hash;
}

uint64_t mn_hash_text(uint64_t hash, const char *text) {
  return mn_hash(hash, text, text ? strlen(text) : 0);
}

static bool path_of(uint64_t key, char path[PATH_MAX]) {
  static const char *const places[][2] = {
      {"MINNOW_CACHE", ""}, {"XDG_CACHE_HOME", "/minnow"}, {"HOME", "/.cache/minnow"}};
  for (size_t i = 0; i < COUNT(places); i++) {
    const char *folder = mn_environment(places[i][0]);
    if (folder)
      return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64, folder, places[i][1], key) < PATH_MAX;
  }
  return false;
}

void *mn_cache_read(uint64_t key, size_t *size) {
  char path[PATH_MAX];
  FILE *file = path_of(key, path) ? fopen(path, "rbe") : NULL;
  if (!file)
    return NULL;
  struct stat about;
  uint64_t checksum;
  void *bytes = NULL;
  if (!fstat(fileno(file), &about) && about.st_size <= CACHE_BYTES &&
      fread(&checksum, sizeof checksum, 1, file) == 1 &&
      (bytes = mn_allocate((size_t)about.st_size, 1))) {
    *size = fread(bytes, 1, (size_t)about.st_size, file);
    if (checksum != mn_hash(key, bytes, *size)) {
      free(bytes);
      bytes = NULL;
    }
  }
  if (bytes)
    futimens(fileno(file), NULL);
  fclose(file);
  return bytes;
}

typedef struct {
  double used; /* first, for compare_doubles */
  uint64_t key;
  size_t bytes;
} Entry;

static int is_named_by_key(const struct dirent *file) {
  return strspn(file->d_name, "0123456789abcdef") == NAME_LENGTH && !file->d_name[NAME_LENGTH];
}

/* Only a file that has its checksum is the cache's own. */
static bool remove_entry(uint64_t key) {
  char path[PATH_MAX];
  size_t size;
  void *bytes = mn_cache_read(key, &size);
  const bool removed = bytes && path_of(key, path) && !unlink(path);
  free(bytes);
  return removed;
}

void mn_cache_prune(size_t limit) {
  char path[PATH_MAX];
  struct dirent **files;
  if (!path_of(0, path))
    return;
  *strrchr(path, '/') = '\0';
  const int found = scandir(path, &files, is_named_by_key, NULL);
  if (found < 0)
    return;
  Entry *entries = mn_allocate((size_t)found, sizeof *entries);
  size_t count = 0, total = 0;
  for (int i = 0; i < found; i++) {
    const uint64_t key = strtoull(files[i]->d_name, NULL, 16);
    struct stat about;
    if (entries && path_of(key, path) && !stat(path, &about)) {
      entries[count] = (Entry){.used = (double)about.st_mtime, key, (size_t)about.st_size};
      total += entries[count++].bytes;
    }
    free(files[i]);
  }
  free((void *)files);
  if (total > limit)
    qsort(entries, count, sizeof *entries, compare_doubles);
  for (size_t i = 0; total > limit && i < count; i++)
    total -= remove_entry(entries[i].key) ? entries[i].bytes : 0;
  free(entries);
}

void mn_cache_write(uint64_t key, const void *bytes, size_t size) {
  char path[PATH_MAX];
  if (!path_of(key, path))
    return;
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
  uint64_t checksum = mn_hash(key, bytes, size);
  minnow_writer *writer;
  if (!minnow_writer_open(path, &writer) &&
      !minnow_writer_write(writer, &checksum, sizeof checksum) &&
      !minnow_writer_write(writer, bytes, size))
    minnow_writer_commit(writer);
  minnow_writer_free(writer);
}
