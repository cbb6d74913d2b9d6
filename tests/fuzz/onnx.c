/* Fuzzes minnow_model_import. The parts: options, and an ONNX file or bare weights. */
#include "fuzz.h"

void fuzz(Bytes input) {
  minnow_options *options = options_from(next_part(&input));
  const bool bare = input.size && *input.at == '{';
  const char *path = as_file_with_header(FIRST_FILE, input, (Bytes){"", 0}, 8);
  minnow_model *model;
  REQUIRE(!minnow_options_set(options, "layers", bare ? "dense(2) batchnorm dense" : NULL));
  REQUIRE(accepted(minnow_model_import(path, options, &model)) == !!model);
  if (model)
    check_model(model);
  minnow_model_free(model);
  minnow_options_free(options);
}
