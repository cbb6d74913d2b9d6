/* Takes libFuzzer's input, and turns its parts into options and files. */
#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  fuzz((Bytes){(const char *)bytes, size});
  return 0;
}

void broken(const char *promise, const char *file, int line) {
  fprintf(stderr, "%s:%d: not true: %s\nThe last message: %s\n", file, line, promise,
          minnow_error());
  abort();
}

bool accepted(Status status) {
  REQUIRE(!status || status == MINNOW_BAD_DATA || status == MINNOW_BAD_USAGE);
  REQUIRE(!status || *minnow_error());
  if (!status)
    mn_set_error("%s", ""); /* so that a later refusal cannot pass on an old message */
  return !status;
}

Bytes next_part(Bytes *input) {
  const char *mark = input->size ? memmem(input->at, input->size, "@@@@", 4) : NULL;
  Bytes part = {input->at, mark ? (size_t)(mark - input->at) : input->size};
  size_t used = part.size + (mark ? 4 : 0);
  *input = (Bytes){input->at + used, input->size - used};
  return part;
}

minnow_options *options_from(Bytes words) {
  static const char *const harmless[] = {
      "target",        "drop",          "text",    "keep",    "header",   "separator",  "decimal",
      "encoding",      "shape",         "loss",    "scale",   "seed",     "validation", "no-bias",
      "channels-last", "sample-weight", "numbers", "missing", "group",    "time",       "folds",
      "fold",          "classes",       "divide",  "mean",    "deviation"};
  minnow_options *options;
  REQUIRE(!minnow_options_create(&options));
  REQUIRE(!minnow_options_set(options, "layers", "dense"));
  REQUIRE(!minnow_options_set(options, "device", "plain"));
  char *text = strndup(words.at, words.size), *rest = text;
  for (char *value; (value = strsep(&rest, " "));) {
    const char *name = strsep(&value, "=");
    /* Unless the data is a table, these name a file. */
    bool file = !strcmp(name, "sample-weight") || !strcmp(name, "group") || !strcmp(name, "time");
    if (!value ||
        (file && strcmp(value, "weight") && strcmp(value, "day") && strcmp(value, "rows")))
      continue;
    for (size_t i = 0; i < COUNT(harmless); i++)
      if (!strcmp(name, harmless[i]))
        accepted(minnow_options_set(options, name, value));
  }
  free(text);
  return options;
}

const char *as_file_with_header(Slot slot, Bytes bytes, Bytes magic, size_t width) {
  static int files[SLOTS];
  static Phrase paths[SLOTS];
  if (!files[slot]) {
    REQUIRE((files[slot] = memfd_create("fuzz", 0)) > 0);
    REQUIRE(!fcntl(files[slot], F_SETFL, O_APPEND));
    sprintf(paths[slot].text, "/proc/self/fd/%d", files[slot]);
  }
  REQUIRE(!ftruncate(files[slot], 0));
  if (width && bytes.size && *bytes.at == '{') {
    const char *end = memchr(bytes.at, '\n', bytes.size);
    uint64_t length = end ? (size_t)(end + 1 - bytes.at) : bytes.size;
    REQUIRE(write(files[slot], magic.at, magic.size) >= 0);
    REQUIRE(write(files[slot], &length, width) >= 0);
  }
  REQUIRE(write(files[slot], bytes.at, bytes.size) == (ssize_t)bytes.size);
  return paths[slot].text;
}

const char *as_file(Slot slot, Bytes bytes) {
  return as_file_with_header(slot, bytes, (Bytes){"", 0}, 0);
}

bool same_files(const char *one, const char *other) {
  int files[] = {open(one, O_RDONLY), open(other, O_RDONLY)};
  char bytes[2][4096];
  ssize_t got;
  bool same;
  do {
    REQUIRE((got = read(files[0], bytes[0], sizeof *bytes)) >= 0);
    same = read(files[1], bytes[1], sizeof *bytes) == got && !memcmp(bytes[0], bytes[1], got);
  } while (same && got);
  close(files[0]);
  close(files[1]);
  return same;
}
