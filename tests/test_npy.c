/* Reading .npy files, whose bytes are laid out here by NumPy's description of the format. */
#include "support/reading.h"

#include <math.h>

static const uint8_t zeros[1024];

static Status read_inputs(void) {
  return read_for("x", MINNOW_FOR_PREDICTION, NULL);
}

static Status read_channels_last(void) {
  return read_for("x", MINNOW_FOR_PREDICTION, "channels-last", "true", NULL);
}

static Status read_pair(void) {
  return read_for("x", MINNOW_FOR_TRAINING, "labels", "y", NULL);
}

static void every_type_is_read_in_both_byte_orders(void **state) {
  (void)state;
  static const struct {
    const char *code, *big_endian;
    float value;
  } cases[] = {{"b1", "\x01", 1},
               {"b1", "\xFF", 1},
               {"i1", "\xFD", -3},
               {"u2", "\xFF\x01", 65281},
               {"i2", "\xFF\x01", -255},
               {"u4", "\x80\0\x01\0", 2147483904.0f},
               {"i4", "\xFF\xFF\xFF\x00", -256},
               {"u8", "\x80\0\0\0\0\0\0\0", 0x1p63f},
               {"i8", "\x80\0\0\0\0\0\0\0", -0x1p63f},
               {"f2", "\xC1\x00", -2.5f},
               {"f2", "\x7B\xFF", 65504},
               {"f2", "\x00\x01", 0x1p-24f},
               {"f4", "\xC0\x20\0\0", -2.5f},
               {"f8", "\x3F\xB9\x99\x99\x99\x99\x99\x9A", 0.1f}};
  for (size_t i = 0; i < 2 * COUNT(cases); i++) {
    const char *code = cases[i / 2].code;
    char type[] = {i % 2 ? '<' : '>', code[0], code[1], 0}, bytes[8];
    size_t size = (size_t)(code[1] - '0');
    for (size_t byte = 0; byte < size && byte < sizeof bytes; byte++)
      bytes[byte] = cases[i / 2].big_endian[i % 2 ? size - 1 - byte : byte];
    write_npy("x", type, "1,", bytes, size);
    assert_ok(read_inputs());
    assert_int_equal(data->element, MINNOW_FLOAT32);
    assert_holds(data->inputs, float, cases[i / 2].value);
  }
}

static void headers_may_be_spelled_in_many_ways(void **state) {
  (void)state;
  static const char *const headers[] = {
      "{'descr':'|u1','fortran_order':False,'shape':(2,1)}",
      "{\"shape\": (2L, 1L,), \"fortran_order\": False, \"descr\": \"<u1\"}\n",
      " { 'fortran_order' : True ,\n 'descr' : 'u1' , 'shape' : ( 2 , ) , } \n"};
  for (int version = 1; version <= 3; version++) {
    write_with_header("x", version, headers[version - 1], BYTES("\1\xFF"));
    for (int gzipped = 0; gzipped < 2; gzipped++, gzip_in_place("x")) {
      assert_ok(read_inputs());
      assert_true(data->rows == 2 && data->features == 1 && data->element == MINNOW_UINT8);
      assert_holds(data->inputs, uint8_t, 1, 255);
      assert_holds(data->shape, size_t, 0, 0, 0);
    }
  }
}

