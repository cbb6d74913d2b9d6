/* Refuses, before the work is done, an output that would fail or that would cost another file. */
#include "files/files.h"

#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

typedef struct {
  const char *option, *path;
  minnow_output kind;
  bool (*is_own)(const char *path); /* for a kind that only the tool knows; or NULL */
} Output;

/* A regular file, or the folder and name that one would get. All zero for anything else. */
typedef struct {
  struct stat facts;
  char name[NAME_MAX + 1];
} FileIdentity;

const char *extension_of(const char *path) {
  const char *dot = path ? strrchr(path, '.') : NULL;
  return dot && !strchr(dot, '/') ? dot : "";
}

static FileIdentity locate(const char *path) {
  FileIdentity place = {0};
  if (!stat(path, &place.facts))
    return S_ISREG(place.facts.st_mode) ? place : (FileIdentity){0};
  char target[2 * PATH_MAX], link[PATH_MAX];
  snprintf(target, PATH_MAX, "%s%s", *path == '/' ? "" : "./", path);
  ssize_t length;
  for (int i = 0; i < MOST_LINKS && (length = readlink(target, link, sizeof link)) > 0; i++)
    sprintf(*link == '/' ? target : strrchr(target, '/') + 1, "%.*s", (int)length, link);
  snprintf(place.name, sizeof place.name, "%s", strrchr(target, '/') + 1);
  return stat(dirname(target), &place.facts) ? (FileIdentity){0} : place;
}

