/* Knows the tool's own logs, plots and predictions by their contents, so that a later run may
 * replace them and nothing else. */
#include "files/files.h"
#include "output/names.h"
#include "plots/plots.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { START_SIZE = 1 << 16 };

/* NULL unless it is a regular file: reading a pipe would wait, and take another's bytes. */
static FILE *open_file(const char *path) {
  struct stat facts;
  return !stat(path, &facts) && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
}

/* Fills start[START_SIZE] with the file's first bytes, and zeros after them. */
static char *read_start(const char *path, char *start) {
  FILE *file = open_file(path);
  size_t size = file ? fread(start, 1, START_SIZE - 1, file) : 0;
  memset(start + size, 0, START_SIZE - size);
  if (file)
    fclose(file);
  return start;
}

/* Moves *text past `word`, if it starts with that. */
static bool skip(const char **text, const char *word) {
  bool starts = !strncmp(*text, word, strlen(word));
  *text += starts ? strlen(word) : 0;
  return starts;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && !strcmp(strchr(text, '\0') - strlen(end), end);
}

bool is_log(const char *path) {
  char start[START_SIZE];
  const char *at = read_start(path, start);
  start[strcspn(start, "\n")] = '\0';
  bool of_sweep = skip(&at, "member,");
  if (!skip(&at, "epoch,train_loss"))
    return false;
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; metric < METRIC_COUNT; metric++)
      skip(&at, label_of(",%s_%s", set_keys[set], metric_keys[metric]).text);
  return of_sweep ? ends_with(at, ",seed,fold") : !*at;
}

