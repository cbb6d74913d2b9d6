/* One-hot categories, means for missing cells, and large offsets taken off in double precision. */
#include "prepare/encode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* From a mean this many deviations away from zero on, float32 keeps under four digits of spread. */
#define FAR_DEVIATIONS 1024

static Status check_columns(const Schema *schema, const minnow_data *data) {
  const char *cure = data->files[0] ? "give the --target, --drop and --text that the model was "
                                      "made with, or pass it to minnow_data_read"
                                    : "give it the order, names and kinds of minnow_model_input";
  if (schema && schema->input_count != data->features)
    return FAIL(MINNOW_BAD_USAGE, "the columns of %s are not the model's %zu; %s",
                mn_data_name(data), schema->input_count, cure);
  for (size_t i = 0; i < data->features; i++) {
    const minnow_column *found = &data->schema.inputs[i].about;
    if (schema ? !mn_same_column(found, &schema->inputs[i].about) : found->categorical)
      return FAIL(MINNOW_BAD_USAGE, "the columns of %s are not the model's, from %s on; %s",
                  mn_data_name(data), mn_column_text(found).text, cure);
  }
  return MINNOW_OK;
}

/* A category that is in the pool as written does not go to another that it merely resembles. */
Status mn_place_categories(const Field *field, const Names *found, int32_t **places) {
  size_t own = field->categories.count;
  Names known = {.count = own + field->pooled.count};
  TRY(ALLOCATE(*places, found->count));
  TRY(ALLOCATE(known.names, known.count));
  for (size_t i = 0; i < known.count; i++)
    known.names[i] = i < own ? field->categories.names[i] : field->pooled.names[i - own];
  Status status = mn_classes_match(&known, found, *places);
  for (size_t i = 0; i < found->count; i++)
    (*places)[i] = (*places)[i] > (int32_t)own ? (int32_t)own : (*places)[i];
  free(known.names);
  return status;
}

Status mn_encoder_open(Encoder *encoder, const Schema *schema, const minnow_data *data) {
  encoder->data = data;
  encoder->schema = schema = data->cells && schema && schema->input_count ? schema : NULL;
  encoder->width = schema ? mn_schema_width(schema) : data->features;
  if (data->cells)
    TRY(check_columns(schema, data));
  if (schema)
    TRY(ALLOCATE(encoder->places, data->features));
  for (size_t i = 0; schema && i < data->features; i++)
    if (schema->inputs[i].about.categorical)
      TRY(mn_place_categories(&schema->inputs[i], &data->schema.inputs[i].categories,
                              &encoder->places[i]));
  return ALLOCATE(encoder->row, encoder->width);
}

static void spread_cells(Encoder *encoder, const double *cells) {
  double *out = encoder->row;
  const Coding *coding = encoder->encoding ? encoder->encoding->codings : NULL;
  for (size_t i = 0; i < encoder->schema->input_count; i++) {
    const Field *field = &encoder->schema->inputs[i];
    size_t width = field_width(field);
    bool marked = coding && (coding->indicator || coding->embedded);
    coding = coding ? coding + field_variables(field) : NULL;
    if (isnan(cells[i])) {
      for (size_t at = 0; at < width; at++)
        out[at] = marked ? NAN : field->means[at];
    } else if (field->is_date) {
      for (int part = 0; part < DATE_PARTS; part++)
        out[part] = date_part(cells[i], part);
    } else if (!field->about.categorical) {
      *out = cells[i];
    } else {
      int32_t place = encoder->places[i][(size_t)cells[i]];
      memset(out, 0, width * sizeof *out);
      if (place >= 0)
        out[place] = 1;
    }
    out += width;
  }
}

const double *mn_encoder_row(Encoder *encoder, size_t row) {
  const minnow_data *data = encoder->data;
  size_t start = row * data->features, width = encoder->width;
  if (encoder->schema)
    spread_cells(encoder, data->cells + start);
  else if (data->cells)
    memcpy(encoder->row, data->cells + start, width * sizeof *encoder->row);
  for (size_t i = 0; !data->cells && i < width; i++)
    encoder->row[i] = element_at(data->inputs, data->element, start + i);
  for (size_t i = 0; data->residuals && i < width; i++)
    encoder->row[i] += data->residuals[start + i];
  return encoder->row;
}

void mn_encoder_close(Encoder *encoder) {
  for (size_t i = 0; encoder->places && i < encoder->data->features; i++)
    free(encoder->places[i]);
  free(encoder->places);
  free(encoder->row);
}

bool mn_is_far(const Scaling *scaling, size_t group) {
  return fabs(scaling->mean[group]) > FAR_DEVIATIONS * scaling->deviation[group];
}

static bool has_far_group(const Scaling *scaling) {
  for (size_t i = 0; i < scaling->groups; i++)
    if (mn_is_far(scaling, i))
      return true;
  return false;
}

bool mn_has_far_targets(const minnow_model *model) {
  return centres_targets(model) && has_far_group(&model->target_scaling);
}

bool mn_has_origins(const minnow_model *model, const minnow_data *data) {
  return (data->cells || data->residuals) && has_far_group(&model->scaling);
}

/* An encoding's origin is a round number near the mean, so that folds mostly agree on it. */
static double origin_of(const minnow_model *model, size_t group) {
  const double mean = model->scaling.mean[group];
  const double step = ldexp(32, ilogb(model->scaling.deviation[group]));
  return model->encoding.count ? step * round(mean / step) : mean;
}

