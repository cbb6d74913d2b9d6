/* Reading .npz archives, whose bytes are laid out here by PKWARE's description of zip. */
#include "support/requests.h"

enum { DEFLATED = 1, ZIP64 = 2, BOASTFUL = 4 };
enum { TRAIN = MINNOW_FOR_TRAINING, EVALUATE, PREDICT };

static void put(FILE *file, uint64_t value, int size) {
  for (int i = 0; i < size; i++)
    fputc((int)(value >> 8 * i & 255), file);
}

/* What a member's own header and its entry in the index have in common. */
static void put_facts(FILE *file, int style, const char *name, uLong crc, size_t packed,
                      size_t size) {
  put(file, 45, 4); /* the version needed, and no flags */
  put(file, style & DEFLATED ? 8 : 0, 6);
  put(file, crc, 4);
  put(file, style & ZIP64 ? UINT32_MAX : packed, 4);
  put(file, style & ZIP64 ? UINT32_MAX : size, 4);
  put(file, strlen(name), 2);
  put(file, style & ZIP64 ? 20 : 0, 2);
}

static void put_name(FILE *file, int style, const char *name, size_t packed, size_t size) {
  fputs(name, file);
  if (style & ZIP64)
    put(file, 1 | 16 << 16, 4), put(file, size, 8), put(file, packed, 8);
}

/* Writes "a.npz". After the style come members' names, each with the file that it is to hold. */
#define write_zip(style, ...) write_listed(style, (const char *[]){__VA_ARGS__, NULL})
static void write_listed(int style, const char *const *members) {
  char *entries;
  size_t entries_size, count = 0;
  FILE *file = fopen("a.npz", "wb"), *index = open_memstream(&entries, &entries_size);
  for (; *members; members += 2, count++) {
    size_t size, start = (size_t)ftell(file);
    uint8_t *bytes = read_file(members[1], &size), wrapped[512];
    uLong wrapped_size = sizeof wrapped, crc = crc32(0, bytes, (uInt)size);
    assert_int_equal(compress(wrapped, &wrapped_size, bytes, size), Z_OK);
    size_t packed = style & DEFLATED ? wrapped_size - 6 : size; /* without zlib's head and tail */
    size_t claimed = style & BOASTFUL ? (size_t)1 << 40 : size;
    fputs("PK\3\4", file);
    put_facts(file, style, *members, crc, packed, claimed);
    put_name(file, style, *members, packed, claimed);
    fwrite(style & DEFLATED ? wrapped + 2 : bytes, 1, packed, file);
    fputs("PK\1\2\55\3", index);
    put_facts(index, style, *members, crc, packed, claimed);
    put(index, 0, 6), put(index, 0, 4), put(index, start, 4);
    put_name(index, style, *members, packed, claimed);
    free(bytes);
  }
  fclose(index);
  size_t start = (size_t)ftell(file);
  fwrite(entries, 1, entries_size, file);
  if (style & ZIP64) {
    fputs("PK\6\6", file);
    put(file, 44, 8), put(file, 45 | 45 << 16, 4), put(file, 0, 8);
    put(file, count, 8), put(file, count, 8), put(file, entries_size, 8), put(file, start, 8);
    fputs("PK\6\7", file);
    put(file, 0, 4), put(file, start + entries_size, 8), put(file, 1, 4);
  }
  fputs("PK\5\6", file);
  put(file, 0, 4), put(file, count, 2), put(file, count, 2), put(file, entries_size, 4);
  put(file, style & ZIP64 ? UINT32_MAX : start, 4), put(file, 0, 2);
  assert_int_equal(fclose(file), 0);
  free(entries);
}

static void write_arrays(void) {
  write_npy("x", "=f4", "3, 2", VALUES(float, 1, 2, 3, 4, 5, 6));
  write_npy("y", "|S3", "3,", BYTES("dogcatdog"));
  write_npy("tx", "=f4", "1, 2", VALUES(float, 7, 8));
  write_npy("ty", "|S3", "1,", BYTES("cat"));
}

static void assert_is_the_sample(void) {
  assert_holds(data->inputs, float, 1, 2, 3, 4, 5, 6);
  assert_holds(data->labels, int32_t, 1, 0, 1);
}

static void every_kind_of_zip_is_read(void **state) {
  (void)state;
  write_arrays();
  for (int style = 0; style <= (DEFLATED | ZIP64); style++) {
    write_zip(style, "y.npy", "y", "notes.txt", "ty", "X.npy", "x");
    for (int purpose = TRAIN; purpose <= PREDICT; purpose++) {
      assert_ok(read_for("a.npz", purpose, NULL));
      assert_is_the_sample();
      assert_null(minnow_data_test(data));
    }
    assert_string_equal(minnow_data_target_source(data), "array \"y\" of a.npz");
  }
}

