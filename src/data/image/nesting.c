/* A class takes every image below it, as in torchvision's ImageFolder. But a folder that holds no
 * image itself, and has images in several folders below it, may be a whole set of classes. */
#include "data/image/nesting.h"

#include "data/content.h"

/* The images of one class, which follow each other in the listing. */
typedef struct {
  char *const *paths;
  size_t count;
  size_t name_at, name_end; /* the class's name within each path */
} Class;

static Class class_from(const Listing *listing, size_t first) {
  char *const *paths = listing->paths.names + first;
  Class class = {.paths = paths,
                 .name_at = listing->class_at,
                 .name_end = listing->class_at + strcspn(*paths + listing->class_at, "/")};
  while (first + class.count < listing->paths.count &&
         !strncmp(paths[class.count], *paths, class.name_end + 1))
    class.count++;
  return class;
}

static size_t folder_length(const char *path) {
  return (size_t)(strrchr(path, '/') - path);
}

static bool same_folder(const char *one, const char *other) {
  return folder_length(one) == folder_length(other) && !strncmp(one, other, folder_length(one));
}

/* An image in another folder than the first, if the class holds no image itself; else NULL. */
static const char *find_branch(Class class) {
  const char *branch = NULL;
  for (size_t i = 0; i < class.count; i++) {
    if (folder_length(class.paths[i]) == class.name_end)
      return NULL;
    if (!branch && !same_folder(class.paths[i], *class.paths))
      branch = class.paths[i];
  }
  return branch;
}

/* Whether a word of the image's folders, from the class down, starts with "train" or "test". */
static bool names_a_split(Class class, const char *path) {
  for (const char *at = path + class.name_at, *end = strrchr(path, '/'); at < end; at++)
    if (strchr("/_-. ", at[-1]) && (mn_opens_with(at, "train") || mn_opens_with(at, "test")))
      return true;
  return false;
}

/* Adds the name of the folder that an image lies in to `seen`, and sets *doubt if an earlier class
 * has it too. A name with a digit, as in part1, is taken for a batch. */
static Status add_folder_name(NameSet *seen, size_t earlier, const char *path, bool *doubt) {
  const char *end = strrchr(path, '/');
  const char *name = (const char *)memrchr(path, '/', (size_t)(end - path)) + 1;
  if (name + strcspn(name, "0123456789") < end)
    return MINNOW_OK;
  int32_t number;
  TRY(mn_name_set_add(seen, name, (size_t)(end - name), &number));
  *doubt |= (size_t)number < earlier;
  return MINNOW_OK;
}

static Status check_class(Class class, NameSet *seen, bool alone, bool in_split) {
  bool doubt = alone;
  for (size_t i = 0, earlier = seen->list.count; !in_split && i < class.count; i++) {
    doubt |= names_a_split(class, class.paths[i]);
    TRY(add_folder_name(seen, earlier, class.paths[i], &doubt));
  }
  if (!doubt)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_DATA,
              "%.*s holds no image itself, and the folders below it look like classes, such as "
              "%.*s; name the folder whose subfolders are the classes%s",
              (int)class.name_end, *class.paths, (int)folder_length(*class.paths), *class.paths,
              alone ? "" : ", or if it is a class, move the classes into a folder called train");
}

Status mn_check_nesting(const Listing *listing, const Request *request, bool in_split) {
  NameSet seen = {0};
  Status status = MINNOW_OK;
  const char *examples[2] = {0};
  for (size_t first = 0; !status && first < listing->paths.count;) {
    Class class = class_from(listing, first);
    first += class.count;
    const char *branch = find_branch(class);
    if (!branch)
      continue;
    bool alone = class.count == listing->paths.count && !(in_split && request->guide);
    status = check_class(class, &seen, alone, in_split);
    examples[0] = *class.paths, examples[1] = branch;
  }
  mn_name_set_release(&seen);
  if (!status && *examples && !follows_training_set(request))
    mn_note(request->options, "a class takes every image below it, such as both %s and %s",
            examples[0], examples[1]);
  return status;
}