Status mn_find_origins(const minnow_model *model, const minnow_data *data, double **origins) {
  const Scaling *scaling = &model->scaling;
  size_t width = model->net.features;
  *origins = NULL;
  if (mn_has_origins(model, data))
    TRY(ALLOCATE(*origins, width));
  for (size_t i = 0; *origins && i < width; i++) {
    size_t group = scaling_group(scaling, i, width);
    (*origins)[i] = mn_is_far(scaling, group) ? origin_of(model, group) : 0;
  }
  return MINNOW_OK;
}

/* A model that was made from arrays has only its scaling to say what a missing cell stands for. */
static Status fill_gaps(Encoder *encoder, const Scaling *scaling, size_t row) {
  const minnow_data *data = encoder->data;
  for (size_t i = 0; i < encoder->width; i++) {
    if (!isnan(encoder->row[i]))
      continue;
    if (!scaling->mean)
      return FAIL(MINNOW_BAD_DATA,
                  "%s, row %zu, %s: the cell is missing, and the model has no mean to put there",
                  mn_data_name(data), data->first_row + row + 1,
                  mn_column_text(&data->schema.inputs[i].about).text);
    encoder->row[i] = scaling->mean[scaling_group(scaling, i, encoder->width)];
  }
  return MINNOW_OK;
}

static Status encode_rows(Encoder *encoder, const minnow_model *model, const double *origins,
                          float *inputs) {
  for (size_t row = 0, width = encoder->width; row < encoder->data->rows; row++, inputs += width) {
    const double *values = mn_encoder_row(encoder, row);
    if (encoder->data->cells && !encoder->schema && !model->members)
      TRY(fill_gaps(encoder, &model->scaling, row));
    for (size_t i = 0; i < width; i++)
      inputs[i] = (float)(origins ? values[i] - origins[i] : values[i]);
  }
  return MINNOW_OK;
}

/* Counts the cells whose category has no input, and sets *first to the place of the first. */
static ColumnCounts count_unseen(const Encoder *encoder, size_t *first) {
  const minnow_data *data = encoder->data;
  ColumnCounts counts = {0};
  *first = SIZE_MAX;
  for (size_t i = 0; encoder->places && i < data->features; i++) {
    const int32_t *places = encoder->places[i];
    bool any = false;
    size_t count = 0;
    for (size_t found = 0; places && found < data->schema.inputs[i].categories.count; found++)
      any |= places[found] < 0;
    for (size_t at = i; any && at < data->rows * data->features; at += data->features)
      if (!isnan(data->cells[at]) && places[(size_t)data->cells[at]] < 0)
        count++, *first = min_size(*first, at);
    mn_count_in_column(&counts, &data->schema.inputs[i].about, count);
  }
  return counts;
}

static void note_unseen(const Encoder *encoder, const minnow_options *options) {
  const minnow_data *data = encoder->data;
  size_t first;
  ColumnCounts counts = count_unseen(encoder, &first);
  size_t count = counts.total;
  if (!count)
    return;
  const Field *field = &data->schema.inputs[first % data->features];
  char message[MESSAGE_SIZE];
  snprintf(
      message, sizeof message,
      "%zu cell%s of %s%s %s a category that matches none of the model's, or more than one, such "
      "as \"%s\" in %s; such a cell sets none of its column's inputs%s%s",
      count, plural(count), mn_data_name(data),
      data->validation_rows ? " or its validation set" : "", count == 1 ? "holds" : "hold",
      mn_excerpt(field->categories.names[(size_t)data->cells[first]]).text,
      mn_column_text(&field->about).text, counts.columns > 1 ? ": " : "",
      counts.columns > 1 ? counts.text : "");
  mn_emit(options, &(minnow_event){.kind = MINNOW_EVENT_NOTE,
                                   .message = message,
                                   .topic = "unseen-categories",
                                   .count = count});
}

Status mn_encode(const minnow_model *model, const minnow_data *data, const double *origins,
                 const minnow_options *options, float *inputs) {
  Encoder encoder = {.encoding = &model->encoding};
  Status status = mn_encoder_open(&encoder, &model->schema, data);
  if (!status && inputs)
    status = encode_rows(&encoder, model, origins, inputs);
  if (!status && options)
    note_unseen(&encoder, options);
  mn_encoder_close(&encoder);
  return status;
}

Status mn_data_part(const minnow_data *data, size_t first, size_t rows, minnow_data *part) {
  if (first > data->rows || rows > data->rows - first)
    return FAIL(MINNOW_BAD_USAGE, "%s has %zu rows, so not %zu from row %zu on", mn_data_name(data),
                data->rows, rows, first);
  size_t start = first * data->features;
  *part = *data;
  part->rows = rows;
  part->first_row += first;
  if (data->cells)
    part->cells += start;
  else
    part->inputs = (const char *)data->inputs + start * element_size(data->element);
  if (data->residuals)
    part->residuals += start;
  return MINNOW_OK;
}

minnow_status minnow_model_encode(const minnow_model *model, const minnow_data *data, size_t first,
                                  size_t rows, float *inputs) {
  NEED(model);
  NEED(data);
  NEED(inputs);
  minnow_data part;
  TRY(mn_check_fit(data, &model->schema, model->net.input, "the model takes"));
  TRY(mn_data_part(data, first, rows, &part));
  return mn_encode(model, &part, NULL, outer_options(model), inputs);
}
