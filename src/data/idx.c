/* Reads IDX files, gzipped or not. A file is two zero bytes, an element type, a rank, one 32-bit
 * size for each axis, and then the elements in row-major order. All of it is big-endian. */
#include "data/idx.h"

#include "base/host.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { IDX_U8 = 0x08, IDX_I8, IDX_I16 = 0x0B, IDX_I32, IDX_F32, IDX_F64 };
static const uint8_t element_sizes[256] = {
    [IDX_U8] = 1, [IDX_I8] = 1, [IDX_I16] = 2, [IDX_I32] = 4, [IDX_F32] = 4, [IDX_F64] = 8};

enum {
  DEFLATE_RATIO = 1032,  /* the most bytes that one byte of gzip can stand for */
  GZIP_BUFFER = 1 << 17, /* zlib inflates reads of twice this straight into their buffer */
  CHUNK = 2048,          /* elements that are converted at a time */
};

typedef struct {
  const char *path;
  gzFile stream;
  struct stat facts;
  uint8_t type, rank;
  size_t rows, features;
  size_t coarse_column; /* as in minnow_data */
} Idx;

/* The message starts with the path. */
#define BAD(file, format, ...) FAIL(MINNOW_BAD_DATA, "%s" format, (file)->path, ##__VA_ARGS__)
#define AGAIN "download or copy it again"

static Status cut_off(const Idx *file) {
  return BAD(file, " is cut off: it ends too early; " AGAIN);
}

/* Reads `size` bytes, or as many as there are if the file has a sound end before that. */
static Status read_some(Idx *file, void *bytes, size_t size, size_t *got) {
  *got = gzfread(bytes, 1, size, file->stream);
  int code;
  gzerror(file->stream, &code);
  switch (code) {
  case Z_OK:
    return MINNOW_OK;
  case Z_BUF_ERROR:
    return cut_off(file);
  case Z_MEM_ERROR:
    return FAIL(MINNOW_NO_MEMORY, "out of memory while reading %s", file->path);
  case Z_ERRNO:
    return BAD(file, " cannot be read: %s", strerror(errno));
  default:
    return BAD(file, " is damaged: its gzip data does not add up; " AGAIN);
  }
}

static Status read_all(Idx *file, void *bytes, size_t size) {
  size_t got;
  TRY(read_some(file, bytes, size, &got));
  return got == size ? MINNOW_OK : cut_off(file);
}

/* Reading past the last element is also what makes zlib check the CRC. */
static Status read_end(Idx *file) {
  uint8_t byte;
  size_t got;
  gzclearerr(file->stream); /* once zlib has seen the end, it would miss a cut in the trailer */
  TRY(read_some(file, &byte, 1, &got));
  if (got)
    return BAD(file, " has trailing bytes after the %zu rows that its header declares; " AGAIN,
               file->rows);
  return MINNOW_OK;
}

static uint64_t big_endian(const uint8_t *bytes, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; i++)
    value = value << 8 | bytes[i];
  return value;
}

