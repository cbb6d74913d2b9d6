/* Reads the images' headers, chooses the shape of a row, and decodes the images into rows. */
#include "data/image/image_set.h"

/* `image` is to be released even after a failure. */
static Status open_image(const char *path, Image *image) {
  Stream file = {0};
  Status status = mn_stream_open(&file, path);
  if (!status)
    status = mn_image_open(image, &file);
  mn_stream_close(&file);
  return status;
}

/* ---- The shape ---- */

enum { WORKING_SIZE = 64, LONGEST_KEPT = 128 }; /* in pixels */

typedef struct {
  const char *path; /* NULL if there is no such image */
  Shape shape;
} Example;

typedef struct {
  Example first, other; /* the other has another size */
  size_t longest;       /* side of any image */
  bool colour, sixteen_bit;
} HeaderSummary;

static bool same_size(Shape one, Shape other) {
  return one.height == other.height && one.width == other.width;
}

static void summarise_image(HeaderSummary *summary, const Image *image) {
  Example example = {.path = image->path, .shape = mn_image_upright_shape(image)};
  if (!summary->first.path)
    summary->first = example;
  if (!summary->other.path && !same_size(example.shape, summary->first.shape))
    summary->other = example;
  summary->longest =
      max_size(summary->longest, max_size(example.shape.height, example.shape.width));
  summary->colour |= image->shape.channels == 3;
  summary->sixteen_bit |= image->sixteen_bit;
}

static Status summarise_folder(ImageSet *images, HeaderSummary *summary) {
  const Names *paths = &images->listing.paths;
  Status status = mn_listing_make(&images->listing, images->request);
  for (size_t i = 0; i < paths->count && !status; i++) {
    Image image = {.as_stored = images->request->images_as_stored};
    if (!(status = open_image(paths->names[i], &image)))
      summarise_image(summary, &image);
    mn_image_release(&image);
  }
  return status;
}

static Status summarise_file(ImageSet *images, Stream *file, HeaderSummary *summary) {
  Names *paths = &images->listing.paths;
  if (needs_labels(images->request))
    return BAD(file, " is one image, and has no class; name a folder with a subfolder of images "
                     "for each class");
  TRY(mn_image_open(&images->single, file));
  summarise_image(summary, &images->single);
  TRY(ALLOCATE(paths->names, 1));
  return mn_format(&paths->names[paths->count++], "%s", images->request->path);
}

static Status keep_size(const HeaderSummary *summary, const char *cure, Shape *shape) {
  Example first = summary->first, other = summary->other;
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

/* A new model's images are resized if their sizes differ, or if they are large and the net is left
 * to minnow. */
static bool needs_working_size(const Request *request, const HeaderSummary *summary) {
  return request->purpose == MINNOW_FOR_TRAINING && !mn_option_init_file(request->options) &&
         (summary->other.path ||
          (summary->longest > LONGEST_KEPT && mn_wants_default_net(request->options)));
}

static Status choose_shape(const Request *request, const HeaderSummary *summary, Shape *shape) {
  const minnow_options *options = request->options;
  const Guide *guide = request->guide && request->guide->input.height ? request->guide : NULL;
  const char *name = mn_stream_name(request->path);
  const char *part = !request->optional        ? ""
                     : request->for_validation ? "the validation set of "
                                               : "the test set of ";
  const char *who = follows_training_set(request) ? "the training set has" : "the model takes";
  /* A model's options hold its shape, whether or not anyone asked for it. */
  Shape asked = request->guide && options && options->of_model
                    ? (Shape){0}
                    : mn_option_shape(options, OPTION_SHAPE);
  size_t channels = request->channels ? request->channels : summary->colour ? 3 : 1;
  *shape = asked.height ? asked : guide ? guide->input : (Shape){channels, 0, 0};
  if (shape->channels != 1 && shape->channels != 3)
    return FAIL(asked.height ? MINNOW_BAD_USAGE : MINNOW_BAD_DATA,
                "%s %zu channels, but image files such as %s give 1 or 3",
                asked.height ? "--shape has" : who, shape->channels, summary->first.path);
  if (!asked.height && !guide && needs_working_size(request, summary)) {
    shape->height = shape->width = min_size(summary->longest, WORKING_SIZE);
    mn_note(
        options,
        "the images in %s are %s, so each is resized to %zux%zu; --shape CxHxW sets another size",
        name, summary->other.path ? "of several sizes" : "large", shape->height, shape->width);
  } else if (!asked.height && (!guide || guide->any_size))
    TRY(keep_size(summary,
                  guide ? "resize the images, or predict each size by itself"
                        : "have the images resized with --shape CxHxW",
                  shape));
  else if (!asked.height && (summary->other.path || !same_size(summary->first.shape, *shape)))
    mn_note(options, "%s%s is resized to the %zux%zu that %s", part, name, shape->height,
            shape->width, who);
  if (summary->colour && shape->channels == 1 && !asked.height)
    mn_note(options, "%s%s is made grey, as %s one channel", part, name, who);
  else if (summary->colour && shape->channels == 1 && !follows_training_set(request))
    mn_note(options, "%s is made grey, as --shape has one channel; --shape 3x%zux%zu keeps colour",
            name, shape->height, shape->width);
  return MINNOW_OK;
}

Status mn_image_set_open(ImageSet *images, const Request *request, Stream *file) {
  HeaderSummary summary = {0};
  images->request = request;
  images->single.as_stored = request->images_as_stored;
  TRY(file ? summarise_file(images, file, &summary) : summarise_folder(images, &summary));
  images->element = summary.sixteen_bit ? MINNOW_FLOAT32 : MINNOW_UINT8;
  return summary.first.path ? choose_shape(request, &summary, &images->shape) : MINNOW_OK;
}

void mn_image_set_close(ImageSet *images) {
  mn_names_release(&images->listing.paths);
  mn_image_release(&images->single);
}

/* ---- The rows ---- */

static Status read_row(ImageSet *images, size_t row, void *planes) {
  Image listed = {.as_stored = images->request->images_as_stored};
  Image *image = images->single.bytes ? &images->single : &listed;
  Status status =
      images->single.bytes ? MINNOW_OK : open_image(images->listing.paths.names[row], image);
  if (!status)
    status = mn_image_decode(image);
  if (!status)
    status = mn_image_resize(image, images->shape, images->element, planes);
  mn_image_release(&listed);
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

Status mn_image_set_read(ImageSet *images, size_t first, minnow_data *data) {
  Shape shape = images->shape;
  data->features = shape_size(shape);
  data->shape[0] = shape.channels, data->shape[1] = shape.height, data->shape[2] = shape.width;
  data->element = images->element;
  data->pixels = images->element == MINNOW_FLOAT32;
  size_t row_bytes = data->features * element_size(data->element);
  if (!(data->inputs = data->owned = mn_allocate(data->rows, row_bytes)))
    return mn_blame(MINNOW_NO_MEMORY, "%s", mn_data_name(data));
  for (size_t row = 0; row < data->rows; row++)
    TRY(read_row(images, first + row, (uint8_t *)data->owned + row * row_bytes));
  return images->request->purpose != MINNOW_FOR_PREDICTION
             ? MINNOW_OK
             : keep_names(&images->listing, first, data);
}
