/* Scans a folder of images: finds its train/, val/ or test/ and classes, and skips other files. */
#include "data/image/listing.h"

#include "data/classes.h"
#include "data/content.h"
#include "data/folder.h"
#include "data/image/nesting.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is_one_of(const char *text, const char *const *words) {
  while (*words && !(mn_opens_with(text, *words) && strlen(text) == strlen(*words)))
    words++;
  return *words;
}

static size_t length_with_slash(const char *folder) {
  size_t length = strlen(folder);
  return length + (folder[length - 1] != '/');
}

/* ---- What is left out ---- */

typedef enum { STRAY, FOREIGN, LOOSE, EMPTY, UNUSED, REASONS } Reason;

static const char *const reasons[REASONS] = {
    [STRAY] = "files that are not PNG or JPEG images",
    [FOREIGN] = "images in a format that minnow does not read (convert them to PNG or JPEG)",
    [LOOSE] = "images outside the subfolders, and so of no class",
    [EMPTY] = "subfolders with no image",
    [UNUSED] = "folders beside the training, validation and test folders"};

typedef struct {
  const Request *request;
  NameSet images;
  size_t loose; /* how many of them are in no subfolder */
  struct {
    size_t count;
    char first[512];
  } skipped[REASONS];
} Scan;

static Status skip(Scan *scan, Reason reason, const char *path) {
  char *first = scan->skipped[reason].first;
  if (!scan->skipped[reason].count++)
    snprintf(first, sizeof scan->skipped->first, "%s", path);
  return MINNOW_OK;
}

static void note_skipped(const Scan *scan) {
  for (Reason reason = 0; reason < REASONS; reason++) {
    size_t count = scan->skipped[reason].count;
    if (count)
      mn_note(scan->request->options, "skipped %s: %zu, %s %s", reasons[reason], count,
              count > 1 ? "such as" : "namely", scan->skipped[reason].first);
  }
}

/* ---- Splits ---- */

/* The split that a folder is named for, or SPLIT_COUNT. */
static Split split_of(const char *path) {
  const char *name = basename(path);
  if (is_one_of(name, WORDS("train", "training")))
    return SPLIT_TRAIN;
  if (is_one_of(name, WORDS("test", "testing")))
    return SPLIT_TEST;
  return is_one_of(name, WORDS("val", "valid", "validation")) ? SPLIT_VALIDATION : SPLIT_COUNT;
}

static bool is_split_folder(const char *path) {
  char trimmed[PATH_MAX];
  snprintf(trimmed, sizeof trimmed, "%.*s", (int)length_with_slash(path) - 1, path);
  return split_of(trimmed) != SPLIT_COUNT;
}

/* As mn_folder_list, but only the folders. */
static Status list_subfolders(const char *folder, Names *paths) {
  TRY(mn_folder_list(folder, paths));
  size_t kept = 0;
  for (size_t i = 0; i < paths->count; i++)
    if (mn_is_folder(paths->names[i]))
      paths->names[kept++] = paths->names[i];
    else
      free(paths->names[i]);
  paths->count = kept;
  return MINNOW_OK;
}

/* Sets *root to NULL if all that it holds is one subfolder that is none of the training `classes`,
 * as in val/images/: those images have no classes. */
static Status drop_unlabelled(const Request *request, const Names *classes, const char **root) {
  Names own = {0};
  Status status = list_subfolders(*root, &own);
  bool labelled = status || own.count != 1;
  for (size_t i = 0; !labelled && i < classes->count; i++)
    labelled = !strcasecmp(strrchr(own.names[0], '/'), strrchr(classes->names[i], '/'));
  if (!labelled) {
    mn_note(request->options,
            "%s is no class of the training set, and stands alone, so there is no %s set",
            own.names[0], split_name(request));
    *root = NULL;
  }
  mn_names_release(&own);
  return status;
}

/* Points *root to the folder of the classes: the one that was named, or one of its `folders`; or to
 * NULL. Fills the zeroed `classes` with the subfolders of "train". */
static Status find_root(Scan *scan, const Names *folders, Names *classes, const char **root) {
  const Request *request = scan->request;
  const char *splits[SPLIT_COUNT + 1] = {0};
  for (size_t i = 0; i < folders->count; i++)
    splits[split_of(folders->names[i])] = folders->names[i];
  if (splits[SPLIT_TRAIN])
    TRY(list_subfolders(splits[SPLIT_TRAIN], classes));
  /* A "train" with no classes in it and no other split beside it is a class of vehicles. */
  bool has_classes = classes->count > (folders->count > 1);
  if (!splits[SPLIT_TRAIN] || !(has_classes || splits[SPLIT_TEST] || splits[SPLIT_VALIDATION])) {
    *root = request->optional ? NULL : request->path;
    return MINNOW_OK;
  }
  *root = splits[request_split(request)];
  if (!*root && !request->optional)
    return BAD(request, " has a training folder but no %s folder; name the folder to read",
               split_name(request));
  for (size_t i = 0; request->purpose == MINNOW_FOR_TRAINING && i < folders->count; i++) {
    Split split = split_of(folders->names[i]);
    if (split == SPLIT_COUNT || splits[split] != folders->names[i])
      skip(scan, UNUSED, folders->names[i]);
  }
  return *root && request->optional ? drop_unlabelled(request, classes, root) : MINNOW_OK;
}

