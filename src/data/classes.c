/* Collects class names, checks that a model file can hold them, and sorts them. */
#include "data/classes.h"

#include "base/utf8.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static Status not_utf8(void) {
  return FAIL(MINNOW_BAD_DATA, "the name of the class is not UTF-8; rename it");
}

Status mn_classes_add(NameSet *classes, const char *text, size_t length, int32_t *label) {
  if ((*label = mn_name_set_find(classes, text, length)) != NAME_UNKNOWN)
    return MINNOW_OK;
  if (classes->list.count == MAX_CLASSES)
    return FAIL(MINNOW_BAD_DATA, "the labels have more than the limit of %zu classes", MAX_CLASSES);
  TRY(mn_name_set_add(classes, text, length, label));
  return is_utf8(classes->list.names[*label]) ? MINNOW_OK : not_utf8();
}

Status mn_classes_finish(NameSet *classes, minnow_data *data) {
  data->classes = mn_name_set_take(classes);
  int32_t *moved;
  TRY(ALLOCATE(moved, data->classes.count));
  Status status = mn_names_sort(&data->classes, moved);
  for (size_t row = 0; row < data->rows && !status; row++)
    data->labels[row] = moved[data->labels[row]];
  free(moved);
  return status;
}

/* An element is padded with zeroes. `text` has room for twice its size. */
static Status add_element(iconv_t decoder, char *element, size_t size, char *text, NameSet *classes,
                          int32_t *label) {
  char *end = text;
  if (iconv(decoder, &element, &size, &end, &(size_t){2 * size}) == (size_t)-1)
    return not_utf8();
  while (end > text && !end[-1])
    end--;
  size_t length = (size_t)(end - text);
  if (!length || memchr(text, 0, length))
    return FAIL(MINNOW_BAD_DATA, "the label %s; name its class or drop the row",
                length ? "holds a zero byte" : "is empty");
  return mn_classes_add(classes, text, length, label);
}

static Status read_elements(Array *array, iconv_t decoder, char *buffer, NameSet *classes,
                            int32_t *labels) {
  size_t size = array->type.size;
  for (size_t row = 0; row < array->rows; row++) {
    TRY(mn_stream_read(&array->file, buffer, size));
    Status status = add_element(decoder, buffer, size, buffer + size, classes, &labels[row]);
    if (status)
      return mn_blame(status, "%s, row %zu (counted from 1)", array->file.path, row + 1);
  }
  return mn_array_finish(array);
}

Status mn_classes_read(Array *array, minnow_data *data) {
  TRY(ALLOCATE(data->labels, array->rows));
  iconv_t decoder = iconv_open("UTF-8", array->encoding);
  if ((intptr_t)decoder == -1)
    return mn_stream_out_of_memory(&array->file);
  NameSet classes = {0};
  char *buffer;
  Status status = ALLOCATE(buffer, 3 * array->type.size);
  if (!status)
    status = read_elements(array, decoder, buffer, &classes, data->labels);
  if (!status)
    status = mn_classes_finish(&classes, data);
  mn_name_set_release(&classes);
  free(buffer);
  iconv_close(decoder);
  return status;
}