/* Each element holds its own index in N,C,H,W order, and there are more than are read at once. */
static void every_layout_becomes_rows_of_planes(void **state) {
  (void)state;
  enum { N = 11, C = 3, H = 5, W = 7, ALL = N * C * H * W };
  for (int layout = 0; layout < 8; layout++) {
    bool fortran = layout & 1, last = layout & 2, pixels = layout & 4;
    float floats[ALL];
    uint8_t bytes[ALL];
    for (int i = 0; i < ALL; i++) {
      int n = i / (C * H * W), c = i / (H * W) % C, h = i / W % H, w = i % W;
      int places[] = {i, ((w * H + h) * C + c) * N + n, ((n * H + h) * W + w) * C + c,
                      ((c * W + w) * H + h) * N + n};
      floats[places[layout & 3]] = (float)i;
      bytes[places[layout & 3]] = (uint8_t)i;
    }
    write_ordered("x", pixels ? "|u1" : "=f4", fortran, last ? "11, 5, 7, 3" : "11, 3, 5, 7",
                  pixels ? (void *)bytes : floats, pixels ? sizeof bytes : sizeof floats);
    assert_ok(last ? read_channels_last() : read_inputs());
    assert_holds(data->shape, size_t, C, H, W);
    for (size_t i = 0; i < ALL; i++)
      assert_int_equal(element_at(data->inputs, data->element, i), pixels ? i % 256 : i);
    assert_fails(last ? read_inputs() : read_channels_last(), MINNOW_BAD_DATA,
                 last ? "give --channels-last" : "leave out --channels-last");
    assert_ok(read_for("x", MINNOW_FOR_TRAINING, "labels", "x", "channels-last",
                       last ? "true" : "false", NULL));
    for (size_t i = 0; i < ALL; i++) /* an autoencoder's targets are in its inputs' order */
      assert_int_equal(data->targets[i], pixels ? i % 256 : i);
  }
}

static void the_rank_decides_the_shape(void **state) {
  (void)state;
  write_npy("x", "|u1", "2, 5, 3", zeros, 30);
  assert_ok(read_inputs());
  assert_holds(data->shape, size_t, 1, 5, 3);
  assert_ok(read_channels_last());
  assert_holds(data->shape, size_t, 3, 1, 5);
  write_npy("x", "|u1", "2, 15", zeros, 30);
  assert_fails(read_channels_last(), MINNOW_BAD_USAGE, "x is 2-D");
  write_npy("x", "|u1", "2, 3, 2, 4", zeros, 48);
  assert_ok(read_inputs());
  assert_holds(data->shape, size_t, 3, 2, 4);
  assert_ok(read_channels_last());
  assert_holds(data->shape, size_t, 4, 3, 2);
  write_npy("x", "|u1", "2, 2, 2, 2, 2", zeros, 32);
  assert_ok(read_inputs());
  assert_true(data->features == 16 && !data->shape[0]);
}

static void bad_values_are_placed(void **state) {
  (void)state;
  write_npy("x", "=f4", "2, 3", VALUES(float, 0, 0, 0, NAN, 0, 0));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "x, row 2, column 1");
  write_ordered("x", "=f4", true, "2, 3", VALUES(float, 0, 0, 0, 0, -INFINITY, 0));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "x, row 1, column 3");
  write_npy("x", ">f2", "1,", BYTES("\x7E\x00"));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "not finite");
  write_npy("x", "=f8", "1,", VALUES(double, 1e39));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "too large for float32");
  write_npy("x", "=i8", "2, 2", VALUES(int64_t, 1, 1700000001, 1700000001, 1700000500));
  assert_ok(read_inputs());
  assert_holds(data->residuals, float, 0, 1, 1, -12);
  assert_ok(read_for("x", MINNOW_FOR_TRAINING, "labels", "x", NULL));
  assert_true(exact_target(data, 1) == 1700000001 && exact_target(data, 3) == 1700000500);
  write_ordered("x", "=f8", true, "2, 2", VALUES(double, 1, 2, 1 + 0x1p-40, 0.5));
  assert_ok(read_inputs());
  assert_holds(data->residuals, float, 0, 0x1p-40f, 0, 0);
  write_npy("x", "=f8", "2,", VALUES(double, 0.25, 1e9));
  assert_ok(read_inputs());
  assert_null(data->residuals);
  write_npy("y", "=f8", "2, 2", VALUES(double, 0, NAN, 0, 0));
  assert_fails(read_pair(), MINNOW_BAD_DATA, "y, row 1, column 2");
}