/* ---- Files ---- */

/* A file that is named as an image is taken, so that what is wrong with it will be said. */
static Status classify(const char *path, bool regular, ContentKind *kind) {
  const char *dot = strrchr(path, '.');
  *kind = dot && is_one_of(dot, WORDS(".png", ".jpg", ".jpeg")) ? CONTENT_PNG : CONTENT_OTHER;
  if (*kind == CONTENT_PNG || !regular)
    return MINNOW_OK;
  Stream file = {0};
  Status status = mn_stream_open(&file, path);
  if (!status)
    *kind = mn_content(&file).kind;
  mn_stream_close(&file);
  return status == MINNOW_NO_MEMORY ? status : MINNOW_OK;
}

static Status visit_file(Scan *scan, const char *path, bool regular, bool loose) {
  ContentKind kind;
  TRY(classify(path, regular, &kind));
  if (kind != CONTENT_PNG && kind != CONTENT_JPEG)
    return skip(scan, kind == CONTENT_OTHER_IMAGE ? FOREIGN : STRAY, path);
  if (loose && needs_labels(scan->request))
    return skip(scan, LOOSE, path);
  scan->loose += loose;
  return mn_name_set_add(&scan->images, path, strlen(path), &(int32_t){0});
}

/* A folder above the current one. A symbolic link back to one would be a cycle. */
typedef struct Ancestor {
  const struct Ancestor *above;
  struct stat facts;
} Ancestor;

/* `depth` is 0 for the root and 1 for a class. */
static Status visit(Scan *scan, const char *path, const Ancestor *above, size_t depth) {
  Ancestor here = {.above = above};
  bool found = !stat(path, &here.facts);
  size_t before = scan->images.list.count;
  if (found && !S_ISDIR(here.facts.st_mode) && !S_ISREG(here.facts.st_mode))
    return skip(scan, STRAY, path);
  if (!found || S_ISREG(here.facts.st_mode))
    return visit_file(scan, path, found, depth == 1);
  for (; above; above = above->above)
    if (above->facts.st_dev == here.facts.st_dev && above->facts.st_ino == here.facts.st_ino)
      return MINNOW_OK;
  Names paths = {0};
  Status status = mn_folder_list(path, &paths);
  for (size_t i = 0; !status && i < paths.count; i++)
    status = visit(scan, paths.names[i], &here, depth + 1);
  mn_names_release(&paths);
  if (!status && depth == 1 && scan->images.list.count == before && needs_labels(scan->request))
    return skip(scan, EMPTY, path);
  return status;
}

static Status check_any(const Scan *scan, const char *root) {
  const Request *request = scan->request;
  if (scan->images.list.count || request->optional)
    return MINNOW_OK;
  if (scan->skipped[LOOSE].count)
    return FAIL(MINNOW_BAD_DATA,
                "%s has images but no classes; put those of each class in a subfolder of its name",
                root);
  if (scan->skipped[FOREIGN].count)
    return FAIL(MINNOW_BAD_DATA, "%s has only %s, such as %s", root, reasons[FOREIGN],
                scan->skipped[FOREIGN].first);
  return FAIL(MINNOW_BAD_DATA,
              "%s holds neither PNG or JPEG images nor IDX files under the usual names, such as "
              "train-images-idx3-ubyte; for other data, name the file itself",
              root);
}

Status mn_listing_make(Listing *listing, const Request *request) {
  Scan scan = {.request = request};
  Names folders = {0}, classes = {0};
  const char *root = NULL;
  Status status = list_subfolders(request->path, &folders);
  if (!status)
    status = find_root(&scan, &folders, &classes, &root);
  if (!status && root && !(status = visit(&scan, root, NULL, 0))) {
    status = check_any(&scan, root);
    listing->name_at = length_with_slash(request->path);
    listing->class_at = length_with_slash(root);
  }
  listing->paths = mn_name_set_take(&scan.images);
  if (!status && needs_labels(request))
    status = mn_check_nesting(listing, request, root && is_split_folder(root));
  if (!status)
    note_skipped(&scan);
  listing->classed = wants_labels(request) && listing->paths.count && !scan.loose;
  mn_names_release(&folders);
  mn_names_release(&classes);
  return status;
}

Status mn_listing_label(const Listing *listing, minnow_data *data) {
  TRY(ALLOCATE(data->labels, data->rows));
  NameSet classes = {0};
  Status status = MINNOW_OK;
  for (size_t row = 0; row < data->rows && !status; row++) {
    const char *path = listing->paths.names[row], *name = path + listing->class_at;
    size_t length = strcspn(name, "/");
    if ((status = mn_classes_add(&classes, name, length, &data->labels[row])))
      mn_blame(status, "%.*s", (int)(listing->class_at + length), path);
  }
  if (!status)
    status = mn_classes_finish(&classes, data);
  mn_name_set_release(&classes);
  return status;
}
