/* Reading IDX files and folders as people have them, and wrapping arrays. */
#include "support/files.h"

#include "data/data.h"

#include <math.h>

#define SHAPE(...)                                                                                 \
  COUNT(((uint32_t[]){__VA_ARGS__})), (uint32_t[]) {                                               \
    __VA_ARGS__                                                                                    \
  }
#define ELEMENTS(array) array, COUNT(array), sizeof *(array)

static const uint8_t pixels[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 128, 255}, digits[] = {10, 1, 2};
static minnow_data *data; /* what was last read */

static void write_images(const char *path) {
  write_idx(path, 0x08, SHAPE(3, 2, 2), ELEMENTS(pixels));
}

static void write_labels(const char *path) {
  write_idx(path, 0x08, SHAPE(3), ELEMENTS(digits));
}

/* `pattern` has a %s for "images" or "labels", and a %d for the rank. */
#define WRITE_PAIR(pattern)                                                                        \
  do {                                                                                             \
    char path[128];                                                                                \
    snprintf(path, sizeof path, pattern, "images", 3);                                             \
    write_images(path);                                                                            \
    snprintf(path, sizeof path, pattern, "labels", 1);                                             \
    write_labels(path);                                                                            \
  } while (0)

#define read_for(...) read_into(&data, __VA_ARGS__)

static Status read_pair(const char *images, const char *labels) {
  return read_for(images, MINNOW_FOR_TRAINING, "labels", labels, NULL);
}

static Status read_folder(const char *folder) {
  return read_for(folder, MINNOW_FOR_TRAINING, NULL);
}

static void assert_is_the_sample(const minnow_data *set) {
  assert_non_null(set);
  assert_true(set->rows == 3 && set->features == 4 && set->element == MINNOW_UINT8);
  assert_memory_equal(set->shape, ((size_t[]){1, 2, 2}), sizeof set->shape);
  assert_memory_equal(set->inputs, pixels, sizeof pixels);
  assert_memory_equal(set->labels, ((int32_t[]){2, 0, 1}), 3 * sizeof(int32_t));
  assert_int_equal(set->classes.count, 3);
  assert_string_equal(set->classes.names[2], "10");
}

static void gzip_is_told_by_content(void **state) {
  (void)state;
  write_images("images");
  gzip_in_place("images");
  write_labels("labels.gz");
  assert_ok(read_pair("images", "labels.gz"));
  assert_is_the_sample(data);
  assert_string_equal(minnow_data_file(data, 1), "labels.gz");
  assert_null(minnow_data_file(data, 2));
}

static void every_element_type_is_read(void **state) {
  (void)state;
  write_idx("0", 0x09, SHAPE(2), (int8_t[]){100, -3}, 2, 1);
  write_idx("1", 0x0B, SHAPE(2, 1), (int16_t[]){100, -3}, 2, 2);
  write_idx("2", 0x0C, SHAPE(2, 1, 1), (int32_t[]){100, -3}, 2, 4);
  write_idx("3", 0x0D, SHAPE(2, 1, 1, 1), (float[]){100, -3}, 2, 4);
  write_idx("4", 0x0E, SHAPE(2, 1, 1, 1, 1), (double[]){100, -3}, 2, 8);
  for (int i = 0; i < 5; i++) {
    assert_ok(read_pair((char[]){'0' + i, 0}, (char[]){'0' + (i + 1) % 5, 0}));
    assert_int_equal(data->element, MINNOW_FLOAT32);
    assert_memory_equal(data->inputs, ((float[]){100, -3}), 2 * sizeof(float));
    assert_string_equal(data->classes.names[0], "-3");
  }
}

static void bad_values_are_placed(void **state) {
  (void)state;
  write_images("images");
  write_labels("labels");
  write_idx("bad", 0x0D, SHAPE(3, 2), (float[]){0, 0, 0, 0, NAN, 0}, 6, 4);
  assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, "bad, row 3, column 1");
  write_idx("bad", 0x0E, SHAPE(3), (double[]){0, 1e300, 0}, 3, 8);
  assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, "too large");
  write_idx("bad", 0x0D, SHAPE(3), (float[]){0, 1.5f, INFINITY}, 3, 4);
  assert_fails(read_pair("images", "bad"), MINNOW_BAD_DATA, "bad, row 3");
  write_idx("bad", 0x0D, SHAPE(3), (float[]){0, 1.5f, 2}, 3, 4);
  assert_fails(read_pair("images", "bad"), MINNOW_BAD_DATA, "bad: the label of row 2");
}

