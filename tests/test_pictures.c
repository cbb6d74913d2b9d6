/* Reading image files: their values, their shapes, and the folders that hold them. */
#include "support/pictures.h"
#include "support/requests.h"

enum { TRAIN = MINNOW_FOR_TRAINING, EVALUATE, PREDICT };

static void write_dot(const char *path, uint8_t value) {
  write_grey(path, 1, 1, &value);
}

static void write_colour_dot(const char *path) {
  write_png(path, (PngKind){1, 1, PNG_COLOR_TYPE_RGB, 8, 0}, (uint8_t[]){200, 100, 50});
}

static void every_kind_of_png_gives_its_values(void **state) {
  (void)state;
  static const struct {
    int type, depth;
    uint8_t written[16], channels, planes[6];
  } cases[] = {
      {PNG_COLOR_TYPE_GRAY, 1, {1, 0}, 1, {255, 0}},
      {PNG_COLOR_TYPE_GRAY, 2, {1, 2}, 1, {85, 170}},
      {PNG_COLOR_TYPE_GRAY, 4, {1, 15}, 1, {17, 255}},
      {PNG_COLOR_TYPE_GA, 8, {9, 255, 99, 255}, 1, {9, 99}},
      {PNG_COLOR_TYPE_GA, 16, {9, 255, 255, 255, 99, 255, 255, 255}, 1, {9, 99}},
      {PNG_COLOR_TYPE_PALETTE, 2, {3, 2}, 3, {3, 2, 6, 4, 9, 6}},
      {PNG_COLOR_TYPE_RGBA, 8, {1, 2, 3, 255, 4, 5, 6, 255}, 3, {1, 4, 2, 5, 3, 6}},
      {PNG_COLOR_TYPE_RGB, 16, {1, 255, 2, 255, 3, 255, 4, 0, 5, 0, 6, 0}, 3, {1, 4, 2, 5, 3, 6}}};
  for (size_t i = 0; i < COUNT(cases); i++)
    for (int interlace = 0; interlace < 2; interlace++) {
      write_png("a", (PngKind){1, 2, cases[i].type, cases[i].depth, interlace}, cases[i].written);
      assert_ok(read_for("a", PREDICT, NULL));
      assert_holds(data->shape, size_t, cases[i].channels, 1, 2);
      assert_memory_equal(data->inputs, cases[i].planes, data->features);
    }
  assert_string_equal(minnow_data_kept(data, 0, 0), "a");
  assert_fails(read_for("a", TRAIN, NULL), MINNOW_BAD_DATA, "has no class");
}

/* Each image has a clear pixel, one whose alpha is a fifth or which is opaque, and an opaque one.
 * Over grey, a value becomes alpha * value + (1 - alpha) * 128. */
static void what_is_transparent_lies_over_grey(void **state) {
  (void)state;
  static const struct {
    int type, depth;
    uint8_t written[24], planes[9];
    png_color_16 clear;
  } cases[] = {
      {PNG_COLOR_TYPE_GA, 8, {7, 0, 0, 51, 255, 255}, {128, 102, 255}, {0}},
      {PNG_COLOR_TYPE_GA, 16, {7, 7, 0, 0, 0, 0, 51, 51, 255, 255, 255, 255}, {128, 102, 255}, {0}},
      {PNG_COLOR_TYPE_RGBA,
       8,
       {255, 9, 0, 0, 0, 255, 128, 51, 0, 0, 0, 255},
       {128, 102, 0, 128, 153, 0, 128, 128, 0},
       {0}},
      {PNG_COLOR_TYPE_RGBA,
       16,
       {255, 255, 9, 9, [14] = 51, 51, [22] = 255, 255},
       {128, 102, 0, 128, 102, 0, 128, 102, 0},
       {0}},
      {PNG_COLOR_TYPE_PALETTE, 2, {0, 1, 2}, {128, 103, 2, 128, 103, 4, 128, 103, 6}, {0}},
      {PNG_COLOR_TYPE_GRAY, 1, {1, 0, 0}, {128, 0, 0}, {.gray = 1}},
      {PNG_COLOR_TYPE_GRAY, 4, {3, 0, 15}, {128, 0, 255}, {.gray = 3}},
      {PNG_COLOR_TYPE_GRAY, 8, {3, 0, 255}, {128, 0, 255}, {.gray = 3}},
      {PNG_COLOR_TYPE_GRAY, 16, {0, 3, 0, 0, 255, 255}, {128, 0, 255}, {.gray = 3}},
      {PNG_COLOR_TYPE_RGB,
       8,
       {3, 0, 0, 3, 0, 1, 4, 5, 6},
       {128, 3, 4, 128, 0, 5, 128, 1, 6},
       {.red = 3}},
      {PNG_COLOR_TYPE_RGB,
       16,
       {0, 3, [7] = 4, [12] = 9},
       {128, 0, 9, 128, 0, 0, 128, 0, 0},
       {.red = 3}}};
  for (size_t i = 0; i < 2 * COUNT(cases); i++) {
    png_color_16 clear = cases[i / 2].clear;
    const uint8_t *planes = cases[i / 2].planes;
    write_keyed_png("a", (PngKind){1, 3, cases[i / 2].type, cases[i / 2].depth, i % 2},
                    cases[i / 2].written, clear.gray || clear.red ? &clear : NULL);
    assert_ok(read_for("a", PREDICT, NULL));
    for (size_t place = 0; place < data->features; place++)
      if (element_at(data->inputs, data->element, place) != planes[place])
        fail_msg("case %zu has %g at %zu", i / 2, element_at(data->inputs, data->element, place),
                 place);
  }
  write_png("a", (PngKind){1, 2, PNG_COLOR_TYPE_GA, 8, 0}, (uint8_t[]){255, 0, 0, 255});
  assert_ok(read_for("a", PREDICT, "shape", "1x1", NULL));
  assert_holds(data->inputs, uint8_t, 64); /* resizing mixes in no hidden colour */
}

