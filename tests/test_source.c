/* What all formats share: being told by content, the standard input, and coming in parts. */
#include "support/pictures.h"
#include "support/requests.h"

#include "data/content.h"
#include "data/source.h"

#include <math.h>

static void other_formats_are_named(void **state) {
  (void)state;
  static const struct {
    const char *bytes;
    size_t size;
    const char *words;
  } cases[] = {{BYTES("PAR1\x15\4\x15"), "Parquet"},
               {BYTES("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0"), "Excel"},
               {BYTES("\x80\4\x95\0"), "pickle"},
               {BYTES("\xEF\xBB\xBF <HTML>"), "web page"},
               {BYTES("[{\"a\": 1}]"), "JSON"},
               {BYTES("a,y\n1,2\n3,\0\n"), "line 3 holds a zero byte"},
               {BYTES("BM\x3A\0\0\0"), "BMP"},
               {BYTES("\xFF\xFE"
                      "a\0,\0b\0"),
                "--encoding"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_file("a", cases[i].bytes, cases[i].size);
    assert_fails(read_for("a", MINNOW_FOR_TRAINING, NULL), MINNOW_BAD_DATA, cases[i].words);
  }
  write_text("a", "1,2\n");
  gzip_in_place("a");
  gzip_in_place("a");
  assert_fails(read_for("a", MINNOW_FOR_TRAINING, NULL), MINNOW_BAD_DATA, "gzipped twice");
}

static Content content_of(const char *text) {
  Stream file = {0};
  write_text("a", text);
  assert_ok(mn_stream_open(&file, "a"));
  Content content = mn_content(&file);
  mn_stream_close(&file);
  return content;
}

static void other_tools_text_is_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"1 1:5 2:2 3:2\n0 1:4 2:8 3:1\n", "libsvm"},
      {"1 1:15 2:22\n0 1:34 2:48", "libsvm"},
      {"+1 3:1 11:1 14:1 \r\n-1 5:1 7:1\r\n-1\r\n", "libsvm"},
      {"# Column indices are zero-based\n#\n0.5\t0:-1e-3\t7:nan # doc 12\n", "libsvm"},
      {"3 qid:1 12:30\n2 qid:1 14:45\n", "libsvm"},
      {"1,4 9:0.5 2:0.25\n 3:1\n", "libsvm"},
      {"1 1:5\n0 1:7\n", "libsvm"},
      {"1 9:0.5\n0 4:0.7\n", "libsvm"},
      {"\xEF\xBB\xBF% Iris\n\n@RELATION iris\n@ATTRIBUTE a NUMERIC\n@DATA\n1,a\n", "ARFF"},
      {"2 2 1\n-1 -1\n-1\n\n-1 1\n1\n", "FANN"},
      {"2 1 1 \r\n0.1\r\n0.2\r\n0.3\r\n0.4\r\n", "FANN"},
      {"1 3 3\n1 2 3\n4 5 6\n", "FANN"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_text("a", cases[i][0]);
    assert_fails(read_for("a", MINNOW_FOR_TRAINING, NULL), MINNOW_BAD_DATA, cases[i][1]);
  }
}

/* The head ends at every place in a line, and a long comment hides nothing. */
static void a_long_file_is_named_by_its_head(void **state) {
  (void)state;
  static const char *const cases[][4] = {/* the start, what repeats, the end, and the name */
                                         {"", "1 qid:2 1:0.5 # a\n", "", "libsvm"},
                                         {"1", " 1:0.5", "\n", "libsvm"},
                                         {"99999 2 1\n", "0.5 -1\n1\n", "", "FANN"},
                                         {"", "% words\n", "@relation r\n", "ARFF"}};
  static char text[HEAD_SIZE + 64];
  for (size_t i = 0; i < COUNT(cases); i++)
    for (int blanks = 0; blanks < 20; blanks++) {
      char *end = text + sprintf(text, "%*s%s", blanks, "", cases[i][0]);
      while (end < text + (*cases[i][2] == '@' ? HEAD_SIZE / 2 : HEAD_SIZE))
        end = stpcpy(end, cases[i][1]);
      stpcpy(end, cases[i][2]);
      assert_non_null(strstr(content_of(text).what, cases[i][3]));
    }
}

