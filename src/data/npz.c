/* A .npz file is a zip archive of .npy files, each stored or deflated. */
#include "data/npz.h"

#include "data/content.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define BEFORE_MEMBER ".npz:"

enum { ABSENT = -1, MOST_LISTED = 8 };
enum { UNSPLIT = SPLIT_COUNT, PAIRS };

/* The names of inputs and labels. The first row for each pair is the spelling that messages use. */
static const struct {
  int pair;
  const char *names[2];
} usual_names[] = {[SPLIT_TRAIN] = {SPLIT_TRAIN, {"x_train", "y_train"}},
                   [SPLIT_TEST] = {SPLIT_TEST, {"x_test", "y_test"}},
                   [SPLIT_VALIDATION] = {SPLIT_VALIDATION, {"x_val", "y_val"}},
                   [UNSPLIT] = {UNSPLIT, {"x", "y"}},
                   {SPLIT_VALIDATION, {"x_valid", "y_valid"}},
                   {SPLIT_VALIDATION, {"x_validation", "y_validation"}}};

typedef struct {
  zip_int64_t usual[PAIRS][2], last; /* members' indices */
  size_t arrays;
  char list[MOST_LISTED * 48]; /* of the first members' names */
} Index;

static const char *member_name(zip_t *zip, zip_int64_t member) {
  const char *name = zip_get_name(zip, (zip_uint64_t)member, ZIP_FL_ENC_RAW);
  return name ? name : "";
}

/* The length of an array's name without ".npy"; 0 for any other member. */
static int stem_length(const char *name) {
  size_t length = strlen(name);
  return length > 4 && !strcmp(name + length - 4, ".npy") ? (int)length - 4 : 0;
}

static bool is_called(const char *name, const char *usual) {
  return (size_t)stem_length(name) == strlen(usual) && mn_opens_with(name, usual);
}

static Status make_index(zip_t *zip, const Stream *file, Index *index) {
  *index = (Index){0};
  memset(index->usual, ABSENT, sizeof index->usual);
  for (zip_int64_t member = 0; member < zip_get_num_entries(zip, 0); member++) {
    const char *name = member_name(zip, member);
    if (starts_with(name, "xl/workbook.") || !strcmp(name, "content.xml"))
      return BAD(file, " is an Excel workbook or other spreadsheet; save it as CSV");
    char *end = strchr(index->list, 0);
    int length = stem_length(name);
    if (member < MOST_LISTED)
      sprintf(end, "%s\"%.*s\"", member ? ", " : "", length && length < 40 ? length : 40, name);
    else if (member == MOST_LISTED)
      sprintf(end, " and more");
    if (!length)
      continue;
    index->arrays++;
    index->last = member;
    for (size_t slot = 0; slot < 2 * COUNT(usual_names); slot++) {
      zip_int64_t *held = &index->usual[usual_names[slot / 2].pair][slot % 2];
      if (!is_called(name, usual_names[slot / 2].names[slot % 2]))
        continue;
      if (*held != ABSENT)
        return BAD(file, " holds both %s and %s; save it with only one of them",
                   member_name(zip, *held), name);
      *held = member;
    }
  }
  if (!index->arrays)
    return BAD(file, " is a zip archive with no .npy array in it%s%s; unzip it first",
               *index->list ? ", only " : "", index->list);
  return MINNOW_OK;
}

static Status choose(const Index *index, const Stream *file, const Request *request,
                     zip_int64_t chosen[2]) {
  int split = (int)request_split(request);
  const zip_int64_t *pair = index->usual[split];
  const char *const *names = usual_names[split].names;
  if (pair[INPUTS] == ABSENT && !request->optional)
    pair = index->usual[UNSPLIT];
  bool alone = !needs_labels(request) || request->labels; /* inputs are enough */
  if (pair[INPUTS] != ABSENT && (pair[LABELS] != ABSENT || alone)) {
    chosen[INPUTS] = pair[INPUTS];
    chosen[LABELS] = wants_labels(request) ? pair[LABELS] : ABSENT;
  } else if (alone && index->arrays == 1 && !request->optional) {
    chosen[INPUTS] = index->last;
  } else if (!request->optional) {
    if (alone)
      return BAD(file, " holds %s, but neither x nor %s; name the array to read, as in %s:NAME",
                 index->list, names[INPUTS], file->path);
    return BAD(file,
               " holds %s, but neither x and y nor %s and %s; name the arrays to read, as in "
               "%s:INPUTS %s %s:LABELS",
               index->list, names[INPUTS], names[LABELS], file->path, labels_option(request),
               file->path);
  } else if (pair[INPUTS] != ABSENT) {
    mn_note(request->options, "%s has %s but no %s, so there is no %s set", file->path,
            names[INPUTS], names[LABELS], split_name(request));
  }
  return MINNOW_OK;
}