/* What is stored for the upright image "abc" over "def", by the EXIF standard's table of where the
 * first row and column belong. From 5 on it has three rows. */
static const char *const stored[] = {"abcdef", "abcdef", "cbafed", "fedcba", "defabc",
                                     "adbecf", "cfbead", "fcebda", "daebfc", "abcdef"};

static void every_orientation_is_turned_upright(void **state) {
  (void)state;
  for (int tag = 0; tag < (int)COUNT(stored); tag++) {
    unsigned height = tag >= 5 && tag <= 8 ? 3 : 2, width = 6 / height;
    uint8_t tripled[6 * 3], doubled[6 * 2];
    for (size_t i = 0; i < sizeof tripled; i++)
      tripled[i] = doubled[i / 3 * 2 + i % 2] = (uint8_t)stored[tag][i / 3];
    write_grey("png/0", 2, 3, *stored);
    write_grey("png/1", height, width, stored[tag]);
    write_png("png/2", (PngKind){height, width, PNG_COLOR_TYPE_RGB, 8, 0}, tripled);
    write_png("png/3", (PngKind){height, width, PNG_COLOR_TYPE_GRAY, 16, 0}, doubled);
    for (char path[] = "png/1"; path[4] <= '3'; path[4]++)
      orient_png(path, tag, path[4] == '2');
    assert_ok(read_for("png", PREDICT, NULL));
    assert_holds(data->shape, size_t, 3, 2, 3);
    for (size_t place = 0; place < data->rows * data->features; place++)
      assert_true(element_at(data->inputs, data->element, place) == 'a' + place % 6);

    for (char path[] = "jpeg/0"; path[5] <= '1'; path[5]++) {
      write_jpeg_blocks(path, height, width, 1, (const uint8_t *)stored[tag], false);
      orient_jpeg(path, tag, path[5] == '1');
    }
    assert_ok(read_for("jpeg", PREDICT, NULL));
    assert_holds(data->shape, size_t, 1, 16, 24);
    for (size_t place = 0; place < data->rows * data->features; place++)
      assert_int_equal(((const uint8_t *)data->inputs)[place],
                       'a' + place / (8 * 24) % 2 * 3 + place % 24 / 8);
  }
}

static void images_can_be_read_as_stored(void **state) {
  (void)state;
  write_png("set/a", (PngKind){1, 2, PNG_COLOR_TYPE_GA, 8, 0}, (uint8_t[]){9, 0, 99, 128});
  orient_png("set/a", 6, false);
  write_jpeg_blocks("b", 1, 2, 1, (uint8_t[]){9, 99}, false);
  orient_jpeg("b", 6, false);
  Request request = {.path = "set", .purpose = MINNOW_FOR_PREDICTION, .images_as_stored = true};
  assert_ok(read_request(request));
  assert_holds(data->shape, size_t, 1, 1, 2);
  assert_holds(data->inputs, uint8_t, 9, 99);
  request.path = "b";
  assert_ok(read_request(request));
  assert_holds(data->shape, size_t, 1, 8, 16);
}