static void times_and_ratios_are_tables(void **state) {
  (void)state;
  static const char *const tables[] = {"1 16:31\n0 9:05\n",
                                       "1 08:15 16:31\n0\t9:00\n",
                                       "1 1:23.456\n2 1:22.9\n",
                                       "2020-01-01 0:00\n2020-01-01 0:05\n",
                                       "1 16:31:05\n",
                                       "1,16:31\n0,1:5\n",
                                       "1 16:9\n0 4:3\n",
                                       "1 2:1 0:3\n0 1:1 4:2\n",
                                       "1:2\n1:4\n",
                                       "y a b\n1 1:5 2:2\n",
                                       "1 1:5 2:2 cat\n",
                                       "% share,y\n1,2\n",
                                       "@relations y\n1 2\n",
                                       "4 3 3\n1 2 3\n4 5 6\n",
                                       "1 2 1\n3 4 5\n6 7 8\n",
                                       "1 2 1\n"};
  for (size_t i = 0; i < COUNT(tables); i++)
    if (content_of(tables[i]).kind != CONTENT_TEXT)
      fail_msg("this is a table: %s", tables[i]);
}

static void append(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "ab");
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

static void append_member(const char *path, const void *bytes, size_t size) {
  gzFile file = gzopen(path, "ab");
  gzwrite(file, bytes, (unsigned)size);
  assert_int_equal(gzclose(file), Z_OK);
}

/* `path` holds `rows` rows, whose second half starts a line if it is a table. */
static void assert_gzip_loses_no_row(const char *path, size_t rows) {
  static const uint8_t zeros[3 * HEAD_SIZE];
  size_t size, packed_size;
  uint8_t *bytes = read_file(path, &size);
  size_t half = size / 2;
  for (size_t padding = 0; padding <= sizeof zeros; padding = 50 * padding + 1) {
    write_text("gz", "");
    for (size_t i = 0; i < 3; i++) { /* bgzip ends with an empty member */
      append_member("gz", bytes + i * half, i == 2 ? 0 : i ? size - half : half);
      append("gz", zeros, padding);
    }
    assert_ok(read_for("gz", MINNOW_FOR_PREDICTION, NULL));
    assert_int_equal(data->rows, rows);
    append("gz", BYTES("7,8\n"));
    assert_fails(read_for("gz", MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA, "not gzip");
  }
  write_text("gz", "");
  append_member("gz", bytes, half);
  free(read_file("gz", &packed_size));
  size_t second = packed_size;
  append_member("gz", bytes + half, size - half);
  uint8_t *packed = read_file("gz", &packed_size);
  for (size_t i = 0; i < 3; i++) { /* the second member's signature and method */
    write_file("gz", packed, second + i + 1);
    assert_fails(read_for("gz", MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA, "cut off");
    packed[second + i] ^= 1;
    write_file("gz", packed, packed_size);
    assert_fails(read_for("gz", MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA, "damaged");
    packed[second + i] ^= 1;
  }
  free(packed);
  free(bytes);
}

static void every_byte_of_a_gzip_is_accounted_for(void **state) {
  (void)state;
  enum { MOST = 150000 }; /* rows, so that even packed they are larger than the head */
  static char text[4 * MOST];
  unsigned seed = 0;
  for (size_t i = 0; i < sizeof text; i++)
    text[i] = i % 2 ? ",\n"[i / 2 % 2] : (char)('0' + rand_r(&seed) % 10);
  for (uint32_t rows = 6; rows <= MOST; rows += MOST - 6) {
    write_file("table", text, 4 * rows);
    assert_gzip_loses_no_row("table", rows);
    write_idx("idx", 0x08, 2, (uint32_t[]){rows, 4}, text, 4 * rows, 1);
    assert_gzip_loses_no_row("idx", rows);
    write_npy("npy", "|u1", rows == MOST ? "150000, 4" : "6, 4", text, 4 * rows);
    assert_gzip_loses_no_row("npy", rows);
  }
}

static void a_header_is_no_signature(void **state) {
  (void)state;
  static const char *const tables[] = {"BMI,y\n", "PAR1\ty\n", "<DATE>,<OPEN>\n", "<b>,y\n", "1"};
  for (size_t i = 0; i < COUNT(tables); i++)
    assert_int_equal(content_of(tables[i]).kind, CONTENT_TEXT);
  assert_fails(read_for("a", MINNOW_FOR_TRAINING, "labels", "y", NULL), MINNOW_BAD_USAGE,
               "--target");
}

static void an_option_serves_either_set_or_is_refused(void **state) {
  (void)state;
  write_npy("x", "|u1", "2,", BYTES("\7\11"));
  write_npy("y", "|u1", "2,", BYTES("\0\1"));
  write_text("a", "kind,size\n1,8\n");
  assert_ok(read_for("x", MINNOW_FOR_TRAINING, "labels", "y", "test", "a", "target", "kind", NULL));
  assert_holds(data->test->cells, double, 8);
  assert_fails(read_for("x", MINNOW_FOR_TRAINING, "labels", "y", "test", "x", "test-labels", "y",
                        "target", "kind", NULL),
               MINNOW_BAD_USAGE, "--target goes with a table");
  assert_fails(read_for("x", MINNOW_FOR_TRAINING, "labels", "y", "sample-weight", "kind", NULL),
               MINNOW_BAD_DATA, "--sample-weight names an array here");
  write_text("b", "id,size,kind\n5,7,0\n3,9,1\n");
  assert_ok(read_for("b", MINNOW_FOR_TRAINING, "test", "a", "drop", "id,1", NULL));
  assert_string_equal(notes, "");

  minnow_model *model;
  assert_ok(minnow_model_create(NULL, data, &model));
  assert_ok(minnow_options_set(minnow_model_options(model), "labels", "y"));
  assert_ok(read_with("x", MINNOW_FOR_PREDICTION, model, minnow_model_options(model)));
  assert_noted("--labels y is not read");
  minnow_model_free(model);
}

static void a_folder_of_idx_files_has_no_validation_set(void **state) {
  (void)state;
  write_idx("set/train-images-idx3-ubyte", 0x08, 3, (uint32_t[]){2, 1, 1}, "ab", 2, 1);
  write_idx("set/train-labels-idx1-ubyte", 0x08, 1, (uint32_t[]){2}, "ab", 2, 1);
  assert_ok(read_validation_set("set", UNASKED));
  assert_null(data);
  assert_fails(read_validation_set("set", NAMED), MINNOW_BAD_DATA, "--validation-labels");
}

static void pipe_in(const char *path) {
  size_t size;
  uint8_t *bytes = read_file(path, &size);
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], bytes, size), size);
  dup2(ends[0], STDIN_FILENO);
  close(ends[0]);
  close(ends[1]);
  free(bytes);
}