static void other_arrays_are_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {{"|O", "1,", "Python objects"},
                                         {"|V8", "1,", "records"},
                                         {"<c8", "1,", "complex numbers"},
                                         {"<U2", "1,", "text"},
                                         {"<M8[s]", "1,", "dates"},
                                         {"<f16", "1,", "unusual size"},
                                         {"", "1,", "unknown type"},
                                         {"<f8", "", "a single number"},
                                         {"<f8", "0, 3", "no rows"},
                                         {"<f8", "3, 0, 2", "no values"},
                                         {"<f4", "1,", "trailing bytes"},
                                         {"<f8", "2,", "cut off"},
                                         {"<f8", "2147483647, 16777216", "can hold"},
                                         {"<f8", "2147483648,", "limit is 2147483647"},
                                         {"<f8", "1, 4096, 4097", "limit of 16777216"},
                                         {"<f8", "1, 2, 9223372036854775808", "limit"},
                                         {"<f8", "99999999999999999999999,", "limit"},
                                         {"<f8", "-1,", "the length of an axis"},
                                         {"<f8", "1 1", "',' or ')'"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_npy("x", cases[i][0], cases[i][1], zeros, 8);
    assert_fails(read_inputs(), MINNOW_BAD_DATA, cases[i][2]);
  }
  char axes[2 * 256 + 1] = "";
  for (size_t i = 0; i < sizeof axes - 1; i++)
    axes[i] = "1,"[i % 2];
  write_npy("x", "<f8", axes, zeros, 8);
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "more axes");
}

static void broken_headers_say_how(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"", "byte 1 of its .npy header should be '{'"},
      {"{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,)}", "records"},
      {"{'descr': '|u1", "a type"},
      {"{'descr' '|u1'", "':'"},
      {"{'fortran_order': 0", "True or False"},
      {"{'shape': 1", "a shape"},
      {"{'shape': (1,), 'shape': (1,)", "each once"},
      {"{'descr': '|u1', 'shape': (1,)}", "another key"},
      {"{'descr': '|u1', 'fortran_order': False, 'shape': (1,), 'more': 1}", "'}'"},
      {"{'descr': '|u1', 'fortran_order': False, 'shape': (1,)} x", "padding"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_with_header("x", 1, cases[i][0], zeros, 1);
    assert_fails(read_inputs(), MINNOW_BAD_DATA, cases[i][1]);
  }
  write_with_header("x", 4, "{}", zeros, 1);
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "format 4.0");
  write_file("x", BYTES("\x93NUMBERS"));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "damaged");
  write_file("x", BYTES("PK\3\4"));
  assert_fails(read_inputs(), MINNOW_BAD_DATA, "zip");

  static char header[10002];
  for (int width = 10000; width <= 10001; width++) {
    sprintf(header, "%-*s", width, "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}");
    write_with_header("x", 2, header, zeros, 1);
    assert_int_equal(read_inputs(), width > 10000 ? MINNOW_BAD_DATA : MINNOW_OK);
  }
  assert_non_null(strstr(minnow_error(), "the limit is 10000"));
}

static void a_list_of_integers_is_classes_and_the_rest_targets(void **state) {
  (void)state;
  write_npy("x", "|u1", "2, 3", zeros, 6);
  write_npy("y", "=i8", "2,", VALUES(int64_t, INT32_MAX, -1));
  assert_ok(read_pair());
  assert_holds(data->labels, int32_t, 1, 0);
  assert_string_equal(data->classes.names[1], "2147483647");
  assert_true(!data->targets && !data->target_count);
  write_npy("y", "|b1", "2,", BYTES("\1\0"));
  assert_ok(read_pair());
  assert_string_equal(data->classes.names[1], "1");
  write_idx("y", 0x0D, 1, (uint32_t[]){2}, (float[]){5, 4}, 2, 4);
  assert_ok(read_pair());
  assert_holds(data->labels, int32_t, 1, 0);

  write_npy("y", "=f8", "2,", VALUES(double, 1, 0));
  assert_ok(read_pair());
  assert_true(!data->labels && data->target_count == 1);
  write_npy("y", "|u1", "2, 1", BYTES("\xFF\1"));
  assert_ok(read_pair());
  assert_holds(data->targets, float, 255, 1);
  write_ordered("y", "|i1", true, "2, 1, 2", BYTES("\1\3\2\4"));
  assert_ok(read_pair());
  assert_int_equal(data->target_count, 2);
  assert_holds(data->targets, float, 1, 2, 3, 4);
  assert_ok(read_for("x", MINNOW_FOR_TRAINING, "labels", "x", NULL));
  assert_int_equal(data->target_count, 3);
}