/* A plot is known by the <svg> tag that draw_page writes. */
bool is_plot(const char *path) {
  char start[START_SIZE];
  const char *at = read_start(path, start);
  start[strcspn(start, "\n")] = '\0';
  return skip(&at, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=") &&
         strstr(at, " role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" ");
}

/* ---- Predictions ---- */

static bool is_array(const char *path) {
  char start[START_SIZE];
  return !memcmp(read_start(path, start), "\x93NUMPY", 6) &&
         strstr(start + NPY_PREAMBLE, NPY_ENDING);
}

static bool is_maps(const char *path) {
  FILE *file = open_file(path);
  if (!file)
    return false;
  png_image image = {.version = PNG_IMAGE_VERSION};
  unsigned char *pixels = NULL;
  if (png_image_begin_read_from_stdio(&image, file) && image.format == PNG_FORMAT_RGB &&
      (uint64_t)image.width * image.height <= INT32_MAX / 3)
    pixels = malloc(PNG_IMAGE_SIZE(image));
  bool is = pixels && png_image_finish_read(&image, NULL, pixels, 0, NULL) &&
            !memcmp(pixels, (unsigned char[]){MAPS_BACKGROUND}, 3);
  png_image_free(&image);
  free(pixels);
  fclose(file);
  return is;
}

/* Whether the file starts with the header and the first `count` rows that this run writes. */
static bool starts_alike(const char *path, PredictionWriter rows, const float *outputs,
                         size_t count) {
  char *text = NULL;
  size_t size = 0, same = 0;
  if (!(rows.stream = open_memstream(&text, &size)))
    return false;
  write_header(&rows, 0);
  for (size_t row = 0; row < count; row++) {
    write_row(&rows, row, row, outputs + row * rows.layer->outputs);
    advance_row(&rows);
  }
  FILE *file = fclose(rows.stream) ? NULL : open_file(path);
  while (file && same < size && getc(file) == (unsigned char)text[same])
    same++;
  if (file)
    fclose(file);
  free(text);
  return file && same == size;
}

/* "prediction", "prediction_2", "output_0", "price_predicted" or "d(price)/d(area)". */
static bool is_own_name(const char *name) {
  if (skip(&name, "prediction_") || skip(&name, "output_"))
    return *name && !name[strspn(name, "0123456789")];
  return !strcmp(name, "prediction") || ends_with(name, "_predicted") ||
         (skip(&name, "d(") && strstr(name, ")/d("));
}

static bool is_target(const PredictionWriter *rows, const char *name) {
  for (size_t i = 0; !class_count(rows->model) && target_name(rows->model, i); i++)
    if (!strcmp(name, target_name(rows->model, i)))
      return true;
  return false;
}

/* Whether a table is predictions of another model, or under other options. Columns that this run
 * does not keep may be somebody's data, so only one, such as an id, may come before the answers,
 * and only if their names are predict's own. Probabilities after them prove themselves: the first
 * row's answer names one. */
static bool is_other_table(const char *path, const PredictionWriter *rows) {
  char start[START_SIZE], *rest = read_start(path, start);
  char *names = strsep(&rest, "\n"), *cells = strsep(&rest, "\n");
  size_t unknown = 0;
  const char *answer = NULL;
  bool named = false, more = false, proven = false;
  for (const char *name, *cell; (name = strsep(&names, ",")) && (cell = strsep(&cells, ","));) {
    if (!answer && is_kept(rows, name))
      continue;
    if (is_own_name(name) || is_target(rows, name)) {
      named |= is_own_name(name);
      answer = cell;
    } else if (answer) {
      more = true;
      proven |= named && !strcmp(name, answer);
    } else {
      unknown++;
    }
  }
  return answer && (more ? proven : unknown <= named);
}

bool is_predictions(const char *path, const PredictionWriter *rows) {
  PredictionWriter other = *rows; /* with --spread if these are without, and the reverse */
  other.spreads = rows->spreads ? NULL : &(const float){0};
  other.probabilities = true;
  if (rows->form == FORM_CSV)
    return starts_alike(path, *rows, NULL, 0) || starts_alike(path, other, NULL, 0) ||
           is_other_table(path, rows);
  return rows->form == FORM_NPY ? is_array(path) : is_maps(path);
}

/* ---- True values under the header of predictions ---- */

static bool is_input(const minnow_model *model, const char *name) {
  const minnow_column *input;
  for (size_t i = 0; (input = minnow_model_input(model, i)); i++)
    if (input->name && !strcmp(name, input->name))
      return true;
  return false;
}

/* Whether predict spells that number so, in single or in double precision. No answer is NaN. */
static bool is_spelled_as_answer(const char *cell) {
  char text[64] = "";
  FILE *stream = isnan(parse_number(cell)) ? NULL : fmemopen(text, sizeof text, "w");
  if (!stream)
    return false;
  put_number(stream, strtof(cell, NULL));
  fclose(stream);
  return !strcmp(cell, text) || !strcmp(cell, label_of("%.17g", strtod(cell, NULL)).text);
}

static size_t significant_digits(const char *number) {
  size_t seen = 0, significant = 0;
  for (const char *at = number + strspn(number, "-0."); *at && *at != 'e'; at++) {
    seen += *at != '.';
    significant = *at > '0' ? seen : significant;
  }
  return significant;
}

/* A net's answers mostly fill all the digits of their type. Measured values are rounder. */
static bool end_in_answers(char *lines) {
  enum { FLOAT_DIGITS = 7 };
  size_t count = 0, full = 0;
  for (char *line; (line = strsep(&lines, "\n")) && lines; count++) {
    const char *comma = strrchr(line, ','), *cell = comma ? comma + 1 : line;
    if (!is_spelled_as_answer(cell))
      return false;
    full += significant_digits(cell) >= FLOAT_DIGITS;
  }
  return 2 * full > count;
}

bool may_hold_truth(const char *path, const PredictionWriter *rows, const float *outputs,
                    size_t count) {
  enum { COMPARED_ROWS = 1000 };
  if (rows->form != FORM_CSV || class_count(rows->model) || !target_name(rows->model, 0) ||
      starts_alike(path, *rows, outputs, count < COMPARED_ROWS ? count : COMPARED_ROWS))
    return false;
  char start[START_SIZE], *lines = read_start(path, start), *names = strsep(&lines, "\n");
  size_t inputs = 0;
  for (const char *name; (name = strsep(&names, ","));) {
    if (is_own_name(name) && !is_kept(rows, name) && !is_target(rows, name))
      return false;
    inputs += is_input(rows->model, name);
  }
  bool has_all_inputs = inputs && !minnow_model_input(rows->model, inputs);
  return has_all_inputs || !end_in_answers(lines);
}