static void spare_bytes_in_a_jpeg_are_no_damage(void **state) {
  (void)state;
  static const long places[] = {20, -2}; /* after the JFIF segment, and before the end marker */
  static const uint8_t fillers[] = {0, ' ', 0xFF};
  uint8_t spare[5000];
  for (size_t i = 0; i < 2 * COUNT(places) * COUNT(fillers); i++)
    for (size_t size = 1; size <= sizeof spare; size *= 8) {
      memset(spare, fillers[i / 4], size);
      write_jpeg("a", 1, (uint8_t[]){77}, i % 2);
      insert_bytes("a", places[i / 2 % 2], spare, size);
      assert_ok(read_for("a", PREDICT, NULL));
      for (size_t place = 0; place < data->features; place++)
        assert_int_equal(((const uint8_t *)data->inputs)[place], 77);
    }

  size_t size; /* a cut in the pixels is not mended by an end marker, or by zeros */
  write_jpeg_blocks("a", 2, 3, 1, (uint8_t[]){0, 255, 0, 255, 0, 255}, false);
  uint8_t *bytes = read_file("a", &size);
  bytes[size - 10] = 0xFF, bytes[size - 9] = JPEG_EOI;
  write_file("a", bytes, size - 8);
  assert_fails(read_for("a", PREDICT, NULL), MINNOW_BAD_DATA, "cut off");
  memset(bytes + size - 10, 0, 10);
  write_file("a", bytes, size);
  assert_fails(read_for("a", PREDICT, NULL), MINNOW_BAD_DATA, "cut off");
  free(bytes);
}

static void deep_grey_keeps_its_precision(void **state) {
  (void)state;
  write_png("a.png", (PngKind){1, 1, PNG_COLOR_TYPE_GRAY, 16, 0}, (uint8_t[]){1, 2});
  write_colour_dot("b.png");
  assert_ok(read_for(".", PREDICT, NULL));
  assert_true(data->element == MINNOW_FLOAT32 && data->pixels);
  assert_holds(data->inputs, float, 258 / 257.0f, 258 / 257.0f, 258 / 257.0f, 200, 100, 50);
}

static void every_kind_of_jpeg_gives_its_values(void **state) {
  (void)state;
  static const uint8_t cases[][8] = {/* channels, as written, as read */
                                     {1, 77, 0, 0, 0, 77},
                                     {3, 200, 100, 50, 0, 200, 100, 50},
                                     {4, 255, 100, 0, 51, 51, 20, 0}};
  for (size_t i = 0; i < 2 * COUNT(cases); i++) {
    const uint8_t *colours = cases[i / 2];
    write_jpeg("a", colours[0], colours + 1, i % 2);
    assert_ok(read_for("a", PREDICT, NULL));
    assert_holds(data->shape, size_t, min_size(colours[0], 3), 16, 16);
    for (size_t place = 0; place < data->features; place++)
      assert_int_equal(((const uint8_t *)data->inputs)[place], colours[5 + place / 256]);
  }
}

static void shape_resizes_and_converts(void **state) {
  (void)state;
  write_grey("a.png", 1, 4, (uint8_t[]){0, 70, 140, 210});
  write_grey("b.png", 4, 1, (uint8_t[]){0, 70, 140, 210});
  assert_fails(read_for(".", PREDICT, NULL), MINNOW_BAD_DATA, "./a.png is 1x4");
  assert_true(strstr(minnow_error(), "./b.png is 4x1") && strstr(minnow_error(), "--shape"));
  assert_ok(read_for(".", PREDICT, "shape", "2x2", NULL)); /* the tent is 3/7, 3/7, 1/7 */
  assert_holds(data->inputs, uint8_t, 50, 160, 50, 160, 50, 50, 160, 160);
  write_grey("a.png", 1, 2, (uint8_t[]){0, 100});
  assert_ok(read_for("a.png", PREDICT, "shape", "3x1x4", NULL));
  assert_holds(data->inputs, uint8_t, 0, 25, 75, 100, 0, 25, 75, 100, 0, 25, 75, 100);
  assert_string_equal(notes, "");
  write_colour_dot("a.png");
  assert_ok(read_for("a.png", PREDICT, "shape", "1x1", NULL));
  assert_holds(data->inputs, uint8_t, 124); /* 0.299 R + 0.587 G + 0.114 B */
  assert_noted("--shape 3x1x1 keeps colour");
  assert_fails(read_for(".", PREDICT, "shape", "2x1x1", NULL), MINNOW_BAD_USAGE, "1 or 3");
}