/* A double holds every element type exactly. */
static double decode(uint8_t type, const uint8_t *bytes) {
  switch (type) {
  case IDX_U8:
    return *bytes;
  case IDX_I8:
    return (int8_t)*bytes;
  case IDX_I16:
    return (int16_t)big_endian(bytes, 2);
  case IDX_I32:
    return (int32_t)big_endian(bytes, 4);
  case IDX_F32: {
    uint32_t bits = (uint32_t)big_endian(bytes, 4);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  default: {
    uint64_t bits = big_endian(bytes, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  }
}

/* Says what a file is instead, given its first four bytes. */
static Status not_idx(Idx *file, const uint8_t *magic) {
  char start[256] = "";
  memcpy(start, magic, 4);
  gzread(file->stream, start + 4, sizeof start - 5);
  if (start[strspn(start, "\xEF\xBB\xBF \t\r\n")] == '<')
    return BAD(file, " is a saved web page, not data; download the file itself");
  if (!memcmp(start, "\x1F\x8B", 2))
    return BAD(file, " is gzipped twice; run gunzip on it once");
  if (!memcmp(start, "PK\3\4", 4))
    return BAD(file, " is a zip archive, and minnow reads IDX files; unpack it first");
  return BAD(file,
             " is not an IDX file; minnow reads IDX files (the format of MNIST), gzipped or not");
}

/* Refuses a header that promises more than the file could hold. A pipe has no size to go by. */
static Status check_claim(Idx *file) {
  uint64_t claimed = 4 + 4 * (uint64_t)file->rank +
                     (uint64_t)file->rows * file->features * element_sizes[file->type];
  bool packed = !gzdirect(file->stream);
  double size = (double)file->facts.st_size;
  if (!S_ISREG(file->facts.st_mode) || (double)claimed <= size * (packed ? DEFLATE_RATIO : 1))
    return MINNOW_OK;
  return BAD(file,
             " is cut off, or its header is damaged: it claims %zu rows of %zu values (%s), "
             "more than its %s%s can hold; " AGAIN,
             file->rows, file->features, mn_bytes_text((double)claimed).text,
             mn_bytes_text(size).text, packed ? " of gzip" : "");
}

static Status read_header(Idx *file) {
  uint8_t bytes[4] = {0};
  size_t got;
  TRY(read_some(file, bytes, sizeof bytes, &got));
  if (!got)
    return BAD(file, " is empty; " AGAIN);
  if (got < sizeof bytes && !bytes[0] && !bytes[1])
    return cut_off(file);
  file->type = bytes[2];
  file->rank = bytes[3];
  if (bytes[0] || bytes[1] || !element_sizes[file->type] || !file->rank)
    return not_idx(file, bytes);

  TRY(read_all(file, bytes, sizeof bytes));
  file->rows = big_endian(bytes, 4);
  if (file->rows > MAX_ROWS)
    return BAD(file, ": its header claims %zu rows; the limit is %zu", file->rows, MAX_ROWS);
  file->features = 1;
  for (int axis = 1; axis < file->rank; axis++) {
    TRY(read_all(file, bytes, sizeof bytes));
    uint64_t features = file->features * big_endian(bytes, 4);
    if (features > MAX_FEATURES)
      return BAD(file, ": its header claims more values in a row than the limit of %zu",
                 MAX_FEATURES);
    file->features = features;
  }
  if (!file->rows || !file->features)
    return BAD(file, " has no %s", file->rows ? "values in its rows" : "rows");
  return check_claim(file);
}

static Status open_idx(Idx *file, const char *path) {
  file->path = path;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return BAD(file, " cannot be read: %s", strerror(errno));
  fstat(descriptor, &file->facts);
  if (!(file->stream = gzdopen(descriptor, "rb"))) {
    close(descriptor);
    return FAIL(MINNOW_NO_MEMORY, "out of memory while reading %s", path);
  }
  gzbuffer(file->stream, GZIP_BUFFER);
  return read_header(file);
}

/* Reads all the elements as floats[], or else as integers[]. */
static Status convert(Idx *file, float *floats, int32_t *integers) {
  size_t count = file->rows * file->features, size = element_sizes[file->type];
  uint8_t bytes[CHUNK * sizeof(double)];
  for (size_t i = 0; i < count; i++) {
    if (i % CHUNK == 0)
      TRY(read_all(file, bytes, min_size(CHUNK, count - i) * size));
    double value = decode(file->type, bytes + i % CHUNK * size);
    if (floats) {
      if (!(fabs(value) <= FLT_MAX))
        return BAD(file, ", row %zu, column %zu (counted from 1): the value is %s",
                   i / file->features + 1, i % file->features + 1,
                   isfinite(value) ? "too large for float32" : "not finite");
      floats[i] = (float)value;
      if (!file->coarse_column && fabs(floats[i] - value) >= 0.5)
        file->coarse_column = i % file->features + 1;
    } else {
      if (!(value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value))
        return BAD(file, ", row %zu (counted from 1): the label is not %s", i + 1,
                   isfinite(value) ? "a 32-bit integer, as a class must be" : "finite");
      integers[i] = (int32_t)value;
    }
  }
  return MINNOW_OK;
}

static Status read_inputs(Idx *file, minnow_data *data) {
  size_t count = file->rows * file->features;
  if (!(data->inputs = data->owned = mn_allocate(count, element_size(data->element))))
    return mn_blame(MINNOW_NO_MEMORY, "%s", file->path);
  TRY(file->type == IDX_U8 ? read_all(file, data->owned, count) : convert(file, data->owned, NULL));
  data->coarse_column = file->coarse_column;
  return read_end(file);
}

static Status read_labels(Idx *file, minnow_data *data) {
  int32_t *labels;
  TRY(ALLOCATE(labels, file->rows));
  Status status = convert(file, NULL, labels);
  if (!status)
    status = read_end(file);
  if (!status && (status = minnow_data_set_labels(data, labels)))
    mn_blame(status, "%s", file->path);
  free(labels);
  return status;
}

static Status check_pair(const Idx *inputs, const Idx *labels) {
  if (labels->features > 1 && inputs->features == 1)
    return BAD(inputs, " holds labels and %s holds images: they are swapped; exchange them",
               labels->path);
  if (labels->features > 1)
    return BAD(labels, " is not a file of labels: it has %zu values in a row, not one",
               labels->features);
  if (inputs->facts.st_dev == labels->facts.st_dev && inputs->facts.st_ino == labels->facts.st_ino)
    return BAD(inputs, " is given as both the inputs and the labels; name the images too");
  if (inputs->rows != labels->rows)
    return BAD(inputs, " has %zu rows but %s has %zu labels; use the two files of one set",
               inputs->rows, labels->path, labels->rows);
  return MINNOW_OK;
}

static Status read_pair(Idx *inputs, Idx *labels, minnow_data *data) {
  data->rows = inputs->rows;
  data->features = inputs->features;
  data->element = inputs->type == IDX_U8 ? MINNOW_UINT8 : MINNOW_FLOAT32;
  double row_bytes = (double)data->features * (double)element_size(data->element);
  if (labels) {
    TRY(check_pair(inputs, labels));
    row_bytes += 2 * sizeof(int32_t); /* as read, and as an index */
  }
  TRY(mn_host_fits(row_bytes * (double)data->rows, inputs->path));
  if (labels)
    TRY(read_labels(labels, data));
  return read_inputs(inputs, data);
}

Status mn_idx_read(const char *inputs, const char *labels, const char *labels_option,
                   minnow_data *data) {
  Idx files[2] = {0};
  Status status = open_idx(&files[0], inputs);
  if (!status && labels)
    status = open_idx(&files[1], labels);
  else if (!status && labels_option)
    status = FAIL(MINNOW_BAD_USAGE, "%s needs labels: give --%s FILE, or name the folder of both",
                  inputs, labels_option);
  if (!status)
    status = read_pair(&files[0], labels ? &files[1] : NULL, data);
  for (size_t i = 0; i < COUNT(files); i++)
    if (files[i].stream)
      gzclose(files[i].stream);
  return status;
}