static void the_purpose_picks_the_pair(void **state) {
  (void)state;
  write_arrays();
  write_zip(0, "X_train.npy", "x", "y_train.npy", "y", "X_test.npy", "tx", "y_test.npy", "ty");
  assert_ok(read_for("a.npz", TRAIN, NULL));
  assert_is_the_sample();
  assert_holds(minnow_data_test(data)->inputs, float, 7, 8);
  assert_string_equal(notes, "");
  for (int purpose = EVALUATE; purpose <= PREDICT; purpose++) {
    assert_ok(read_for("a.npz", purpose, NULL));
    assert_holds(data->inputs, float, 7, 8);
  }
  write_zip(0, "x_train.npy", "x", "y_train.npy", "y", "x_test.npy", "tx");
  assert_ok(read_for("a.npz", TRAIN, NULL));
  assert_noted("no y_test");
  assert_fails(read_for("a.npz", EVALUATE, NULL), MINNOW_BAD_DATA, "x_test and y_test");
  assert_ok(read_for("a.npz", PREDICT, NULL));
  assert_fails(read_for("a.npz", TRAIN, "labels", "y", NULL), MINNOW_BAD_USAGE, "its own labels");
  assert_fails(read_for("a.npz", TRAIN, "target", "y", NULL), MINNOW_BAD_USAGE, "--target");
  write_zip(0, "x_train.npy", "x", "y_train.npy", "y", "x_more.npy", "tx", "y_more.npy", "ty");
  assert_ok(read_for("a.npz", TRAIN, NULL));
  assert_noted("\"y_more\", of which 2 are not read");
  write_zip(0, "arr_0.npy", "x");
  assert_ok(read_for("a.npz", PREDICT, NULL));
  assert_ok(read_for("a.npz", TRAIN, "labels", "y", NULL));
  assert_is_the_sample();
}

static void a_validation_pair_is_found_by_name(void **state) {
  (void)state;
  static const char *const names[][2] = {{"x_val.npy", "y_val.npy"},
                                         {"X_valid.npy", "Y_valid.npy"},
                                         {"x_validation.npy", "y_val.npy"}};
  write_arrays();
  for (size_t i = 0; i < COUNT(names); i++) {
    write_zip(0, "x_train.npy", "x", "y_train.npy", "y", names[i][0], "tx", names[i][1], "ty");
    assert_ok(read_for("a.npz", TRAIN, NULL));
    assert_null(strstr(notes, "not read"));
    assert_ok(read_validation_set("a.npz", UNASKED));
    assert_holds(data->inputs, float, 7, 8);
    assert_string_equal(data->classes.names[0], "cat");
  }
  write_zip(0, "x.npy", "x", "y.npy", "y", "x_val.npy", "tx");
  assert_ok(read_validation_set("a.npz", UNASKED));
  assert_null(data);
  assert_noted("no y_val, so there is no validation set");
  write_zip(0, "x.npy", "x", "y.npy", "y", "x_test.npy", "tx", "y_test.npy", "ty");
  assert_ok(read_validation_set("a.npz", UNASKED));
  assert_null(data);
  assert_ok(read_validation_set("a.npz", NAMED));
  assert_is_the_sample();
  write_zip(0, "x_test.npy", "tx", "y_test.npy", "ty");
  assert_fails(read_validation_set("a.npz", NAMED), MINNOW_BAD_DATA, "--validation-labels");
}

static void other_arrays_are_listed_and_can_be_named(void **state) {
  (void)state;
  write_arrays();
  write_zip(DEFLATED, "images.npy", "x", "kinds.npy", "y");
  assert_fails(read_for("a.npz", PREDICT, NULL), MINNOW_BAD_DATA, "\"images\", \"kinds\"");
  assert_ok(read_for("a.npz:images", TRAIN, "labels", "a.npz:kinds", NULL));
  assert_is_the_sample();
  assert_string_equal(minnow_data_file(data, 0), "a.npz");
  assert_fails(read_for("a.npz:image", PREDICT, NULL), MINNOW_BAD_DATA, "no array \"image\"");
  write_zip(0, "x.npy", "x", "X.npy", "tx");
  assert_fails(read_for("a.npz", PREDICT, NULL), MINNOW_BAD_DATA, "both x.npy and X.npy");
  write_zip(0, "[Content_Types].xml", "x", "xl/workbook.xml", "x");
  assert_fails(read_for("a.npz", TRAIN, "target", "y", NULL), MINNOW_BAD_DATA, "Excel");
  write_zip(0, "sales.csv", "x");
  assert_fails(read_for("a.npz", TRAIN, NULL), MINNOW_BAD_DATA, "\"sales.csv\"; unzip");
  gzip_in_place("a.npz");
  assert_fails(read_for("a.npz", TRAIN, NULL), MINNOW_BAD_DATA, "through gzip");
}

static void claims_are_checked(void **state) {
  (void)state;
  write_npy("x", "=f4", "1000000000, 200", VALUES(float, 1));
  for (int style = 0; style <= (BOASTFUL | DEFLATED); style++) {
    write_zip(style | ZIP64, "x.npy", "x");
    assert_fails(read_for("a.npz", PREDICT, NULL), MINNOW_BAD_DATA, "can hold");
  }
}

static void cuts_and_mutations_are_never_misread(void **state) {
  (void)state;
  write_arrays();
  for (int style = 0; style <= (DEFLATED | ZIP64); style++) {
    write_zip(style, "x.npy", "x", "y.npy", "y");
    size_t size;
    uint8_t *bytes = read_file("a.npz", &size), damaged[1024];
    for (size_t kept = 4; kept < size; kept += 7) {
      write_file("bad", bytes, kept);
      assert_fails(read_for("bad", TRAIN, NULL), MINNOW_BAD_DATA, "cut off");
    }
    for (unsigned seed = 0; seed < 300; seed++) {
      mutate(bytes, size, seed, damaged);
      write_file("bad", damaged, size);
      Status status = read_for("bad", TRAIN, NULL);
      if (!status)
        assert_is_the_sample();
      else if (status != MINNOW_BAD_DATA)
        fail_msg("seed %u gave status %d", seed, status);
    }
    free(bytes);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(every_kind_of_zip_is_read),
      scratch_test(the_purpose_picks_the_pair),
      scratch_test(a_validation_pair_is_found_by_name),
      scratch_test(other_arrays_are_listed_and_can_be_named),
      scratch_test(claims_are_checked),
      scratch_test(cuts_and_mutations_are_never_misread),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