static minnow_model *model_of(const char *path, const char *labels, const char *layers) {
  minnow_options *options;
  minnow_model *model;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", layers));
  assert_ok(minnow_options_set(options, "labels", labels));
  assert_ok(read_with(path, MINNOW_FOR_TRAINING, NULL, options));
  assert_ok(minnow_model_create(options, data, &model));
  minnow_options_free(options);
  return model;
}

static void a_model_or_a_training_set_gives_the_shape(void **state) {
  (void)state;
  write_dot("set/a/1.png", 1);
  write_dot("set/b/1.png", 2);
  write_jpeg("new/a/1.jpg", 3, (uint8_t[]){200, 100, 50}, false);
  assert_ok(read_for("set", TRAIN, "test", "new", NULL));
  assert_holds(minnow_data_test(data)->inputs, uint8_t, 124);
  assert_noted("resized to the 1x1 that the training set has");

  minnow_model *model = model_of("set", NULL, "dense");
  assert_ok(read_with("new", MINNOW_FOR_PREDICTION, model, minnow_model_options(model)));
  assert_holds(data->shape, size_t, 1, 1, 1);
  assert_noted("made grey");
  assert_ok(minnow_model_save(model, "model"));
  assert_ok(read_for("new", TRAIN, "init", "model", NULL));
  assert_holds(data->shape, size_t, 1, 1, 1);
  minnow_model_free(model);

  write_npy("x", "|u1", "2, 1, 2", BYTES("\1\2\3\4"));
  model = model_of("x", "x", "conv(1,1)");
  assert_ok(minnow_options_set(minnow_model_options(model), "labels", NULL));
  assert_ok(read_with("new", MINNOW_FOR_PREDICTION, model, minnow_model_options(model)));
  assert_holds(data->shape, size_t, 1, 16, 16);
  minnow_model_free(model);
}

static void subfolders_are_classes(void **state) {
  (void)state;
  write_dot("set/10/a.png", 2);
  write_dot("set/10/B.PNG", 1);
  write_dot("set/9/deeper/no-extension", 4);
  write_dot("set/9/a.jpg", 3);
  write_dot("set/cover.png", 5);
  write_text("set/9/.DS_Store", "hidden");
  write_text("set/9/._a.png", "hidden");
  write_text("set/9/Thumbs.db", "a stray");
  write_file("set/9/z.gif", BYTES("GIF89a\1\0\1\0"));
  write_text("set/notes/README", "a stray");
  assert_int_equal(symlink("..", "set/9/loop") | mkfifo("set/9/pipe", 0600), 0);
  assert_ok(read_for("set/", TRAIN, NULL));
  assert_int_equal(data->rows, 4);
  assert_holds(data->inputs, uint8_t, 1, 2, 3, 4);
  assert_holds(data->labels, int32_t, 1, 1, 0, 0);
  assert_noted("not PNG or JPEG images: 3, such as set/9/Thumbs.db");
  assert_noted("set/9/z.gif");
  assert_noted("set/cover.png");
  assert_noted("set/notes");
  assert_ok(read_for("set", PREDICT, NULL));
  assert_holds(data->inputs, uint8_t, 1, 2, 3, 4, 5);
  assert_string_equal(minnow_data_kept_name(data, 0), "file");
  assert_string_equal(minnow_data_kept(data, 3, 0), "9/deeper/no-extension");

  write_npy("w", "|u1", "4,", BYTES("\1\0\1\1"));
  assert_ok(read_for("set", TRAIN, "sample-weight", "w", NULL));
  assert_holds(data->weights, float, 1, 0, 1, 1);
  assert_fails(read_for("set/10", TRAIN, NULL), MINNOW_BAD_DATA, "no classes");
  assert_fails(read_for(".", TRAIN, "drop", "1", NULL), MINNOW_BAD_USAGE, "--drop");
  write_dot("set/caf\xE9/a.png", 0);
  assert_fails(read_for("set", TRAIN, NULL), MINNOW_BAD_DATA, "set/caf\xE9: the name");
}