static bool same_node(const struct stat *one, const struct stat *other) {
  return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool same_file(const char *path, const char *other_path) {
  FileIdentity one = locate(path), other = locate(other_path);
  return one.facts.st_mode && same_node(&one.facts, &other.facts) && !strcmp(one.name, other.name);
}

static bool is_open_as(const char *path, int descriptor) {
  struct stat file, open;
  return !stat(path, &file) && !S_ISCHR(file.st_mode) && !fstat(descriptor, &open) &&
         same_node(&file, &open);
}

static bool is_in(const char *path, const char *folder) {
  char file[PATH_MAX], above[PATH_MAX];
  return realpath(path, file) && realpath(folder, above) && !strncmp(file, above, strlen(above)) &&
         file[strlen(above)] == '/';
}

/* An image, or a file of an IDX set. */
static bool is_data_in(const char *path, const char *folder) {
  const char *kind = extension_of(path), *slash = strrchr(path, '/');
  return (!strcasecmp(kind, ".png") || !strcasecmp(kind, ".jpg") || !strcasecmp(kind, ".jpeg") ||
          strstr(slash ? slash : path, "-ubyte")) &&
         is_in(path, folder);
}

/* Whether `input` is that file, or as FILE.npz:NAME one of its arrays. */
static bool is_read_as(const char *path, const char *input) {
  const char *member = strcasestr(input, ".npz:");
  char archive[PATH_MAX];
  snprintf(archive, sizeof archive, "%.*s", member ? (int)(strchr(member, ':') - input) : 0, input);
  return same_file(path, input) || (member && same_file(path, archive));
}

static minnow_status protect_input(Output output, const char *input) {
  if (!input ||
      !(strcmp(input, "-") ? is_read_as(output.path, input) || is_data_in(output.path, input)
                           : is_open_as(output.path, STDIN_FILENO)))
    return MINNOW_OK;
  return fail(MINNOW_BAD_USAGE, "%s %s would overwrite the input %s; choose another name",
              output.option, output.path, input);
}

static minnow_status protect_weights(Output output, const char *init) {
  return strcmp(init, "auto") && strcmp(init, "identity") && strcmp(init, "zeros")
             ? protect_input(output, init)
             : MINNOW_OK;
}

/* Protects the files of "init=A,B", among the parts of a grid. */
static minnow_status protect_swept_weights(Output output, const char *grid) {
  bool of_init = false;
  for (const char *at = grid; at && *at; at += *at != '\0') {
    char word[PATH_MAX];
    at += strspn(at, " ");
    int length = (int)strcspn(at, of_init ? ",;" : "=;"), end = length;
    while (end && at[end - 1] == ' ')
      end--;
    snprintf(word, sizeof word, "%.*s", end, at);
    if (of_init)
      TRY(protect_weights(output, word));
    at += length;
    of_init = *at == '=' ? !strcmp(word, "init") : *at == ',';
  }
  return MINNOW_OK;
}

/* --group and --time name columns of a table, but files for any other data. */
static minnow_status protect_key_files(const Job *job, Output output) {
  if (!job->data || minnow_data_input(job->data, 0))
    return MINNOW_OK;
  const char *time = minnow_options_get(job->options, "time");
  TRY(protect_input(output, minnow_options_get(job->options, "group")));
  return protect_input(output, time && strcmp(time, "rows") ? time : NULL);
}

static minnow_status protect_inputs(const Job *job, Output output) {
  static const char *const files[] = {"labels", "test", "test-labels", "validation-data",
                                      "validation-labels"};
  TRY(protect_input(output, job->model_path));
  TRY(protect_input(output, job->data_path));
  for (size_t i = 0; i < COUNT(files); i++)
    TRY(protect_input(output, minnow_options_get(job->options, files[i])));
  TRY(protect_key_files(job, output));
  TRY(protect_weights(output, minnow_options_get(job->options, "init")));
  TRY(protect_swept_weights(output, minnow_options_get(job->options, "grid")));
  if (output.kind != MINNOW_OUTPUT_CHECKPOINT)
    TRY(protect_input(output, minnow_options_get(job->options, "resume")));
  for (const minnow_data *data = job->data; data; data = minnow_data_test(data))
    for (size_t i = 0; minnow_data_file(data, i); i++)
      TRY(protect_input(output, minnow_data_file(data, i)));
  return MINNOW_OK;
}

/* --overwrite is no cure for an input, so a file that may be one is judged once the data is read.
 */
static minnow_status protect_contents(const Job *job, Output output) {
  bool may_be_input = job->data_path && (is_in(output.path, job->data_path) ||
                                         locate(output.path).facts.st_nlink > 1);
  if (is_command(job, "predict") || may_be_input != (job->data != NULL) ||
      (output.is_own && output.is_own(output.path)))
    return MINNOW_OK;
  return reported(minnow_output_check(output.path, output.kind, job->options));
}

static minnow_status check_output(const Job *job, const Output *outputs, size_t index) {
  Output output = outputs[index];
  if (!strcmp(output.path, "-"))
    return fail(MINNOW_BAD_USAGE, "%s takes the name of a file, not -; results go to stdout anyway",
                output.option);
  if (trains(job) && is_open_as(output.path, STDOUT_FILENO))
    return fail(MINNOW_BAD_USAGE, "%s %s is where the table goes too; choose another file",
                output.option, output.path);
  for (const Output *other = outputs; other < outputs + index; other++)
    if (other->path && same_file(other->path, output.path))
      return fail(MINNOW_BAD_USAGE, "%s %s and %s %s are the same file; choose another name",
                  other->option, other->path, output.option, output.path);
  TRY(protect_inputs(job, output));
  CALL(minnow_writer_check(output.path));
  return protect_contents(job, output);
}

minnow_status check_outputs(const Job *job) {
  const char *kind = extension_of(job->plot_path);
  if (*kind && strcasecmp(kind, ".svg"))
    return fail(MINNOW_BAD_USAGE, "--plot %s: the picture is SVG; name a .svg file",
                job->plot_path);
  const Output outputs[] = {{.option = "-o",
                             .path = job->output_path,
                             .kind = trains(job) || is_command(job, "import") ? MINNOW_OUTPUT_MODEL
                                     : is_command(job, "export")              ? MINNOW_OUTPUT_EXPORT
                                                                 : MINNOW_OUTPUT_OTHER},
                            {.option = "--checkpoint",
                             .path = minnow_options_get(job->options, "checkpoint"),
                             .kind = MINNOW_OUTPUT_CHECKPOINT},
                            {.option = "--log", .path = job->log_path, .is_own = is_log},
                            {.option = "--plot", .path = job->plot_path, .is_own = is_plot}};
  for (size_t i = 0; i < COUNT(outputs); i++)
    if (outputs[i].path)
      TRY(check_output(job, outputs, i));
  return MINNOW_OK;
}
