/* Finds the IDX files of a data set by their names, in a folder or one level down. */
#include "data/folder.h"

#include "data/stream.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* A slot is 2 * split + role. No IDX file is named for validation. */
enum { SLOTS = 2 * SPLIT_VALIDATION };

static const char *const usual_names[SLOTS] = {"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                                               "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};

typedef struct {
  char *path;    /* NULL if there is none */
  char *rival;   /* another file that could be meant */
  size_t name;   /* where the last part of the path starts */
  size_t prefix; /* the length of "emnist-digits-" in the name */
  size_t stem;   /* the length of "emnist-digits-train" */
  bool gzipped;
} Candidate;

typedef struct {
  Candidate top[SLOTS];   /* in the folder itself */
  Candidate below[SLOTS]; /* in its subfolders */
} Search;

typedef enum { TOP, SUBFOLDER, UNPACKED } Level;

static void release(Candidate *slots) {
  for (int slot = 0; slot < SLOTS; slot++) {
    free(slots[slot].path);
    free(slots[slot].rival);
  }
}

/* Takes over the strings of `offered`. Within one folder, files with the same stem are spellings
 * of one file, and one that needs no inflating is the best. */
static void offer(Candidate *held, Candidate *offered, bool one_folder) {
  bool same = one_folder && held->path && held->stem == offered->stem &&
              !strncmp(held->path + held->name, offered->path + offered->name, held->stem);
  if (!held->path) {
    *held = *offered;
    *offered = (Candidate){0};
  } else if (same && held->gzipped && !offered->gzipped) {
    Candidate worse = *held;
    *held = *offered;
    held->rival = worse.rival;
    offered->path = worse.path;
  } else if (!same && !held->rival) {
    held->rival = offered->path;
    offered->path = NULL;
  }
  free(offered->path);
  free(offered->rival);
  *offered = (Candidate){0};
}