static void train_and_test_are_no_classes(void **state) {
  (void)state;
  write_dot("set/Train/cat/a.png", 1);
  write_dot("set/Train/dog/a.png", 2);
  assert_ok(read_for("set", TRAIN, NULL));
  assert_string_equal(data->classes.names[1], "dog");
  assert_fails(read_for("set", EVALUATE, NULL), MINNOW_BAD_DATA, "no test folder");
  write_dot("set/test/dog/a.png", 3);
  write_dot("set/extra/dog/a.png", 4);
  assert_ok(read_for("set", TRAIN, NULL));
  assert_holds(minnow_data_test(data)->inputs, uint8_t, 3);
  assert_noted("set/extra");
  assert_ok(read_for("set", PREDICT, NULL));
  assert_string_equal(minnow_data_kept(data, 0, 0), "test/dog/a.png");
  assert_fails(read_for(".", TRAIN, NULL), MINNOW_BAD_DATA, "./set holds no image itself");

  write_dot("vehicles/car/a.png", 1);
  write_dot("vehicles/train/a.png", 2);
  assert_ok(read_for("vehicles", TRAIN, NULL));
  assert_string_equal(data->classes.names[1], "train");
}

static void a_class_takes_the_images_below_it(void **state) {
  (void)state;
  write_dot("set/car/images/a.png", 1);
  write_dot("set/train/images/a.png", 2);
  write_dot("set/van/deep/down/a.png", 3);
  assert_ok(read_for("set", TRAIN, NULL));
  assert_holds(data->labels, int32_t, 0, 1, 2);
  assert_string_equal(data->classes.names[1], "train");
  assert_string_equal(notes, "");

  static const char *const batches[] = {"clips/cat/part1/a.png",     "clips/cat/part2/a.png",
                                        "clips/dog/part1/a.png",     "clips/dog/part2/a.png",
                                        "split/train/cat/day/a.png", "split/train/cat/night/a.png",
                                        "split/train/dog/day/a.png", "split/train/dog/night/a.png"};
  for (size_t i = 0; i < COUNT(batches); i++)
    write_dot(batches[i], 1);
  for (size_t i = 0; i < 2; i++) {
    assert_ok(read_for(i ? "split" : "clips", TRAIN, NULL));
    assert_holds(data->labels, int32_t, 0, 0, 1, 1);
    assert_string_equal(data->classes.names[1], "dog");
    assert_noted("takes every image below it");
  }
  assert_ok(read_for("split/train/", TRAIN, NULL));
}