static void assert_refused(const char *words) {
  assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, words);
  gzip_in_place("bad");
  assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, words);
  assert_non_null(strstr(minnow_error(), "bad"));
}

static void broken_files_say_how(void **state) {
  (void)state;
  write_images("images");
  write_labels("labels");
  assert_fails(read_pair("absent", "labels"), MINNOW_BAD_DATA, "absent");
  assert_fails(read_pair("labels", "images"), MINNOW_BAD_DATA, "swapped");
  assert_fails(read_pair("labels", "labels"), MINNOW_BAD_DATA, "both");
  assert_fails(read_pair("images", "images"), MINNOW_BAD_DATA, "not a file of labels");
  write_text("bad", "\n<!DOCTYPE html><title>404</title>");
  assert_refused("web page");
  write_text("bad", "");
  assert_refused("empty");
  write_file("bad", pixels, sizeof pixels);
  assert_refused("not in a known format");
  write_idx("bad", 0x08, SHAPE(3, 3), ELEMENTS(pixels));
  assert_refused("trailing bytes");
  write_idx("bad", 0x08, SHAPE(3, 5), ELEMENTS(pixels));
  assert_refused("cut off");
  write_idx("bad", 0x08, SHAPE(4, 3), ELEMENTS(pixels));
  assert_refused("has 4 rows but labels has 3");
  write_idx("bad", 0x08, SHAPE(0, 4), pixels, 0, 1);
  assert_refused("no rows");
  write_idx("bad", 0x0E, SHAPE(INT32_MAX, 4096, 4096), ELEMENTS(pixels));
  assert_refused("can hold");
  write_idx("bad", 0x08, SHAPE(UINT32_MAX, 4), ELEMENTS(pixels));
  assert_refused("limit");
  write_idx("bad", 0x08, SHAPE(3, 65536, 65536, 65536, 65536), ELEMENTS(pixels));
  assert_refused("limit");
}

static void cuts_and_mutations_are_never_misread(void **state) {
  (void)state;
  write_images("images");
  write_labels("labels");
  for (int gzipped = 0; gzipped < 2; gzipped++, gzip_in_place("images")) {
    size_t size;
    uint8_t *bytes = read_file("images", &size), damaged[128];
    for (size_t kept = 2; kept < size; kept++) {
      write_file("bad", bytes, kept);
      assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, "cut off");
    }
    for (unsigned seed = 0; seed < 300; seed++) {
      mutate(bytes, size, seed, damaged);
      write_file("bad", damaged, size);
      Status status = read_pair("bad", "labels");
      if (status ? status != MINNOW_BAD_DATA
                 : gzipped && memcmp(data->inputs, pixels, sizeof pixels))
        fail_msg("seed %u gave status %d", seed, status);
    }
    free(bytes);
  }
}

/* A large read ends with the last element rather than the trailer. */
static void the_trailer_of_a_large_gzip_is_checked(void **state) {
  (void)state;
  static const uint8_t zeros[3 << 19];
  write_labels("labels");
  write_idx("images", 0x08, SHAPE(3, 1 << 19), ELEMENTS(zeros));
  gzip_in_place("images");
  assert_ok(read_pair("images", "labels"));
  size_t size;
  uint8_t *bytes = read_file("images", &size);
  for (size_t cut = 1; cut <= 10; cut++) {
    write_file("bad", bytes, size - cut);
    assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, "cut off");
  }
  bytes[size - 8] ^= 1;
  write_file("bad", bytes, size);
  assert_fails(read_pair("bad", "labels"), MINNOW_BAD_DATA, "damaged");
  free(bytes);
}

static void folders_are_searched(void **state) {
  (void)state;
  WRITE_PAIR("0/train-%s-idx%d-ubyte");
  WRITE_PAIR("0/t10k-%s-idx%d-ubyte.gz");
  write_text("0/train-images-idx3-ubyte.gz", "the plain file wins");
  write_text("0/._train-images-idx3-ubyte", "a stray");
  write_text("0/train-images-idx3-ubyte.gz.part", "a stray");
  write_text("0/copy/train-images-idx3-ubyte", "the top folder wins");
  WRITE_PAIR("1/training/train-%s.idx%d-ubyte");
  WRITE_PAIR("1/testing/t10k-%s.idx%d-ubyte");
  WRITE_PAIR("2/emnist-digits-train-%s-idx%d-ubyte");
  WRITE_PAIR("2/emnist-digits-test-%s-idx%d-ubyte");
  WRITE_PAIR("3/train-%1$s-idx%2$d-ubyte/train-%1$s.idx%2$d-ubyte");
  WRITE_PAIR("3/t10k-%1$s-idx%2$d-ubyte/t10k-%1$s.idx%2$d-ubyte");
  WRITE_PAIR("3/t10k-%s.idx%d-ubyte");
  for (int i = 0; i < 4; i++) {
    assert_ok(read_folder((char[]){'0' + i, 0}));
    assert_is_the_sample(data);
    assert_is_the_sample(minnow_data_test(data));
  }
  assert_ok(read_for("1/", MINNOW_FOR_EVALUATION, NULL));
  assert_string_equal(minnow_data_file(data, 0), "1/testing/t10k-images.idx3-ubyte");
  assert_null(minnow_data_test(data));
}

