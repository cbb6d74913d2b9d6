/* Names and writes the two files of a C export, which replace only those of an earlier one. */
#include "export/c_text.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static Status find_name(const char *path, CName *name) {
  const char *file = basename(path);
  int length = (int)strlen(file) - (int)strlen(".c");
  bool includable = length > 0 && length <= NAME_MAX && !strpbrk(file, "\"\\?") &&
                    strcmp(file, "math.c") != 0 && strcmp(file, "stdint.c") != 0 &&
                    strcmp(file, "stdlib.c") != 0; /* they hide libc's */
  for (int i = 0; i < length; i++)
    includable &= (unsigned char)file[i] >= ' ';
  if (!includable)
    return FAIL(MINNOW_BAD_USAGE,
                "#include cannot name a header for %s; choose a name such as net.c", path);
  snprintf(name->stem, sizeof name->stem, "%.*s", length, file);
  snprintf(name->lower, sizeof name->lower, "%s%s", is_letter(*file) ? "" : "net_", name->stem);
  char *upper = name->upper;
  for (char *at = name->lower; *at; at++) {
    if (!is_letter(*at) && (*at < '0' || *at > '9'))
      *at = '_';
    *upper++ = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
  }
  *upper = 0;
  return MINNOW_OK;
}

static Status write_both(const Export *export, const CName *name, char *const paths[2],
                         CText texts[2]) {
  for (int i = 0; i < 2; i++) {
    TRY(minnow_writer_open(paths[i], &texts[i].writer));
    (i ? mn_put_header : mn_put_source)(&texts[i], export, name);
    TRY(texts[i].status);
  }
  TRY(minnow_writer_commit(texts[0].writer));
  return minnow_writer_commit(texts[1].writer);
}

static Status write_c(const Export *export, const char *path) {
  CName name;
  char *paths[2] = {(char *)path};
  CText texts[2] = {0};
  TRY(find_name(path, &name));
  /* The header is not named by the user, and either could be a program's own source. */
  Status status = minnow_output_check(path, MINNOW_OUTPUT_EXPORT, outer_options(export->model));
  TRY(status == MINNOW_BAD_USAGE ? MINNOW_WRITE_FAILED : status);
  TRY(mn_format(&paths[1], "%.*sh", (int)strlen(path) - 1, path));
  status = write_both(export, &name, paths, texts);
  minnow_writer_free(texts[0].writer);
  minnow_writer_free(texts[1].writer);
  mn_name_set_release(&texts[0].routines);
  free(paths[1]);
  TRY(status);
  char cure[sizeof name.lower + 32];
  snprintf(cure, sizeof cure, "call %s_predict_%s", name.lower,
           export->coarse_output ? "precise" : "doubles");
  mn_note_coarse(export, false, cure);
  mn_note_coarse(export, true, cure);
  return MINNOW_OK;
}

const ExportFormat mn_c_format = {
    .name = "C", .has_layer = mn_c_has_layer, .has_link = mn_c_has_link, .write = write_c};