static void a_set_of_classes_is_no_class(void **state) {
  (void)state;
  static const char *const cases[][4] = {
      {"a/pets/cat", "a/pets/dog"},
      {"b/train/train/cat", "b/train/train/dog"},
      {"c/first/cat", "c/first/dog", "c/second/cat", "c/second/dog"},
      {"d/seg_train/0", "d/seg_train/1", "d/seg_pred/all"},
      {"e/cat/images", "e/cat/masks", "e/dog/images", "e/dog/masks"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    char path[32];
    for (size_t folder = 0; folder < 4 && cases[i][folder]; folder++) {
      snprintf(path, sizeof path, "%s/a.png", cases[i][folder]);
      write_dot(path, 1);
    }
    path[1] = '\0';
    assert_fails(read_for(path, TRAIN, NULL), MINNOW_BAD_DATA, "holds no image itself");
  }
}

static void a_validation_folder_is_found_by_name(void **state) {
  (void)state;
  static const char *const names[] = {"set/val", "set/Valid", "set/VALIDATION"};
  write_dot("set/train/cat/a.png", 1);
  write_dot("set/train/dog/a.png", 2);
  write_dot("set/test/dog/a.png", 3);
  write_dot("spare/dog/a.png", 4);
  assert_ok(read_validation_set("set", UNASKED));
  assert_null(data);
  assert_fails(read_validation_set("set", NAMED), MINNOW_BAD_DATA, "no validation folder");
  assert_ok(read_validation_set("spare", UNASKED));
  assert_null(data);
  assert_ok(read_validation_set("spare", NAMED));
  assert_holds(data->inputs, uint8_t, 4);
  for (size_t i = 0; i < COUNT(names); i++) {
    assert_int_equal(rename(i ? names[i - 1] : "spare", names[i]), 0);
    assert_ok(read_for("set", TRAIN, NULL));
    assert_null(strstr(notes, "skipped"));
    assert_ok(read_validation_set("set", UNASKED));
    assert_holds(data->inputs, uint8_t, 4);
    assert_string_equal(data->classes.names[0], "dog");
  }
  assert_int_equal(rename("set/VALIDATION/dog", "set/VALIDATION/images"), 0);
  assert_ok(read_validation_set("set", UNASKED));
  assert_null(data);
  assert_noted("so there is no validation set");
}

static void broken_images_are_refused(void **state) {
  (void)state;
  write_text("set/a.png", "");
  assert_fails(read_for("set", PREDICT, NULL), MINNOW_BAD_DATA, "set/a.png is empty");
  write_file("set/a.png", BYTES("RIFF\0\0\0\0WEBP"));
  assert_fails(read_for("set", PREDICT, NULL), MINNOW_BAD_DATA, "WebP");
  write_colour_dot("0");
  write_jpeg("1", 3, (uint8_t[]){200, 100, 50}, false);
  write_jpeg("2", 3, (uint8_t[]){200, 100, 50}, true);
  orient_png("0", 6, false);
  orient_jpeg("2", 6, false);
  for (char name[] = "0"; *name <= '2'; ++*name) {
    size_t size;
    uint8_t *bytes = read_file(name, &size), damaged[1024];
    for (size_t kept = 1; kept < size; kept++) {
      write_file("set/a.png", bytes, kept);
      assert_fails(read_for("set", PREDICT, NULL), MINNOW_BAD_DATA, "cut off");
    }
    for (unsigned seed = 0; seed < 200; seed++) {
      mutate(bytes, size, seed, damaged);
      write_file("set/a.png", damaged, size);
      Status status = read_for("set", PREDICT, NULL);
      if (status && status != MINNOW_BAD_DATA)
        fail_msg("%s with seed %u gave status %d", name, seed, status);
      if (!status && *name == '0') /* JPEG has no checksum */
        assert_holds(data->inputs, uint8_t, 200, 100, 50);
    }
    free(bytes);
  }
}

/* A 1-bit PNG that claims this size, with `padding` bytes after its end. */
static Status read_claiming(uint32_t height, uint32_t width, size_t padding) {
  enum { TYPE_AT = 12, WIDTH_AT = 16, HEIGHT_AT = 20, CRC_AT = 29 };
  write_png("a", (PngKind){1, 1, PNG_COLOR_TYPE_GRAY, 1, 0}, "");
  size_t size;
  uint8_t *bytes = read_file("a", &size);
  png_save_uint_32(bytes + WIDTH_AT, width);
  png_save_uint_32(bytes + HEIGHT_AT, height);
  png_save_uint_32(bytes + CRC_AT, (uint32_t)crc32(0, bytes + TYPE_AT, CRC_AT - TYPE_AT));
  write_file("a", bytes, size);
  free(bytes);
  assert_int_equal(truncate("a", (off_t)(size + padding)), 0);
  return read_for("a", PREDICT, NULL);
}

static void sizes_are_refused_from_the_header(void **state) {
  (void)state;
  assert_fails(read_claiming(1, (1 << 28) + 1, 0), MINNOW_BAD_DATA, "limit is 268435456");
  assert_fails(read_claiming(1 << 14, 1 << 14, 0), MINNOW_BAD_DATA, "than it can hold");
  assert_fails(read_claiming(4096, 4097, 4096), MINNOW_BAD_DATA, "for a row is 16777216");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(every_kind_of_png_gives_its_values),
      scratch_test(what_is_transparent_lies_over_grey),
      scratch_test(every_orientation_is_turned_upright),
      scratch_test(images_can_be_read_as_stored),
      scratch_test(spare_bytes_in_a_jpeg_are_no_damage),
      scratch_test(deep_grey_keeps_its_precision),
      scratch_test(every_kind_of_jpeg_gives_its_values),
      scratch_test(shape_resizes_and_converts),
      scratch_test(a_model_or_a_training_set_gives_the_shape),
      scratch_test(subfolders_are_classes),
      scratch_test(train_and_test_are_no_classes),
      scratch_test(a_class_takes_the_images_below_it),
      scratch_test(a_set_of_classes_is_no_class),
      scratch_test(a_validation_folder_is_found_by_name),
      scratch_test(broken_images_are_refused),
      scratch_test(sizes_are_refused_from_the_header),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