static void unclear_folders_are_refused(void **state) {
  (void)state;
  assert_fails(read_folder("."), MINNOW_BAD_DATA, "train-images-idx3-ubyte");
  write_images("a/train-images-idx3-ubyte");
  assert_fails(read_folder("a"), MINNOW_BAD_DATA, "train-labels-idx1-ubyte");
  write_labels("a/train-labels-idx1-ubyte");
  assert_ok(read_folder("a"));
  assert_null(minnow_data_test(data));
  assert_fails(read_for("a", MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA, "no test pair");
  write_images("a/t10k-images-idx3-ubyte");
  assert_fails(read_folder("a"), MINNOW_BAD_DATA, "t10k-labels-idx1-ubyte");
  assert_ok(read_for("a", MINNOW_FOR_PREDICTION, NULL));
  assert_null(data->labels);

  WRITE_PAIR("b/train-%s-idx%d-ubyte");
  assert_fails(read_folder("."), MINNOW_BAD_DATA, "b/train-images");
  WRITE_PAIR("b/other-test-%s-idx%d-ubyte");
  assert_fails(read_folder("b"), MINNOW_BAD_DATA, "more than one data set");
  WRITE_PAIR("c/digits-train-%s-idx%d-ubyte");
  WRITE_PAIR("c/letters-train-%s-idx%d-ubyte");
  assert_fails(read_folder("c"), MINNOW_BAD_DATA, "letters-train");
}

static void no_option_is_ignored(void **state) {
  (void)state;
  WRITE_PAIR("train-%s-idx%d-ubyte");
  WRITE_PAIR("%s%d");
  const int train = MINNOW_FOR_TRAINING;
  assert_fails(read_pair(".", "labels1"), MINNOW_BAD_USAGE, "--labels");
  assert_fails(read_for("images3", train, NULL), MINNOW_BAD_USAGE, "--labels");
  assert_fails(read_for(".", train, "test-labels", "labels1", NULL), MINNOW_BAD_USAGE, "--test");
  assert_fails(read_for(".", train, "test", "images3", NULL), MINNOW_BAD_USAGE, "--test-labels");
  assert_ok(read_for(".", train, "test", "images3", "test-labels", "labels1", NULL));
  assert_is_the_sample(minnow_data_test(data));
  write_idx("narrow", 0x08, SHAPE(3, 2), pixels, 6, 1);
  assert_fails(read_for(".", train, "test", "narrow", "test-labels", "labels1", NULL),
               MINNOW_BAD_DATA, "same shape");
}

static void arrays_are_checked(void **state) {
  (void)state;
  minnow_data *set;
  const float values[] = {0, 0, 0, INFINITY};
  assert_fails(minnow_data_wrap(values, MINNOW_FLOAT32, 2, 2, &set), MINNOW_BAD_DATA,
               "row 2, column 2");
  assert_fails(minnow_data_wrap(NULL, MINNOW_UINT8, 1, 1, &set), MINNOW_BAD_USAGE, "NULL");
  assert_fails(minnow_data_wrap(pixels, MINNOW_UINT8, 0, 1, &set), MINNOW_BAD_DATA, "no rows");
  assert_fails(minnow_data_wrap(pixels, MINNOW_UINT8, 1, SIZE_MAX, &set), MINNOW_BAD_DATA, "limit");
  assert_null(set);

  static int32_t labels[MAX_CLASSES + 1];
  assert_ok(minnow_data_wrap(labels, MINNOW_UINT8, COUNT(labels), 1, &set));
  assert_ok(minnow_data_set_labels(set, labels));
  for (size_t row = 0; row < COUNT(labels); row++)
    labels[row] = (int32_t)row;
  assert_fails(minnow_data_set_labels(set, labels), MINNOW_BAD_DATA, "100000 classes");
  assert_int_equal(set->classes.count, 1);
  minnow_data_free(set);
}

static void targets_and_labels_replace_each_other(void **state) {
  (void)state;
  minnow_data *set;
  float targets[] = {1, 2, 3, NAN};
  assert_ok(minnow_data_wrap(pixels, MINNOW_UINT8, 2, 1, &set));
  assert_ok(minnow_data_set_labels(set, (int32_t[]){7, 3}));
  assert_fails(minnow_data_set_targets(set, targets, MINNOW_FLOAT32, 2), MINNOW_BAD_DATA,
               "row 2, column 2");
  assert_fails(minnow_data_set_targets(set, targets, MINNOW_FLOAT32, 0), MINNOW_BAD_DATA,
               "0 columns");
  assert_fails(minnow_data_set_targets(set, targets, MINNOW_FLOAT32, SIZE_MAX), MINNOW_BAD_DATA,
               "limit");
  assert_fails(minnow_data_set_targets(set, NULL, MINNOW_FLOAT32, 1), MINNOW_BAD_USAGE, "NULL");
  assert_true(set->labels && !set->targets);

  assert_ok(minnow_data_set_targets(set, targets, MINNOW_FLOAT32, 1));
  targets[1] = 9;
  assert_true(!set->labels && !set->classes.count && set->target_count == 1);
  assert_true(set->targets[1] == 2);
  assert_ok(minnow_data_set_labels(set, (int32_t[]){7, 3}));
  assert_true(set->labels && !set->targets && !set->target_count);
  minnow_data_free(set);
}

static void whole_targets_can_be_classes(void **state) {
  (void)state;
  minnow_data *set;
  int32_t *labels;
  Names classes;
  assert_ok(minnow_data_wrap(pixels, MINNOW_UINT8, 3, 1, &set));
  assert_ok(minnow_data_set_targets(set, (float[]){10, -2, 10}, MINNOW_FLOAT32, 1));
  assert_ok(mn_data_classify(set, &labels, &classes));
  assert_memory_equal(labels, ((int32_t[]){1, 0, 1}), 3 * sizeof *labels);
  assert_int_equal(classes.count, 2);
  assert_string_equal(classes.names[0], "-2");
  free(labels);
  mn_names_release(&classes);

  assert_ok(minnow_data_set_targets(set, (float[]){1, 0.5f, 0}, MINNOW_FLOAT32, 1));
  assert_fails(mn_data_classify(set, &labels, &classes), MINNOW_BAD_DATA, "row 2");
  assert_ok(minnow_data_set_targets(set, (float[]){1, 0, 16777216}, MINNOW_FLOAT32, 1));
  assert_fails(mn_data_classify(set, &labels, &classes), MINNOW_BAD_DATA, "row 3");
  assert_ok(minnow_data_set_targets(set, (float[]){1, 0, 0, 1, 1, 0}, MINNOW_FLOAT32, 2));
  assert_fails(mn_data_classify(set, &labels, &classes), MINNOW_BAD_DATA, "one-hot");
  assert_true(!labels && !classes.count);
  minnow_data_free(set);
}

static void weights_are_checked(void **state) {
  (void)state;
  minnow_data *set;
  assert_ok(minnow_data_wrap(pixels, MINNOW_UINT8, 2, 1, &set));
  assert_ok(minnow_data_set_row_weights(set, (float[]){0, 2}));
  assert_fails(minnow_data_set_row_weights(set, (float[]){1, -1}), MINNOW_BAD_DATA, "negative");
  assert_fails(minnow_data_set_row_weights(set, (float[]){1, NAN}), MINNOW_BAD_DATA, "row 2");
  assert_fails(minnow_data_set_row_weights(set, (float[]){0, 0}), MINNOW_BAD_DATA, "all zero");
  assert_memory_equal(set->weights, ((float[]){0, 1}), 2 * sizeof(float));
  assert_ok(minnow_data_set_row_weights(set, NULL));
  assert_null(set->weights);
  minnow_data_free(set);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(gzip_is_told_by_content),
      scratch_test(every_element_type_is_read),
      scratch_test(bad_values_are_placed),
      scratch_test(broken_files_say_how),
      scratch_test(cuts_and_mutations_are_never_misread),
      scratch_test(the_trailer_of_a_large_gzip_is_checked),
      scratch_test(folders_are_searched),
      scratch_test(unclear_folders_are_refused),
      scratch_test(no_option_is_ignored),
      cmocka_unit_test(arrays_are_checked),
      cmocka_unit_test(targets_and_labels_replace_each_other),
      cmocka_unit_test(whole_targets_can_be_classes),
      cmocka_unit_test(weights_are_checked),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