static void a_dash_is_the_standard_input(void **state) {
  (void)state;
  write_npy("a", "|u1", "2,", BYTES("\7\11"));
  gzip_in_place("a");
  write_grey("b", 1, 2, "\7\11");
  for (char name[] = "a"; *name <= 'b'; ++*name) {
    pipe_in(name);
    assert_ok(read_for("-", MINNOW_FOR_PREDICTION, NULL));
    assert_holds(data->inputs, uint8_t, 7, 9);
  }
  assert_fails(read_for("-", MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA,
               "standard input is empty");
  assert_fails(read_for("-", MINNOW_FOR_TRAINING, "test", "-", NULL), MINNOW_BAD_USAGE, "once");
}

/* Asserts that parts of a few rows add up to what is read whole. */
static void assert_parts_make_the_whole(const char *path, const char *labels, const char *last) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "labels", labels));
  assert_ok(minnow_options_set(options, "channels-last", last));
  assert_ok(read_with(path, MINNOW_FOR_PREDICTION, NULL, options));
  Source source = {0};
  assert_ok(mn_source_open(
      &source, &(Request){path, MINNOW_FOR_PREDICTION, .labels = labels, .options = options}));
  size_t done = 0, row_bytes = data->features * element_size(data->element);
  for (minnow_data *part; done < data->rows; done += part->rows, minnow_data_free(part)) {
    assert_ok(mn_source_read(&source, 150, &part));
    assert_true(part->rows < data->rows && part->first_row == done);
    assert_int_equal(part->expected_rows, data->rows);
    assert_memory_equal(part->inputs, (const char *)data->inputs + done * row_bytes,
                        part->rows * row_bytes);
    assert_memory_equal(part->labels, data->labels + done, part->rows * sizeof *part->labels);
    assert_int_equal(part->classes.count, data->classes.count);
    if (data->residuals)
      assert_memory_equal(part->residuals, data->residuals + done * data->features,
                          part->rows * row_bytes);
    if (data->kept.count)
      assert_string_equal(minnow_data_kept(part, 0, 0), minnow_data_kept(data, done, 0));
  }
  mn_source_close(&source);
  minnow_options_free(options);
}