static void text_labels_are_classes(void **state) {
  (void)state;
  write_npy("x", "|u1", "3,", zeros, 3);
  write_npy("y", "<U2", "3,", VALUES(uint32_t, 0xE9, 0x1F41F, 'b', 0, 0xE9, 0x1F41F));
  assert_ok(read_pair());
  assert_holds(data->labels, int32_t, 1, 0, 1);
  assert_string_equal(data->classes.names[1], "\xC3\xA9\xF0\x9F\x90\x9F");
  write_npy("y", ">U1", "3, 1", BYTES("\0\0\0c\0\0\0a\0\0\0b"));
  assert_ok(read_pair());
  assert_holds(data->labels, int32_t, 2, 0, 1);
  write_npy("y", "|S2", "3,", BYTES("109\00010"));
  assert_ok(read_pair());
  assert_holds(data->labels, int32_t, 1, 0, 1);

  write_npy("y", "|S1", "3,", BYTES("a\xE9z"));
  assert_fails(read_pair(), MINNOW_BAD_DATA, "y, row 2 (counted from 1): the name");
  write_npy("y", "<U1", "3,", VALUES(uint32_t, 'a', 'b', 0x110000));
  assert_fails(read_pair(), MINNOW_BAD_DATA, "not UTF-8");
  write_npy("y", "|S1", "3,", BYTES("a\0z"));
  assert_fails(read_pair(), MINNOW_BAD_DATA, "is empty");
  write_npy("y", "|S1", "3, 2", BYTES("abcdef"));
  assert_fails(read_pair(), MINNOW_BAD_DATA, "not a file of labels");
}

static void assert_become_targets(const char *words) {
  assert_ok(read_pair());
  assert_true(!data->labels && data->target_count == 1 && strstr(notes, words));
}

static void integers_that_cannot_be_classes_become_targets(void **state) {
  (void)state;
  write_npy("x", "|u1", "2,", zeros, 2);
  write_npy("y", "=u4", "2,", VALUES(uint32_t, 3, 1U << 31));
  assert_become_targets("row 2");
  assert_holds(data->targets, float, 3, 0x1p31f);

  static int32_t counts[100001];
  for (size_t row = 0; row < COUNT(counts); row++)
    counts[row] = (int32_t)row;
  write_npy("x", "=i4", "100001,", counts, sizeof counts);
  write_npy("y", "=i4", "100001,", counts, sizeof counts);
  assert_become_targets("100000 classes");
  assert_true(data->targets[100000] == 100000);
}

static Status read_with_test(void) {
  return read_for("x", MINNOW_FOR_TRAINING, "labels", "y", "test", "tx", "test-labels", "ty", NULL);
}

static void files_must_belong_together(void **state) {
  (void)state;
  write_npy("x", "|u1", "2, 2, 3", zeros, 12);
  write_npy("y", "<f4", "3,", zeros, 12);
  assert_fails(read_pair(), MINNOW_BAD_DATA, "x has 2 rows but y has 3");
  write_npy("y", "<i4", "2,", zeros, 8);
  assert_fails(read_for("y", MINNOW_FOR_TRAINING, "labels", "x", NULL), MINNOW_BAD_DATA, "swapped");
  write_npy("tx", "|u1", "1, 3, 2", zeros, 6);
  write_npy("ty", "<f4", "1, 2", zeros, 8);
  assert_fails(read_with_test(), MINNOW_BAD_DATA, "tx has images of 1x3x2 but x has 1x2x3");
  write_npy("tx", "|u1", "1, 6", zeros, 6);
  assert_fails(read_with_test(), MINNOW_BAD_DATA, "ty has 2 targets in a row but y has 1");
  write_npy("ty", "<f4", "1,", zeros, 4);
  assert_ok(read_with_test());
}