static int is_visible(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

static int bytewise(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

bool mn_is_folder(const char *path) {
  struct stat facts;
  return !stat(path, &facts) && S_ISDIR(facts.st_mode);
}

Status mn_folder_list(const char *folder, Names *paths) {
  struct dirent **entries;
  int count = scandir(folder, &entries, is_visible, bytewise);
  if (count < 0) {
    Status status = errno == ENOMEM ? MINNOW_NO_MEMORY : MINNOW_BAD_DATA;
    return FAIL(status, "%s cannot be read: %s", folder, strerror(errno));
  }
  const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
  Status status = ALLOCATE(paths->names, (size_t)count);
  for (int i = 0; i < count; i++) {
    if (!status)
      status =
          mn_format(&paths->names[paths->count++], "%s%s%s", folder, slash, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return status;
}

/* Calls `visit` with the path and name of each entry. Only the top folder has to be readable. */
typedef Status (*Visit)(Search *search, Candidate *slots, Level level, const char *path,
                        const char *name);
static Status scan(Search *search, Candidate *slots, Level level, const char *folder, Visit visit) {
  Names paths = {0};
  Status status = mn_folder_list(folder, &paths);
  if (status == MINNOW_BAD_DATA && level != TOP)
    status = MINNOW_OK;
  for (size_t i = 0; i < paths.count && !status; i++)
    status = visit(search, slots, level, paths.names[i], strrchr(paths.names[i], '/') + 1);
  mn_names_release(&paths);
  return status;
}

/* Each of these two steps over what it names, if that comes next. */
static bool take(const char **at, const char *word) {
  bool found = starts_with(*at, word);
  *at += found ? strlen(word) : 0;
  return found;
}

static bool take_any(const char **at, const char *characters) {
  size_t length = strspn(*at, characters);
  *at += length;
  return length;
}

/* The slot of a name that goes on from its prefix as in "train-images-idx3-ubyte.gz", or SLOTS. */
static int read_name(const char *name, Candidate *file) {
  const char *at = name + file->prefix;
  bool train = take(&at, "train");
  if (!train && !take(&at, "t10k") && !take(&at, "test"))
    return SLOTS;
  file->stem = (size_t)(at - name);
  bool parted = take_any(&at, "-_"), labels = take(&at, "labels");
  if (!parted || !(labels || take(&at, "images")) || !take_any(&at, "-_.") || !take(&at, "idx") ||
      !take_any(&at, DIGITS) || (take_any(&at, "-_") && !take_any(&at, LETTERS DIGITS)))
    return SLOTS;
  file->gzipped = take(&at, ".gz");
  return *at ? SLOTS : 2 * (train ? SPLIT_TRAIN : SPLIT_TEST) + (labels ? LABELS : INPUTS);
}

static Status visit_file(Search *search, Candidate *slots, Level level, const char *path,
                         const char *name) {
  Candidate file = {.name = strlen(path) - strlen(name)};
  int slot;
  while ((slot = read_name(name, &file)) == SLOTS) {
    file.prefix += strcspn(name + file.prefix, "-_.");
    if (!name[file.prefix++])
      return MINNOW_OK;
  }
  if (mn_is_folder(path)) /* some archivers unpack x.gz as x/x */
    return level == UNPACKED ? MINNOW_OK : scan(search, slots, UNPACKED, path, visit_file);
  TRY(mn_format(&file.path, "%s", path));
  offer(&slots[slot], &file, true);
  return MINNOW_OK;
}

/* A subfolder that repeats a file of the top folder holds a copy or another set: it is left out. */
static Status visit_subfolder(Search *search, Candidate *slots, Level level, const char *path,
                              const char *name) {
  (void)level, (void)name;
  Candidate found[SLOTS] = {0};
  Status status = scan(search, found, SUBFOLDER, path, visit_file);
  bool repeats = false;
  for (int slot = 0; slot < SLOTS; slot++)
    repeats |= found[slot].path && search->top[slot].path;
  for (int slot = 0; slot < SLOTS && !repeats; slot++)
    if (found[slot].path)
      offer(&slots[slot], &found[slot], false);
  release(found);
  return status;
}

static const Candidate *best(const Search *search, int slot) {
  return search->top[slot].path ? &search->top[slot] : &search->below[slot];
}

static Status ambiguous(const char *folder, const char *one, const char *other) {
  return FAIL(MINNOW_BAD_DATA,
              "%s holds more than one data set: there are both %s and %s; name a folder with just "
              "one, or name the images and give --labels FILE",
              folder, one, other);
}

/* Fails unless the files that were found for a split, and for training, are of one data set. */
static Status check_one_set(const Search *search, const char *folder, Split split) {
  const Candidate *first = NULL;
  for (int slot = 0; slot < 2 * ((int)split + 1); slot++) {
    const Candidate *file = best(search, slot);
    if (file->rival && slot / 2 == (int)split)
      return ambiguous(folder, file->path, file->rival);
    if (!file->path || file->rival)
      continue;
    if (!first)
      first = file;
    if (first->prefix != file->prefix ||
        strncmp(first->path + first->name, file->path + file->name, file->prefix))
      return ambiguous(folder, first->path, file->path);
  }
  return MINNOW_OK;
}

static Status choose(const Search *search, const Request *request, char *files[2]) {
  const char *folder = request->path;
  Split split = request_split(request);
  if (split == SPLIT_VALIDATION)
    return request->optional ? MINNOW_OK
                             : BAD(request,
                                   " is a folder of IDX files, which has no validation pair; name "
                                   "the images and give %s FILE",
                                   labels_option(request));
  const char *images = best(search, 2 * split + INPUTS)->path;
  const char *labels = best(search, 2 * split + LABELS)->path;
  const char *const *names = &usual_names[2 * split];
  if (!images && !labels && request->optional)
    return MINNOW_OK;
  if (!images && !labels)
    return FAIL(
        MINNOW_BAD_DATA,
        "%s has no %s pair: minnow looks there and one level down for "
        "%s and %s, gzipped or not; for other files, name the images and give --labels FILE",
        folder, split_name(request), names[INPUTS], names[LABELS]);
  TRY(check_one_set(search, folder, split));
  if (!images || (!labels && needs_labels(request)))
    return FAIL(MINNOW_BAD_DATA, "%s has no %s to go with it; put %s beside it",
                images ? images : labels, images ? "labels" : "images",
                names[images ? LABELS : INPUTS]);
  TRY(mn_format(&files[INPUTS], "%s", images));
  return labels && wants_labels(request) ? mn_format(&files[LABELS], "%s", labels) : MINNOW_OK;
}

Status mn_folder_find(const Request *request, char *files[2], bool *any) {
  const char *folder = request->path;
  Search search = {0};
  Status status = scan(&search, search.top, TOP, folder, visit_file);
  if (!status)
    status = scan(&search, search.below, TOP, folder, visit_subfolder);
  *any = false;
  for (int slot = 0; slot < SLOTS; slot++)
    *any |= best(&search, slot)->path != NULL;
  if (!status && *any)
    status = choose(&search, request, files);
  release(search.top);
  release(search.below);
  return status;
}
