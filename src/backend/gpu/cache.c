/* One file for each entry: a checksum, then the contents. Files appear whole, so runs can share. */
#include "backend/gpu/cache.h"

#include "base/host.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_ENTRY = 1 << 28 };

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
  if (!fstat(fileno(file), &about) && about.st_size <= LARGEST_ENTRY &&
      fread(&checksum, sizeof checksum, 1, file) == 1 &&
      (bytes = mn_allocate((size_t)about.st_size, 1))) {
    *size = fread(bytes, 1, (size_t)about.st_size, file);
    if (checksum != mn_hash(key, bytes, *size)) {
      free(bytes);
      bytes = NULL;
    }
  }
  fclose(file);
  return bytes;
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
