/* Reads and writes safetensors: a 64-bit length, a JSON header of that length that places each
 * tensor, and the tensors' bytes with no gaps between them. All of it is little-endian. */
#include "model/safetensors.h"

#include "base/reader.h"
#include "base/reals.h"
#include "model/checksum.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are copied as they lie");

#define CUT_OFF "the file is cut off"
#define BATCH_COUNT ".num_batches_tracked"

static const char *dtype_of(const char *name) {
  return starts_with(name, SWEEP_INTEGERS) ? "I32" : "F32";
}

/* ---- Reading ---- */

static Status read_at(Safetensors *file, uint64_t offset, void *bytes, size_t size) {
  if (!fseeko(file->stream, (off_t)offset, SEEK_SET) && fread(bytes, 1, size, file->stream) == size)
    return MINNOW_OK;
  return UNSOUND("%s", feof(file->stream) ? CUT_OFF "; " AGAIN : strerror(errno));
}

static Status read_data(void *context, uint64_t offset, void *bytes, size_t size) {
  Safetensors *file = context;
  return read_at(file, file->data_start + offset, bytes, size);
}

static const char *const real_dtypes[] = {[REAL_FLOAT16] = "F16",
                                          [REAL_BFLOAT16] = "BF16",
                                          [REAL_FLOAT32] = "F32",
                                          [REAL_FLOAT64] = "F64"};

/* Whether the dtype is a floating-point one, and which. */
static bool is_real(const char *dtype, RealFormat *format) {
  for (*format = REAL_FLOAT16; *format <= REAL_FLOAT64; ++*format)
    if (!strcmp(dtype, real_dtypes[*format]))
      return true;
  return false;
}

/* The bytes of an element of that tensor, or 0 if the file may not have it in that dtype. */
static size_t element_bytes(const Safetensors *file, const char *name, const char *dtype) {
  const char *dot = strrchr(name, '.');
  RealFormat format;
  if (!strcmp(dtype, "I64") && dot && !strcmp(dot, BATCH_COUNT))
    return sizeof(int64_t);
  if (file->metadata)
    return strcmp(dtype, dtype_of(name)) ? 0 : sizeof(float);
  return is_real(dtype, &format) ? real_size(format) : 0;
}

/* Checks one entry of the header. */
static Status read_span(const Safetensors *file, const char *name, json_t *entry, Span *span) {
  const char *dtype = json_string_value(json_object_get(entry, "dtype"));
  json_t *shape = json_object_get(entry, "shape");
  json_int_t begin, end;
  if (!dtype || json_unpack(json_object_get(entry, "data_offsets"), "[II!]", &begin, &end) ||
      !json_is_array(shape) || begin < 0 || end < begin)
    return UNSOUND("tensor \"%s\" lacks a sound dtype, shape or data_offsets", name);
  uint64_t bytes = element_bytes(file, name, dtype);
  if (!bytes)
    return UNSOUND("tensor \"%s\" is %s, but %s", name, dtype,
                   file->metadata ? "a model's tensors are F32"
                                  : "minnow reads weights in F16, BF16, F32 or F64");
  for (size_t axis = 0; axis < json_array_size(shape); axis++) {
    json_t *size = json_array_get(shape, axis);
    if (!json_is_integer(size) || json_integer_value(size) < 0 ||
        __builtin_mul_overflow(bytes, (uint64_t)json_integer_value(size), &bytes))
      return UNSOUND("tensor \"%s\" has an impossible shape", name);
  }
  *span = (Span){.name = name, .begin = (uint64_t)begin, .end = (uint64_t)end};
  if (span->end - span->begin != bytes)
    return UNSOUND("tensor \"%s\" has a shape of %" PRIu64 " bytes, but its offsets span %" PRIu64,
                   name, bytes, span->end - span->begin);
  return MINNOW_OK;
}