/* Notes any other arrays, whose author may expect them to be used. */
static void note_unread(const Index *index, const Stream *file, const Request *request,
                        const zip_int64_t chosen[2]) {
  size_t known = 1 + (chosen[LABELS] != ABSENT);
  for (Split split = SPLIT_TEST; split < SPLIT_COUNT; split++) {
    const zip_int64_t *pair = index->usual[split];
    known += pair[INPUTS] == ABSENT ? 0 : 1 + (pair[LABELS] != ABSENT);
  }
  if (request->purpose == MINNOW_FOR_TRAINING && index->arrays > known)
    mn_note(request->options,
            "%s holds %s, of which %zu %s not read: only one pair is trained on, x_val and "
            "y_val steer, and x_test and y_test are reported",
            file->path, index->list, index->arrays - known,
            index->arrays - known == 1 ? "is" : "are");
}

static Status open_member(zip_t *zip, const Stream *file, zip_int64_t index, char **name,
                          Stream *member) {
  const char *stored_name = member_name(zip, index);
  TRY(mn_format(name, "array \"%.*s\" of %s", stem_length(stored_name), stored_name, file->path));
  member->path = *name;
  zip_stat_t facts;
  if (zip_stat_index(zip, (zip_uint64_t)index, ZIP_FL_ENC_RAW, &facts))
    return mn_stream_zip_failure(member, zip_get_error(zip));
  bool stored = facts.comp_method == ZIP_CM_STORE;
  if (facts.encryption_method || (!stored && facts.comp_method != ZIP_CM_DEFLATE))
    return BAD(member, " is encrypted or packed in an unusual way; save it with numpy.savez");
  size_t held = min_size(facts.comp_size, (size_t)file->facts.st_size);
  if ((double)facts.size > (double)held * (stored ? 1 : DEFLATE_RATIO))
    return BAD(member,
               " is damaged: it claims %s, more than its %s in the archive can hold; " AGAIN,
               mn_bytes_text((double)facts.size).text, mn_bytes_text((double)held).text);
  zip_file_t *handle = zip_fopen_index(zip, (zip_uint64_t)index, 0);
  return handle ? mn_stream_open_member(member, *name, handle, facts.size)
                : mn_stream_zip_failure(member, zip_get_error(zip));
}

static Status open_zip(Stream *file, const char *path, zip_t **zip) {
  if (!strcmp(path, "-") || !mn_stream_is_plain_file(file))
    return BAD(file, " is a zip archive, which cannot be read from a pipe or through gzip, as its "
                     "index comes last; name the plain file");
  zip_error_t error;
  zip_error_init(&error);
  errno = 0;
  FILE *bytes = fopen(path, "rbe"); /* libzip's own call can leak a descriptor */
  zip_source_t *source = bytes ? zip_source_filep_create(bytes, 0, -1, &error) : NULL;
  if (bytes && !source)
    fclose(bytes);
  if (source && !(*zip = zip_open_from_source(source, ZIP_RDONLY, &error)))
    zip_source_free(source);
  if (errno == ENOMEM) /* while it reads the index, libzip takes that for damage */
    zip_error_set(&error, ZIP_ER_MEMORY, 0);
  Status status = *zip ? MINNOW_OK : mn_stream_zip_failure(file, &error);
  zip_error_fini(&error);
  return status;
}

Status mn_archive_open(Archive *archive, Stream *file, const Request *request, Stream *members[2]) {
  Index index;
  zip_int64_t chosen[] = {ABSENT, ABSENT};
  TRY(open_zip(file, request->path, &archive->zip));
  TRY(make_index(archive->zip, file, &index));
  TRY(choose(&index, file, request, chosen));
  note_unread(&index, file, request, chosen);
  for (size_t role = 0; role < COUNT(chosen) && chosen[role] != ABSENT; role++)
    TRY(open_member(archive->zip, file, chosen[role], &archive->names[role], members[role]));
  return MINNOW_OK;
}

bool mn_names_member(const char *path) {
  return strstr(path, BEFORE_MEMBER) && access(path, F_OK);
}

static Status open_named(Archive *archive, Stream *file, const char *name, Stream *member) {
  Index index;
  TRY(open_zip(file, file->path, &archive->zip));
  TRY(make_index(archive->zip, file, &index));
  for (zip_int64_t i = 0; *name && i <= index.last; i++) {
    const char *stored_name = member_name(archive->zip, i);
    if ((size_t)stem_length(stored_name) == strlen(name) && starts_with(stored_name, name))
      return open_member(archive->zip, file, i, archive->names, member);
  }
  return BAD(file, " has no array \"%s\"; it holds %s", name, index.list);
}

Status mn_archive_open_named(Archive *archive, char *path, Stream *member) {
  char *name = strstr(path, BEFORE_MEMBER) + strlen(BEFORE_MEMBER);
  name[-1] = '\0';
  Stream file = {0};
  Status status = mn_stream_open(&file, path);
  if (!status)
    status = open_named(archive, &file, name, member);
  mn_stream_close(&file);
  return status;
}

void mn_archive_close(Archive *archive) {
  if (archive->zip)
    zip_discard(archive->zip);
  free(archive->names[INPUTS]);
  free(archive->names[LABELS]);
}
