/* Arrays and images that other people wrote, from the folder that $MINNOW_SHARED names. */
#include "support/reading.h"

/* The CRC-32 of the values as float32, in C,H,W order, as NumPy's load and Pillow's convert("L") or
 * convert("RGB") gave them; 16-bit grey is divided by 257. What is transparent was first laid over
 * grey by Pillow's alpha_composite, or at 16 bits by that formula on PyPNG's values. */
static const struct {
  const char *path;
  size_t count;
  uint32_t digest;
} files[] = {
    {"npy/10-float16.npy", 10, 0xaf67ddb9},
    {"npy/65x65-float16.npy", 4225, 0xc1cdd899},
    {"npy/bool.npy", 50, 0xc8ce2135},
    {"npy/compressed.npz:floats", 2, 0x2e3fa576},
    {"npy/compressed.npz:ints", 4, 0x8ba71454},
    {"npy/data_float64_forder.npz:arr0", 6, 0x588478c3},
    {"npy/data_float64_forder.npz:arr1", 6, 0x91e79017},
    {"npy/example_f64_big_endian_fortran.npy", 24, 0x6edc4182},
    {"npy/example_f64_big_endian_standard.npy", 24, 0x6edc4182},
    {"npy/example_f64_little_endian_fortran.npy", 24, 0x6edc4182},
    {"npy/example_f64_little_endian_standard.npy", 24, 0x6edc4182},
    {"npy/float32.npy", 50, 0x0fb6b9e9},
    {"npy/int32.npy", 50, 0x0fb6b9e9},
    {"npy/int32_big.npy", 50, 0x0fb6b9e9},
    {"npy/linspace.npy", 11, 0x2f18d170},
    {"npy/python3.npy", 2, 0xd5065190},
    {"npy/test.npz:color", 75, 0xd683ea5d},
    {"npy/test.npz:depth", 25, 0x5aea265f},
    {"npy/test_compressed.npz:color", 75, 0xd683ea5d},
    {"npy/test_compressed.npz:depth", 25, 0x5aea265f},
    {"npy/uint8.npy", 50, 0x0fb6b9e9},
    {"npy/uint8_fortran.npy", 50, 0x0fb6b9e9},
    {"npy/win64python2.npy", 2, 0xd5065190},
    {"png/basi0g01.png", 1024, 0x49759e40},
    {"png/basi0g08.png", 1024, 0x4b594632},
    {"png/basi2c08.png", 3072, 0xdcc5c837},
    {"png/basi3p04.png", 3072, 0x161ceeaf},
    {"png/basi6a16.png", 3072, 0x72d7e006},
    {"png/basn0g01.png", 1024, 0x49759e40},
    {"png/basn0g08.png", 1024, 0x4b594632},
    {"png/basn0g16.png", 1024, 0xc33296fd},
    {"png/basn2c08.png", 3072, 0xdcc5c837},
    {"png/basn2c16.png", 3072, 0xac9a9575},
    {"png/basn3p04.png", 3072, 0x161ceeaf},
    {"png/basn3p08.png", 3072, 0x74fd648b},
    {"png/basn4a08.png", 1024, 0xf709627a},
    {"png/basn6a08.png", 3072, 0x69f6cf69},
    {"png/s09i3p02.png", 243, 0x41da3103},
    {"png/tbbn3p08.png", 3072, 0xa157098d},
    {"png/tbrn2c08.png", 3072, 0xb5348efc},
};

static void values_are_those_of_numpy_and_pillow(void **state) {
  (void)state;
  for (size_t i = 0; i < COUNT(files); i++) {
    assert_ok(read_for(files[i].path, MINNOW_FOR_PREDICTION, NULL));
    assert_int_equal(data->rows * data->features, files[i].count);
    uLong digest = 0;
    for (size_t place = 0; place < files[i].count; place++) {
      float value = element_at(data->inputs, data->element, place);
      digest = crc32(digest, (const Bytef *)&value, sizeof value);
    }
    if (digest != files[i].digest)
      fail_msg("%s has other values", files[i].path);
  }
}

static void the_rest_are_refused_with_the_cause(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"npy/complex64.npy", "complex numbers"},
                                         {"npy/int32_scalar.npy", "a single number"},
                                         {"npy/nans_inf.npy", "not finite"},
                                         {"npy/structured.npy", "records"},
                                         {"npy/test.npz:unicode", "holds text"},
                                         {"npy/test.npz", "\"color\", \"depth\", \"unicode\""}};
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(read_for(cases[i][0], MINNOW_FOR_PREDICTION, NULL), MINNOW_BAD_DATA, cases[i][1]);
}

int main(void) {
  const char *shared = getenv("MINNOW_SHARED");
  if (!shared || chdir(shared) || chdir("data/outside")) {
    puts("skipped: MINNOW_SHARED names no folder with data/outside in it");
    return SKIPPED;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(values_are_those_of_numpy_and_pillow),
      cmocka_unit_test(the_rest_are_refused_with_the_cause),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  minnow_data_free(data);
  return failures;
}