static Status read_weighted(minnow_purpose purpose) {
  return read_for("x", (int)purpose, "labels", "y", "sample-weight", "w", NULL);
}

static void weights_are_read_for_training(void **state) {
  (void)state;
  write_npy("x", "|u1", "2,", zeros, 2);
  write_npy("y", "|u1", "2,", zeros, 2);
  assert_ok(read_weighted(MINNOW_FOR_EVALUATION));
  assert_true(!data->weights && !minnow_data_file(data, 2));
  write_npy("w", "=f8", "2,", VALUES(double, 0, 0.5));
  assert_ok(read_weighted(MINNOW_FOR_TRAINING));
  assert_holds(data->weights, float, 0, 1);
  assert_string_equal(minnow_data_file(data, 2), "w");
  write_npy("w", "|i1", "2,", BYTES("\1\xFF"));
  assert_fails(read_weighted(MINNOW_FOR_TRAINING), MINNOW_BAD_DATA, "w: the weight of row 2");
  write_npy("w", "|u1", "2,", zeros, 2);
  assert_fails(read_weighted(MINNOW_FOR_TRAINING), MINNOW_BAD_DATA, "all zero");
  write_npy("w", "|u1", "3,", BYTES("\1\1\1"));
  assert_fails(read_weighted(MINNOW_FOR_TRAINING), MINNOW_BAD_DATA, "each of the 2 rows");
  write_npy("w", "|u1", "2, 2", BYTES("\1\1\1\1"));
  assert_fails(read_weighted(MINNOW_FOR_TRAINING), MINNOW_BAD_DATA, "each of the 2 rows");
}

static void cuts_and_mutations_never_crash(void **state) {
  (void)state;
  write_ordered("x", "<f2", true, "2, 1, 2, 3", zeros, 24);
  write_npy("y", "<i8", "2,", zeros, 16);
  write_npy("w", "=f4", "2,", VALUES(float, 1, 2));
  for (const char *name = "xyw"; *name; name++) {
    char path[] = {*name, 0};
    size_t size;
    uint8_t *bytes = read_file(path, &size), damaged[256];
    for (size_t kept = 1; kept < size; kept++) {
      write_file(path, bytes, kept);
      assert_fails(read_weighted(MINNOW_FOR_TRAINING), MINNOW_BAD_DATA, "cut off");
    }
    for (unsigned seed = 0; seed < 1000; seed++) {
      mutate(bytes, size, seed, damaged);
      write_file(path, damaged, size);
      Status status = read_weighted(MINNOW_FOR_TRAINING);
      if (status && status != MINNOW_BAD_DATA)
        fail_msg("%s with seed %u gave status %d", path, seed, status);
    }
    write_file(path, bytes, size);
    free(bytes);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(every_type_is_read_in_both_byte_orders),
      scratch_test(headers_may_be_spelled_in_many_ways),
      scratch_test(every_layout_becomes_rows_of_planes),
      scratch_test(the_rank_decides_the_shape),
      scratch_test(bad_values_are_placed),
      scratch_test(other_arrays_are_refused),
      scratch_test(broken_headers_say_how),
      scratch_test(a_list_of_integers_is_classes_and_the_rest_targets),
      scratch_test(text_labels_are_classes),
      scratch_test(integers_that_cannot_be_classes_become_targets),
      scratch_test(files_must_belong_together),
      scratch_test(weights_are_read_for_training),
      scratch_test(cuts_and_mutations_never_crash),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
