/* Joins a validation set to its training set. One set of rows with a held-out end then serves every
 * plan and every sweep, as any other split does. */
#include "data/validation.h"

#include "base/host.h"
#include "data/interpret.h"

#include <math.h>
#include <stdlib.h>

Status mn_check_alike(const minnow_data *train, const minnow_data *other, const char *what) {
  const char *train_name = train->files[0] ? train->files[0] : "the training set";
  const char *name = other->files[0] ? other->files[0] : "the held-out set";
  if (!train->cells == !other->cells && other->features != train->features)
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu values in a row but %s has %zu; use a %s set of the same shape", name,
                other->features, train_name, train->features, what);
  if (other->shape[0] && train->shape[0] &&
      memcmp(other->shape, train->shape, sizeof other->shape) != 0)
    return FAIL(MINNOW_BAD_DATA,
                "%s has images of %zux%zux%zu but %s has %zux%zux%zu; use a %s set of the same "
                "shape",
                name, other->shape[0], other->shape[1], other->shape[2], train_name,
                train->shape[0], train->shape[1], train->shape[2], what);
  if (target_columns(other) != target_columns(train))
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu targets in a row but %s has %zu; use a %s set with the same targets",
                other->files[1] ? other->files[1] : name, target_columns(other),
                train->files[1] ? train->files[1] : train_name, target_columns(train), what);
  return MINNOW_OK;
}

static Status check_joinable(const minnow_data *data, const minnow_data *validation) {
  TRY(mn_data_unjoined(data));
  TRY(mn_check_alike(data, validation, "validation"));
  if (data->groups || data->times)
    return FAIL(MINNOW_BAD_USAGE,
                "--%s and a validation set both say which rows to hold out; "
                "leave one of them out",
                data->groups ? "group" : "time");
  bool same = !data->cells == !validation->cells;
  for (size_t i = 0; same && data->cells && i < data->features; i++)
    same = mn_same_column(&data->schema.inputs[i].about, &validation->schema.inputs[i].about);
  if (!same || !data->labels != !validation->labels)
    return FAIL(MINNOW_BAD_DATA,
                "the validation set has other kinds of %s than %s; save both alike",
                same ? "targets" : "columns", mn_data_name(data));
  if (validation->rows > MAX_ROWS - data->rows)
    return FAIL(MINNOW_BAD_DATA, "with its validation set, %s is past the limit of %zu rows",
                mn_data_name(data), MAX_ROWS);
  return MINNOW_OK;
}

/* Sets *both, for free(), to the bytes of `one` and then of `other`, with zeroes for either if it
 * is NULL. It stays NULL if both are. */
static Status concatenate(const void *one, size_t size, const void *other, size_t other_size,
                          void *both) {
  if (!one && !other)
    return MINNOW_OK;
  TRY(mn_host_fits((double)size + (double)other_size, "the training and validation sets"));
  char *bytes = mn_allocate(size + other_size, 1);
  if (!bytes)
    return MINNOW_NO_MEMORY;
  if (one)
    memcpy(bytes, one, size);
  if (other)
    memcpy(bytes + size, other, other_size);
  memcpy(both, &bytes, sizeof bytes);
  return MINNOW_OK;
}

#define JOIN(field, width)                                                                         \
  concatenate(data->field, data->rows *(width) * sizeof *data->field, validation->field,           \
              validation->rows * (width) * sizeof *data->field, &joined->field)

/* Fills zeroed `all` with the known names and then the found ones that match none of them. Sets
 * *places, for free() even after a failure, to where each found name is among those. */
static Status unite_names(const Names *known, const Names *found, Names *all, int32_t **places) {
  TRY(ALLOCATE(*places, found->count));
  TRY(mn_classes_match(known, found, *places));
  TRY(ALLOCATE(all->names, known->count + found->count));
  for (size_t i = 0; i < known->count; i++)
    TRY(mn_format(&all->names[all->count++], "%s", known->names[i]));
  for (size_t i = 0; i < found->count; i++)
    if ((*places)[i] < 0) {
      (*places)[i] = (int32_t)all->count;
      TRY(mn_format(&all->names[all->count++], "%s", found->names[i]));
    }
  return MINNOW_OK;
}

