/* Surveys the images' headers, chooses the shape of a row, and decodes the images into rows. */
#include "data/image/album.h"

/* `picture` is to be released even after a failure. */
static Status open_picture(const char *path, Picture *picture) {
  Stream file = {0};
  Status status = mn_stream_open(&file, path);
  if (!status)
    status = mn_picture_open(picture, &file);
  mn_stream_close(&file);
  return status;
}

/* ---- The shape ---- */

typedef struct {
  const char *path; /* NULL if there is no such image */
  Shape shape;
} Example;

typedef struct {
  Example first, other; /* the other has another size */
  bool colour, deep;
} Survey;

static bool same_size(Shape one, Shape other) {
  return one.height == other.height && one.width == other.width;
}

static void survey_picture(Survey *survey, const Picture *picture) {
  Example example = {.path = picture->path, .shape = mn_picture_upright_shape(picture)};
  if (!survey->first.path)
    survey->first = example;
  if (!survey->other.path && !same_size(example.shape, survey->first.shape))
    survey->other = example;
  survey->colour |= picture->shape.channels == 3;
  survey->deep |= picture->deep;
}

static Status survey_folder(Album *album, Survey *survey) {
  const Names *paths = &album->listing.paths;
  Status status = mn_listing_make(&album->listing, album->request);
  for (size_t i = 0; i < paths->count && !status; i++) {
    Picture picture = {.as_stored = album->request->images_as_stored};
    if (!(status = open_picture(paths->names[i], &picture)))
      survey_picture(survey, &picture);
    mn_picture_release(&picture);
  }
  return status;
}

static Status survey_file(Album *album, Stream *file, Survey *survey) {
  Names *paths = &album->listing.paths;
  if (needs_labels(album->request))
    return BAD(file, " is one image, and has no class; name a folder with a subfolder of images "
                     "for each class");
  TRY(mn_picture_open(&album->lone, file));
  survey_picture(survey, &album->lone);
  TRY(ALLOCATE(paths->names, 1));
  return mn_format(&paths->names[paths->count++], "%s", album->request->path);
}

static Status keep_size(const Survey *survey, const char *cure, Shape *shape) {
  Example first = survey->first, other = survey->other;
  shape->height = first.shape.height;
  shape->width = first.shape.width;
  if (other.path)
    return BAD(&first, " is %zux%zu (height, width) but %s is %zux%zu; %s", shape->height,
               shape->width, other.path, other.shape.height, other.shape.width, cure);
  if (shape_size(*shape) > MAX_FEATURES)
    return BAD(&first, " has %s values, and the limit for a row is %zu; %s",
               mn_shape_text(*shape).text, MAX_FEATURES, cure);
  return MINNOW_OK;
}

static Status choose_shape(const Request *request, const Survey *survey, Shape *shape) {
  const minnow_options *options = request->options;
  const Guide *guide = request->guide && request->guide->input.height ? request->guide : NULL;
  const char *name = mn_stream_name(request->path);
  const char *who = follows_training_set(request) ? "the training set has" : "the model takes";
  /* A model's options hold its shape, whether or not anyone asked for it. */
  Shape asked = request->guide && options && options->of_model
                    ? (Shape){0}
                    : mn_option_shape(options, OPTION_SHAPE);
  size_t channels = request->channels ? request->channels : survey->colour ? 3 : 1;
  *shape = asked.height ? asked : guide ? guide->input : (Shape){channels, 0, 0};
  if (shape->channels != 1 && shape->channels != 3)
    return FAIL(asked.height ? MINNOW_BAD_USAGE : MINNOW_BAD_DATA,
                "%s %zu channels, but image files such as %s give 1 or 3",
                asked.height ? "--shape has" : who, shape->channels, survey->first.path);
  if (!asked.height && (!guide || guide->any_size))
    TRY(keep_size(survey,
                  guide ? "resize the images, or predict each size by itself"
                        : "have the images resized with --shape CxHxW",
                  shape));
  else if (!asked.height && (survey->other.path || !same_size(survey->first.shape, *shape)))
    mn_note(options, "%s is resized to the %zux%zu that %s", name, shape->height, shape->width,
            who);
  if (survey->colour && shape->channels == 1 && !asked.height)
    mn_note(options, "%s is made grey, as %s one channel", name, who);
  else if (survey->colour && shape->channels == 1 && !follows_training_set(request))
    mn_note(options, "%s is made grey, as --shape has one channel; --shape 3x%zux%zu keeps colour",
            name, shape->height, shape->width);
  return MINNOW_OK;
}

Status mn_album_open(Album *album, const Request *request, Stream *file) {
  Survey survey = {0};
  album->request = request;
  album->lone.as_stored = request->images_as_stored;
  TRY(file ? survey_file(album, file, &survey) : survey_folder(album, &survey));
  album->element = survey.deep ? MINNOW_FLOAT32 : MINNOW_UINT8;
  return survey.first.path ? choose_shape(request, &survey, &album->shape) : MINNOW_OK;
}

void mn_album_close(Album *album) {
  mn_names_release(&album->listing.paths);
  mn_picture_release(&album->lone);
}

/* ---- The rows ---- */

static Status read_row(Album *album, size_t row, void *planes) {
  Picture listed = {.as_stored = album->request->images_as_stored};
  Picture *picture = album->lone.bytes ? &album->lone : &listed;
  Status status =
      album->lone.bytes ? MINNOW_OK : open_picture(album->listing.paths.names[row], picture);
  if (!status)
    status = mn_picture_decode(picture);
  if (!status)
    status = mn_picture_fit(picture, album->shape, album->element, planes);
  mn_picture_release(&listed);
  return status;
}

static Status keep_names(const Listing *listing, size_t first, minnow_data *data) {
  TRY(mn_names_copy(&data->kept_names, &(Names){(char *[]){"file"}, 1}));
  TRY(ALLOCATE(data->kept.names, data->rows));
  for (size_t row = 0; row < data->rows; row++)
    TRY(mn_format(&data->kept.names[data->kept.count++], "%s",
                  listing->paths.names[first + row] + listing->name_at));
  return MINNOW_OK;
}

Status mn_album_read(Album *album, size_t first, minnow_data *data) {
  Shape shape = album->shape;
  data->features = shape_size(shape);
  data->shape[0] = shape.channels, data->shape[1] = shape.height, data->shape[2] = shape.width;
  data->element = album->element;
  data->pixels = album->element == MINNOW_FLOAT32;
  size_t row_bytes = data->features * element_size(data->element);
  if (!(data->inputs = data->owned = mn_allocate(data->rows, row_bytes)))
    return mn_blame(MINNOW_NO_MEMORY, "%s", mn_data_name(data));
  for (size_t row = 0; row < data->rows; row++)
    TRY(read_row(album, first + row, (uint8_t *)data->owned + row * row_bytes));
  return needs_labels(album->request) ? MINNOW_OK : keep_names(&album->listing, first, data);
}