static void parts_make_the_whole(void **state) {
  (void)state;
  double values[5 * 6];
  for (size_t i = 0; i < COUNT(values); i++)
    values[i] = (double)i + 0.1;
  write_npy("x", "=f8", "5, 1, 2, 3", values, sizeof values);
  write_npy("y", "|u1", "5,", BYTES("\4\3\2\1\0"));
  assert_parts_make_the_whole("x", "y", "true");
  write_idx("x", 0x0E, 2, (uint32_t[]){5, 6}, values, COUNT(values), sizeof *values);
  gzip_in_place("x");
  assert_parts_make_the_whole("x", "y", NULL);
  for (char path[] = "set/0/a.png"; path[4] < '5'; path[4]++)
    write_grey(path, 1, 1, path + 4);
  assert_parts_make_the_whole("set", NULL, NULL);
}

static void a_reader_counts_rows_over_the_whole_file(void **state) {
  (void)state;
  enum { ROWS = 600000 }; /* more than a part holds */
  static float values[ROWS];
  values[ROWS - 1] = NAN;
  write_npy("x", "=f4", "600000,", values, sizeof values);
  minnow_reader *reader;
  minnow_data *part;
  assert_ok(minnow_reader_open("x", NULL, NULL, &reader));
  assert_int_equal(minnow_reader_rows(reader), ROWS);
  assert_ok(minnow_reader_next(reader, &part));
  minnow_data_free(part);
  assert_fails(minnow_reader_next(reader, &part), MINNOW_BAD_DATA, "x, row 600000,");
  assert_fails(minnow_reader_next(reader, &part), MINNOW_BAD_DATA, "after a failure");
  minnow_reader_free(reader);

  write_ordered("x", "=f4", true, "599999, 1", values, sizeof values - sizeof *values);
  assert_ok(minnow_reader_open("x", NULL, NULL, &reader));
  assert_ok(minnow_reader_next(reader, &part));
  assert_int_equal(minnow_data_rows(part), ROWS - 1);
  minnow_data_free(part);
  assert_ok(minnow_reader_next(reader, &part));
  assert_null(part);
  minnow_reader_free(reader);
}

static void a_table_comes_in_parts_for_a_model(void **state) {
  (void)state;
  minnow_model *model;
  write_text("a", "x,y\n1,cat\n2,dog\n");
  assert_ok(read_for("a", MINNOW_FOR_TRAINING, NULL));
  assert_ok(minnow_model_create(NULL, data, &model));
  enum { ROWS = 600000 };
  FILE *file = fopen("b", "w");
  for (int row = -1; row < ROWS; row++)
    fputs(row < 0 ? "x\n" : "1\n", file);
  fclose(file);
  minnow_reader *reader;
  minnow_data *part;
  size_t done = 0, first = 0;
  assert_ok(minnow_reader_open("b", model, NULL, &reader));
  for (; !minnow_reader_next(reader, &part) && part; minnow_data_free(part)) {
    first = first ? first : part->rows;
    assert_true(part->first_row == done && part->expected_rows == first);
    done += part->rows;
  }
  assert_true(done == ROWS && first < ROWS && !minnow_reader_rows(reader));
  minnow_reader_free(reader);
  minnow_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(other_formats_are_named),
      scratch_test(other_tools_text_is_named),
      scratch_test(a_long_file_is_named_by_its_head),
      scratch_test(times_and_ratios_are_tables),
      scratch_test(every_byte_of_a_gzip_is_accounted_for),
      scratch_test(a_header_is_no_signature),
      scratch_test(an_option_serves_either_set_or_is_refused),
      scratch_test(a_folder_of_idx_files_has_no_validation_set),
      scratch_test(a_dash_is_the_standard_input),
      scratch_test(parts_make_the_whole),
      scratch_test(a_table_comes_in_parts_for_a_model),
      scratch_test(a_reader_counts_rows_over_the_whole_file),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
