/* CIFAR-10 comes as data_batch_1.bin to data_batch_5.bin and test_batch.bin. Each is a run of
 * records, with a byte for the class and then the planes of an image. batches.meta.txt names the
 * classes. */
#include "data/cifar.h"

#include "data/folder.h"
#include "data/stream.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { CHANNELS = 3, SIDE = 32, PIXELS = CHANNELS * SIDE * SIDE, RECORD = 1 + PIXELS };
enum { BATCHES = 5, CLASSES = 10 };

static Status add_file(Cifar *cifar, const char *path) {
  struct stat facts;
  if (stat(path, &facts) || !facts.st_size || facts.st_size % RECORD ||
      (size_t)facts.st_size / RECORD > MAX_ROWS / BATCHES)
    return FAIL(MINNOW_BAD_DATA,
                "%s is not a whole number of CIFAR-10's records of %d bytes; " AGAIN, path, RECORD);
  cifar->rows += (size_t)facts.st_size / RECORD;
  return mn_format(&cifar->paths.names[cifar->paths.count++], "%s", path);
}

static Status take_entries(Cifar *cifar, const Names *entries, Split split) {
  for (size_t i = 0; i < entries->count; i++) {
    const char *path = entries->names[i], *name = strrchr(path, '/') + 1;
    const char *number = starts_with(name, "data_batch_") ? name + strlen("data_batch_") : "";
    const bool train = *number >= '1' && *number <= '0' + BATCHES && !strcmp(number + 1, ".bin");
    const bool test = !strcmp(name, "test_batch.bin");
    cifar->found |= train || test;
    if ((train && split == SPLIT_TRAIN) || (test && split == SPLIT_TEST))
      TRY(add_file(cifar, path));
    if (!cifar->names && !strcmp(name, "batches.meta.txt"))
      TRY(mn_format(&cifar->names, "%s", path));
  }
  return MINNOW_OK;
}

static Status look_in(Cifar *cifar, const char *folder, Split split) {
  Names entries = {0};
  Status status = mn_is_folder(folder) ? mn_folder_list(folder, &entries) : MINNOW_OK;
  if (!status)
    status = take_entries(cifar, &entries, split);
  mn_names_release(&entries);
  return status;
}

Status mn_cifar_find(Cifar *cifar, const Request *request) {
  const Split split = request_split(request);
  TRY(ALLOCATE(cifar->paths.names, BATCHES));
  TRY(look_in(cifar, request->path, split));
  char *unpacked;
  TRY(mn_format(&unpacked, "%s/cifar-10-batches-bin", request->path));
  Status status = cifar->found ? MINNOW_OK : look_in(cifar, unpacked, split);
  free(unpacked);
  if (status || !cifar->found || cifar->rows || request->optional)
    return status;
  return BAD(request, " has CIFAR-10's files, but no %s set among them", split_name(request));
}

/* Without the file, the classes are 0 to 9. *text is for free(), even after a failure. */
static Status read_names(const char *path, char **text, const char *names[CLASSES]) {
  static const char *const digits[CLASSES] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
  memcpy((void *)names, (const void *)digits, sizeof digits);
  if (!path)
    return MINNOW_OK;
  enum { MOST_BYTES = 1024 };
  Stream file = {0};
  TRY(ALLOCATE(*text, MOST_BYTES + 1));
  Status status = mn_stream_open(&file, path);
  if (!status)
    status = mn_stream_read_some(&file, *text, MOST_BYTES, &(size_t){0});
  mn_stream_close(&file);
  char *rest = NULL;
  for (size_t i = 0; !status && i < CLASSES; i++)
    if (!(names[i] = strtok_r(i ? NULL : *text, "\r\n", &rest)))
      return FAIL(MINNOW_BAD_DATA, "%s names %zu classes, not %d; " AGAIN, path, i, CLASSES);
  return status;
}

/* Reads one file's records into the rows from *row on. */
static Status read_records(Stream *file, minnow_data *data, int32_t *labels, size_t *row) {
  for (size_t got = 1, first = *row; *row < data->rows; ++*row) {
    uint8_t label;
    TRY(mn_stream_read_some(file, &label, 1, &got));
    if (!got)
      break;
    if (label >= CLASSES)
      return BAD(file, ", record %zu: the class is %d, but CIFAR-10's run from 0 to 9; " AGAIN,
                 *row - first + 1, label);
    labels[*row] = label;
    TRY(mn_stream_read(file, (uint8_t *)data->owned + *row * PIXELS, PIXELS));
  }
  return MINNOW_OK;
}

Status mn_cifar_read(const Cifar *cifar, minnow_data *data) {
  data->features = PIXELS;
  data->shape[0] = CHANNELS, data->shape[1] = data->shape[2] = SIDE;
  data->element = MINNOW_UINT8;
  if (!(data->inputs = data->owned = mn_allocate(data->rows, PIXELS)))
    return mn_blame(MINNOW_NO_MEMORY, "%s", mn_data_name(data));
  int32_t *labels;
  char *text = NULL;
  const char *names[CLASSES];
  TRY(ALLOCATE(labels, data->rows));
  Status status = read_names(cifar->names, &text, names);
  for (size_t i = 0, row = 0; !status && i < cifar->paths.count; i++) {
    Stream file = {0};
    if (!(status = mn_stream_open(&file, cifar->paths.names[i])))
      status = read_records(&file, data, labels, &row);
    mn_stream_close(&file);
  }
  if (!status && (status = minnow_data_set_classes(data, labels, names, CLASSES)))
    mn_blame(status, "%s", mn_data_name(data));
  free(labels);
  free(text);
  return status;
}

void mn_cifar_release(Cifar *cifar) {
  mn_names_release(&cifar->paths);
  free(cifar->names);
}