static int by_place(const void *first, const void *second) {
  const Span *a = first, *b = second;
  if (a->begin != b->begin)
    return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

/* The tensors must cover the `size` bytes after the header exactly. Fills a span for each. */
static Status check_layout(const Safetensors *file, uint64_t size, Span *spans) {
  size_t count = 0;
  const char *name;
  json_t *entry;
  json_object_foreach(file->header, name, entry) {
    if (strcmp(name, METADATA))
      TRY(read_span(file, name, entry, &spans[count++]));
  }
  qsort(spans, count, sizeof *spans, by_place);
  uint64_t covered = 0;
  for (const Span *span = spans; span < spans + count; covered = span++->end) {
    if (span->begin < covered)
      return UNSOUND("the offsets of tensors \"%s\" and \"%s\" overlap", span[-1].name, span->name);
    if (span->begin > covered)
      return UNSOUND("the offsets leave a gap before tensor \"%s\"", span->name);
    if (span->end > size)
      return UNSOUND(CUT_OFF ": tensor \"%s\" runs past its end; " AGAIN, span->name);
  }
  if (covered < size)
    return UNSOUND("there are %" PRIu64 " trailing bytes after the last tensor", size - covered);
  return MINNOW_OK;
}

/* A file may have no checksum. */
static Status verify_checksum(Safetensors *file, Span *spans) {
  json_t *stored = json_object_get(json_object_get(file->header, METADATA), CHECKSUM_KEY);
  if (!stored)
    return MINNOW_OK;
  Phrase found;
  TRY(mn_checksum(file->metadata ? file->metadata : "", spans, json_object_size(file->header) - 1,
                  read_data, file, &found));
  if (json_is_string(stored) && !strcmp(json_string_value(stored), found.text))
    return MINNOW_OK;
  return UNSOUND("the file is damaged: its checksum does not match; " AGAIN
                 ", or if you edited it, "
                 "save it without the key \"" CHECKSUM_KEY "\" of its metadata");
}

/* Says what a file is instead, given its start as a string of at least 4 bytes. */
static Status not_safetensors(const char *start) {
  if (start[strspn(start, "\xEF\xBB\xBF \t\r\n")] == '<')
    return UNSOUND("this is a saved web page, not a model; download the file itself");
  if (!memcmp(start, "PK\3\4", 4) || (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5))
    return UNSOUND("this is a zip archive or a pickle, as torch.save writes; save the weights with "
                   "safetensors.torch.save_file instead");
  if (start[0] == '\b' && start[1] > 0 && start[1] < ' ' && (start[2] == '\x12' || start[2] == ':'))
    return UNSOUND("this is an ONNX file; minnow import makes a model of it");
  return UNSOUND("this is not a safetensors file, as a model must be");
}

static Status read_header_length(Safetensors *file, uint64_t size, uint64_t *length) {
  char start[256] = "";
  TRY(read_at(file, 0, start, min_size(size, sizeof start - 1)));
  memcpy(length, start, sizeof *length);
  bool plausible = *length <= MAX_MODEL_HEADER;
  if (size > sizeof *length ? start[sizeof *length] != '{' : !plausible)
    return not_safetensors(start);
  if (!plausible)
    return UNSOUND("the header claims %" PRIu64 " bytes; the limit is %s", *length,
                   mn_bytes_text(MAX_MODEL_HEADER).text);
  file->data_start = sizeof *length + *length;
  return file->data_start <= size ? MINNOW_OK : UNSOUND(CUT_OFF " inside its header; " AGAIN);
}

/* Free *text even after a failure. A zero byte follows it. */
static Status read_header_text(Safetensors *file, uint64_t size, char **text) {
  uint64_t length;
  if (!size)
    return UNSOUND("the file is empty; " AGAIN);
  TRY(read_header_length(file, size, &length));
  TRY(ALLOCATE(*text, length + 1));
  return read_at(file, sizeof length, *text, length);
}

static Status read_header(Safetensors *file, uint64_t size) {
  char *text = NULL;
  Status status = read_header_text(file, size, &text);
  if (!status)
    status = mn_json_parse(text, file->data_start - sizeof(uint64_t), "the header", &file->header);
  free(text);
  TRY(status);

  json_t *metadata = json_object_get(file->header, METADATA);
  json_t *ours = json_object_get(metadata, "minnow");
  file->metadata = json_string_value(ours);
  if (ours ? !file->metadata : metadata && !json_is_null(metadata) && !json_is_object(metadata))
    return UNSOUND(METADATA " is not an object of strings");
  if (!file->of_sweep && json_object_get(file->header, SWEEP_INTEGERS "members"))
    return UNSOUND("this is the checkpoint of a sweep, not a model; minnow sweep --resume goes on "
                   "from it, and with -o saves its model");
  Span *spans;
  TRY(ALLOCATE(spans, json_object_size(file->header)));
  status = check_layout(file, size - file->data_start, spans);
  if (!status)
    status = verify_checksum(file, spans);
  free(spans);
  return status;
}

static Status open_file(Safetensors *file, const char *path, uint64_t *size) {
  return mn_regular_file_open(path, "a model file", &file->stream, size);
}

Status mn_safetensors_open(Safetensors *file, const char *path) {
  uint64_t size;
  TRY(open_file(file, path, &size));
  return read_header(file, size);
}

Status mn_safetensors_open_bytes(Safetensors *file, const void *bytes, size_t size) {
  if (!size)
    return UNSOUND("they are empty");
  TRY(mn_stream_take(&file->stream, fmemopen((void *)bytes, size, "r")));
  return read_header(file, size);
}

Status mn_safetensors_header_text(const char *path, char **text) {
  Safetensors file = {0};
  uint64_t size;
  Status status = open_file(&file, path, &size);
  if (!status)
    status = read_header_text(&file, size, text);
  mn_safetensors_close(&file);
  return status;
}

Status mn_safetensors_metadata(const char *path, json_t **root) {
  Safetensors file = {.of_sweep = true};
  *root = NULL;
  Status status = mn_safetensors_open(&file, path);
  if (!status && file.metadata)
    status = mn_json_parse(file.metadata, strlen(file.metadata), "the metadata", root);
  mn_safetensors_close(&file);
  return status;
}

void mn_safetensors_close(Safetensors *file) {
  if (file->stream)
    fclose(file->stream);
  json_decref(file->header);
}

/* ---- The tensors of a net ---- */

static json_t *shape_of(const Tensor *tensor) {
  json_t *shape = json_array();
  for (size_t axis = 0; axis < tensor->shape.rank; axis++)
    shape = mn_json_append(shape, json_integer((json_int_t)tensor->shape.shape[axis]));
  return shape;
}

Phrase mn_json_shape_text(const json_t *shape) {
  Phrase phrase = {""};
  json_dumpb(shape, phrase.text, sizeof phrase.text - 1, 0);
  return phrase;
}

typedef struct {
  char text[2 * sizeof(Tensor){0}.name];
} FullName;

static FullName name_of(const Group *group, const Tensor *tensor) {
  FullName name;
  snprintf(name.text, sizeof name.text, "%s%s", group->prefix, tensor->name);
  return name;
}

static bool has_axes(const json_t *found, const size_t *axes, size_t rank) {
  bool same = json_array_size(found) == rank;
  for (size_t axis = 0; same && axis < rank; axis++)
    same = json_integer_value(json_array_get(found, axis)) == (json_int_t)axes[axis];
  return same;
}

bool mn_json_shape_fits(const json_t *found, const minnow_tensor *wanted) {
  const size_t *axes = wanted->shape, signal[] = {axes[0], axes[1], axes[2] * axes[3]};
  return has_axes(found, axes, wanted->rank) ||
         (wanted->rank == 4 && min_size(axes[2], axes[3]) == 1 && has_axes(found, signal, 3));
}

/* PyTorch's nets mostly leave out a bias that a batchnorm would take away. */
static bool may_be_missing(const Safetensors *file, const Net *net, const Tensor *tensor) {
  const Layer *layer = &net->layers[tensor->layer];
  return !file->metadata && tensor->role == TENSOR_BIAS && is_matmul(layer) &&
         mn_bias_is_cancelled(net, layer);
}

static Status match_tensor(const Safetensors *file, const Net *net, const char *name,
                           const Tensor *tensor) {
  json_t *found = json_object_get(json_object_get(file->header, name), "shape");
  if (found ? mn_json_shape_fits(found, &tensor->shape) : may_be_missing(file, net, tensor))
    return MINNOW_OK;
  if (!found)
    return UNSOUND("tensor \"%s\" is missing, which the layers \"%s\" need; layers are numbered as "
                   "written, so an nn.Flatten needs a flatten",
                   name, net->text);
  json_t *wanted = shape_of(tensor);
  if (!wanted)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  mn_set_error("tensor \"%s\" has shape %s, but must be %s for %s inputs and the layers \"%s\"",
               name, mn_json_shape_text(found).text, mn_json_shape_text(wanted).text,
               mn_shape_text(net->input).text, net->text);
  json_decref(wanted);
  return MINNOW_BAD_DATA;
}

static bool is_in(const Group *groups, size_t count, const char *name) {
  for (const Group *group = groups; group < groups + count; group++)
    for (size_t i = 0; starts_with(name, group->prefix) && i < group->tensor_count; i++)
      if (!strcmp(name + strlen(group->prefix), group->tensors[i].name))
        return true;
  return false;
}

/* Whether it is the count that PyTorch keeps beside a batchnorm's running statistics. */
static bool counts_batches(const Net *net, const char *name) {
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
    if (layer->kind == LAYER_BATCHNORM && starts_with(name, layer->number) &&
        !strcmp(name + strlen(layer->number), BATCH_COUNT))
      return true;
  return false;
}

Status mn_safetensors_has(const Safetensors *file, const Net *net, const Group *group) {
  for (size_t i = 0; i < group->tensor_count; i++)
    TRY(match_tensor(file, net, name_of(group, &group->tensors[i]).text, &group->tensors[i]));
  return MINNOW_OK;
}

Status mn_safetensors_match(const Safetensors *file, const Net *net, const Group *groups,
                            size_t count, const char *spare) {
  for (const Group *group = groups; group < groups + count; group++)
    TRY(mn_safetensors_has(file, net, group));
  const char *name;
  json_t *entry;
  json_object_foreach(file->header, name, entry) {
    if (strcmp(name, METADATA) && !(spare && starts_with(name, spare)) &&
        !is_in(groups, count, name) && !counts_batches(net, name))
      return UNSOUND("tensor \"%s\" is extra: it has no place in the layers \"%s\"%s", name,
                     net->text, net->bias ? "" : " without biases");
  }
  return MINNOW_OK;
}

/* Rounds to float32, in which a number that is too large becomes infinite. */
static Status read_converted(Safetensors *file, uint64_t offset, RealFormat format, float *values,
                             size_t count) {
  enum { RUN = 1024 };
  char bytes[RUN * sizeof(double)];
  for (size_t first = 0; first < count; first += RUN) {
    const size_t run = min_size(RUN, count - first), size = real_size(format);
    TRY(read_data(file, offset + first * size, bytes, run * size));
    for (size_t i = 0; i < run; i++)
      values[first + i] = (float)real_at(bytes, format, i);
  }
  return MINNOW_OK;
}

Status mn_safetensors_read(Safetensors *file, const Group *group) {
  for (size_t i = 0; i < group->tensor_count; i++) {
    const Tensor *tensor = &group->tensors[i];
    const size_t count = tensor->shape.count;
    float *values = group->values + tensor->offset;
    FullName name = name_of(group, tensor);
    json_t *entry = json_object_get(file->header, name.text);
    if (!entry && !file->metadata) { /* see may_be_missing */
      memset(values, 0, count * sizeof *values);
      continue;
    }
    Span span;
    RealFormat format;
    TRY(read_span(file, name.text, entry, &span));
    TRY(is_real(json_string_value(json_object_get(entry, "dtype")), &format) &&
                format != REAL_FLOAT32
            ? read_converted(file, span.begin, format, values, count)
            : read_data(file, span.begin, values, count * sizeof *values));
  }
  return MINNOW_OK;
}

/* ---- Writing ---- */

static json_t *entry_of(const Group *group, const Tensor *tensor, const Span *span) {
  return json_pack("{s:s, s:o, s:[II]}", "dtype", dtype_of(group->prefix), "shape",
                   shape_of(tensor), "data_offsets", (json_int_t)span->begin,
                   (json_int_t)span->end);
}

size_t mn_safetensors_entry_bytes(const Group *group, uint64_t data_size) {
  size_t bytes = 0;
  for (const Tensor *tensor = group->tensors; tensor < group->tensors + group->tensor_count;
       tensor++) {
    bytes += (size_t)snprintf(NULL, 0,
                              "\"%s\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[%" PRIu64
                              ",%" PRIu64 "]}",
                              name_of(group, tensor).text, data_size, data_size);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
      bytes += (size_t)snprintf(NULL, 0, "%zu,", tensor->shape.shape[axis]);
  }
  return bytes;
}

/* Fills a span for each tensor, whose name belongs to the header. NULL if out of memory. */
static json_t *header_of(const Group *groups, size_t count, const char *metadata, Span *span) {
  json_t *header = json_pack("{s:{s:s}}", METADATA, "minnow", metadata);
  uint64_t end = 0;
  for (const Group *group = groups; group < groups + count; group++)
    for (size_t i = 0; header && i < group->tensor_count; i++, end = span++->end) {
      const Tensor *tensor = &group->tensors[i];
      FullName name = name_of(group, tensor);
      *span = (Span){.begin = end,
                     .end = end + tensor->shape.count * sizeof(float),
                     .bytes = tensor->shape.count ? group->values + tensor->offset : NULL};
      header = mn_json_set(header, name.text, entry_of(group, tensor, span));
      span->name = json_object_iter_key(json_object_iter_at(header, name.text));
    }
  return header;
}

static Status print_header(const Group *groups, size_t count, const char *metadata, char **text) {
  size_t tensors = 0;
  for (const Group *group = groups; group < groups + count; group++)
    tensors += group->tensor_count;
  Span *spans;
  TRY(ALLOCATE(spans, tensors));
  json_t *header = header_of(groups, count, metadata, spans);
  Phrase checksum;
  if (header && (mn_checksum(metadata, spans, tensors, NULL, NULL, &checksum) ||
                 json_object_set_new(json_object_get(header, METADATA), CHECKSUM_KEY,
                                     json_string(checksum.text)))) {
    json_decref(header);
    header = NULL;
  }
  free(spans);
  return mn_json_print(header, text);
}

static Status write_parts(const char *path, minnow_writer **output, const char *header,
                          const Group *groups, size_t count) {
  size_t used = strlen(header);
  uint64_t length = round_up(used, 8); /* blanks align the tensors */
  if (length > MAX_MODEL_HEADER)
    return FAIL(MINNOW_WRITE_FAILED, "cannot write %s: its header would take %s; the limit is %s%s",
                path, mn_bytes_text((double)length).text, mn_bytes_text(MAX_MODEL_HEADER).text,
                *groups->prefix ? ", so keep fewer nets, as with a lower --top" : "");
  TRY(minnow_writer_open(path, output));
  TRY(minnow_writer_write(*output, &length, sizeof length));
  TRY(minnow_writer_write(*output, header, used));
  TRY(minnow_writer_write(*output, "       ", length - used));
  for (const Group *group = groups; group < groups + count; group++) {
    size_t floats = 0;
    for (size_t i = 0; i < group->tensor_count; i++)
      floats += group->tensors[i].shape.count;
    if (floats)
      TRY(minnow_writer_write(*output, group->values, floats * sizeof(float)));
  }
  return minnow_writer_commit(*output);
}

Status mn_safetensors_write(const char *path, const Group *groups, size_t count,
                            const char *metadata) {
  char *header;
  TRY(print_header(groups, count, metadata, &header));
  minnow_writer *output = NULL;
  Status status = write_parts(path, &output, header, groups, count);
  minnow_writer_free(output);
  free(header);
  return status;
}