static Status join_cells(const minnow_data *data, const minnow_data *validation,
                         minnow_data *joined) {
  size_t width = data->features;
  TRY(JOIN(cells, width));
  TRY(mn_schema_copy_columns(&joined->schema, &data->schema));
  for (size_t i = 0; i < width; i++) {
    Field *field = &joined->schema.inputs[i];
    int32_t *places = NULL;
    field->as_text = data->schema.inputs[i].as_text;
    if (!field->about.categorical)
      continue;
    Status status =
        unite_names(&data->schema.inputs[i].categories, &validation->schema.inputs[i].categories,
                    &field->categories, &places);
    for (size_t row = data->rows; !status && row < joined->rows; row++)
      if (!isnan(joined->cells[row * width + i]))
        joined->cells[row * width + i] = places[(size_t)joined->cells[row * width + i]];
    free(places);
    TRY(status);
  }
  return MINNOW_OK;
}

/* Bytes beside floats become floats. */
static Status join_arrays(const minnow_data *data, const minnow_data *validation,
                          minnow_data *joined) {
  size_t first = data->rows * data->features, second = validation->rows * data->features;
  TRY(JOIN(residuals, data->features));
  if (data->element == validation->element) {
    size_t size = element_size(joined->element = data->element);
    return concatenate(data->inputs, first * size, validation->inputs, second * size,
                       &joined->owned);
  }
  float *values;
  TRY(ALLOCATE(values, first + second));
  joined->owned = values;
  for (size_t i = 0; i < first + second; i++)
    values[i] = i < first ? element_at(data->inputs, data->element, i)
                          : element_at(validation->inputs, validation->element, i - first);
  return MINNOW_OK;
}

static Status join_truths(const minnow_data *data, const minnow_data *validation,
                          minnow_data *joined) {
  TRY(JOIN(targets, data->target_count));
  TRY(JOIN(target_residuals, data->target_count));
  TRY(JOIN(labels, 1));
  TRY(JOIN(weights, 1));
  for (size_t row = 0; joined->weights && row < joined->rows; row++)
    if (!(row < data->rows ? data : validation)->weights)
      joined->weights[row] = 1;
  int32_t *places = NULL;
  Status status = unite_names(&data->classes, &validation->classes, &joined->classes, &places);
  for (size_t row = data->rows; !status && data->labels && row < joined->rows; row++)
    joined->labels[row] = places[joined->labels[row]];
  free(places);
  return status;
}

#define SWAP(field)                                                                                \
  do {                                                                                             \
    __typeof__(data->field) former = data->field;                                                  \
    data->field = joined->field, joined->field = former;                                           \
  } while (0)

static void take_joined(minnow_data *data, minnow_data *joined) {
  mn_data_forget_duplicates(data);
  data->validation_rows = joined->rows - data->rows;
  data->validation_classes = joined->classes.count - data->classes.count;
  data->pixels |= data->element != joined->element && !data->small_bytes;
  data->rows = joined->rows;
  data->element = joined->element;
  data->inputs = joined->owned;
  SWAP(owned);
  SWAP(residuals);
  SWAP(schema);
  SWAP(cells);
  SWAP(labels);
  SWAP(classes);
  SWAP(targets);
  SWAP(target_residuals);
  SWAP(weights);
}

Status mn_append_validation(minnow_data *data, const minnow_data *validation) {
  minnow_data *joined;
  TRY(check_joinable(data, validation));
  TRY(ALLOCATE(joined, 1));
  joined->rows = data->rows + validation->rows;
  Status status = (data->cells ? join_cells : join_arrays)(data, validation, joined);
  if (!status && !(status = join_truths(data, validation, joined)))
    take_joined(data, joined);
  minnow_data_free(joined);
  return status;
}

minnow_status minnow_data_set_validation(minnow_data *data, const minnow_data *validation) {
  NEED(data);
  NEED(validation);
  if (!data->cells || !validation->cells || validation->files[0])
    return mn_append_validation(data, validation);
  Guide guide = mn_training_guide(data);
  minnow_data *matched;
  TRY(mn_interpret(validation,
                   &(Request){.path = "the validation set",
                              .purpose = MINNOW_FOR_EVALUATION,
                              .for_test = true,
                              .guide = &guide},
                   &matched));
  Status status = mn_append_validation(data, matched);
  minnow_data_free(matched);
  return status;
}
