/* The signatures of the formats that minnow reads, and of those that people take for them. */
#include "data/content.h"

#include "data/idx.h"
#include "data/lookalikes.h"

#include <string.h>

enum { SNIFFED = 512 }; /* the bytes that tell text from binary data */

#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define UNPACK "unpack it first"
#define EXPORT "save it as CSV"
#define EXPORT_ARRAYS "save its arrays as .npy or .npz"
#define CONVERT "convert it to PNG or JPEG"

static const struct {
  size_t offset;
  const char *bytes;
  size_t size;
  Content content;
} signatures[] = {
    {AT(0, "\x93NUM"), {CONTENT_NPY, "a .npy file", NULL}},
    {AT(0, "PK\3\4"), {CONTENT_ZIP, "a zip archive", NULL}},
    {AT(0, "PK\5\6"), {CONTENT_ZIP, "a zip archive", NULL}},
    {AT(0, "\x89PNG"), {CONTENT_PNG, "an image", NULL}},
    {AT(0, "\xFF\xD8\xFF"), {CONTENT_JPEG, "an image", NULL}},
    {AT(0, "GIF8"), {CONTENT_OTHER_IMAGE, "a GIF image", CONVERT}},
    {AT(8, "WEBP"), {CONTENT_OTHER_IMAGE, "a WebP image", CONVERT}},
    {AT(0, "BM"), {CONTENT_OTHER_IMAGE, "a BMP image", CONVERT}},
    {AT(0, "II*\0"), {CONTENT_OTHER_IMAGE, "a TIFF image", CONVERT}},
    {AT(0, "MM\0*"), {CONTENT_OTHER_IMAGE, "a TIFF image", CONVERT}},
    {AT(4, "ftyphei"), {CONTENT_OTHER_IMAGE, "a HEIC image", CONVERT}},
    {AT(4, "ftypavif"), {CONTENT_OTHER_IMAGE, "an AVIF image", CONVERT}},
    {AT(0, "\x1F\x8B"), {CONTENT_OTHER, "gzipped twice", "run gunzip on it once"}},
    {AT(0, "BZh"), {CONTENT_OTHER, "packed with bzip2", UNPACK}},
    {AT(1, "7zXZ"), {CONTENT_OTHER, "packed with xz", UNPACK}},
    {AT(0, "\x28\xB5\x2F\xFD"), {CONTENT_OTHER, "packed with zstd", UNPACK}},
    {AT(0, "7z\xBC\xAF"), {CONTENT_OTHER, "a 7z archive", UNPACK}},
    {AT(0, "Rar!"), {CONTENT_OTHER, "a RAR archive", UNPACK}},
    {AT(257, "ustar"), {CONTENT_OTHER, "a tar archive", UNPACK}},
    {AT(0, "\xD0\xCF\x11\xE0"), {CONTENT_OTHER, "an Excel workbook or other Office file", EXPORT}},
    {AT(0, "PAR1"), {CONTENT_OTHER, "a Parquet file", EXPORT}},
    {AT(0, "ARROW1"), {CONTENT_OTHER, "an Arrow or Feather file", EXPORT}},
    {AT(0, "SQLite format"), {CONTENT_OTHER, "an SQLite database", EXPORT}},
    {AT(0, "\x89HDF"), {CONTENT_OTHER, "an HDF5 file", EXPORT_ARRAYS}},
    {AT(0, "MATLAB"), {CONTENT_OTHER, "a MATLAB file", EXPORT_ARRAYS}},
    {AT(0, "\x80\2"), {CONTENT_OTHER, "a Python pickle", EXPORT_ARRAYS}},
    {AT(0, "\x80\3"), {CONTENT_OTHER, "a Python pickle", EXPORT_ARRAYS}},
    {AT(0, "\x80\4"), {CONTENT_OTHER, "a Python pickle", EXPORT_ARRAYS}},
    {AT(0, "\x80\5"), {CONTENT_OTHER, "a Python pickle", EXPORT_ARRAYS}},
    {AT(8, "{\""), {CONTENT_OTHER, "a model", "name the data here"}},
};

#define WEB_PAGE                                                                                   \
  { CONTENT_OTHER, "a saved web page, not data", "download the file itself" }

/* How other text opens, in small letters. A table's header may well start with "<b>" or "[m]". */
static const struct {
  const char *text;
  Content content;
} openings[] = {
    {"<!doctype", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head>", WEB_PAGE},
    {"<!--", WEB_PAGE},
    {"<?xml", {CONTENT_OTHER, "XML or a saved web page", "download the file itself, or " EXPORT}},
    {"{\"", {CONTENT_OTHER, "JSON", EXPORT}},
    {"[{", {CONTENT_OTHER, "JSON", EXPORT}},
    {"%pdf-", {CONTENT_OTHER, "a PDF document", "save its table as CSV"}},
    {"version https://git-lfs", {CONTENT_OTHER, "a Git LFS pointer, not data", "run git lfs pull"}},
};

#define NOT_A_TABLE "convert it to CSV or .npy; or if it is a table, give it a header line"

static const struct {
  bool (*matches)(const Stream *file);
  Content content;
} lookalikes[] = {
    {mn_is_arff, {CONTENT_OTHER, "in Weka's ARFF format", EXPORT}},
    {mn_is_fann, {CONTENT_OTHER, "in FANN's format for training data", NOT_A_TABLE}},
    {mn_is_libsvm, {CONTENT_OTHER, "in the libsvm (svmlight) format", NOT_A_TABLE}},
};

bool mn_opens_with(const char *text, const char *opening) {
  while (*opening && (*text >= 'A' && *text <= 'Z' ? *text | ' ' : *text) == *opening)
    text++, opening++;
  return !*opening;
}

/* Some signatures are words too, as in a column called "BMI". */
static bool has_control_bytes(const Stream *file) {
  for (size_t i = 0; i < min_size(file->head_size, SNIFFED); i++)
    if (file->head[i] < '\t')
      return true;
  return false;
}

Content mn_content(const Stream *file) {
  const uint8_t *head = file->head;
  const char *text = (const char *)head;
  if (!file->head_size)
    return (Content){CONTENT_OTHER, "empty", AGAIN};
  if (mn_is_idx(head))
    return (Content){CONTENT_IDX, "an IDX file", NULL};
  bool binary = has_control_bytes(file);
  for (size_t i = 0; i < COUNT(signatures); i++)
    if ((binary || !signatures[i].content.cure) &&
        !memcmp(head + signatures[i].offset, signatures[i].bytes, signatures[i].size))
      return signatures[i].content;
  if (file->head_size < 4 && (!*head || *head >= 0x80 || *head == 0x1F))
    return (Content){CONTENT_OTHER, "cut off", AGAIN};
  for (size_t i = 0; i < COUNT(openings); i++)
    if (mn_opens_with(text + strspn(text, "\xEF\xBB\xBF \t\r\n"), openings[i].text))
      return openings[i].content;
  for (size_t i = 0; i < COUNT(lookalikes); i++)
    if (lookalikes[i].matches(file))
      return lookalikes[i].content;
  bool first_line_is_text = strcspn(text, "\n") > 1 && strchr(text, '\n');
  if (strlen(text) >= min_size(file->head_size, SNIFFED) ||
      first_line_is_text) /* its reader finds the zero byte */
    return (Content){CONTENT_TEXT, "a table", NULL};
  return (Content){CONTENT_UNKNOWN, "not in a known format",
                   "minnow reads tables, .npy, .npz and IDX files, and PNG and JPEG images; for a "
                   "table that is not UTF-8, give --encoding, such as UTF-16"};
}
