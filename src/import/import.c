/* minnow_model_import: tells the two kinds of file apart, and refuses options that would be
 * ignored. */
#include "import/draft.h"

#include "base/host.h"
#include "base/reader.h"
#include "import/onnx_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static Status check_options(const minnow_options *options, bool bare) {
  for (OptionId id = 0; id < OPTION_COUNT; id++) {
    const minnow_option *option = minnow_option_at(id);
    const bool describes = id == OPTION_SHAPE || id == OPTION_NO_BIAS;
    if (option->group != MINNOW_GROUP_NET || mn_option_at_default(options, id) ||
        id == OPTION_LOSS || id == OPTION_LAYERS || id == OPTION_AUTOENCODER || (bare && describes))
      continue;
    return FAIL(MINNOW_BAD_USAGE,
                describes ? "--%s describes bare weights, and so needs --layers"
                          : "--%s is fitted to rows, and does not apply to an import",
                option->name);
  }
  return MINNOW_OK;
}

static Status refuse_kind(Slice start) {
  if (!start.size)
    return UNSOUND("the file is empty; " AGAIN);
  if (start.size > 8 && start.at[8] == '{')
    return FAIL(MINNOW_BAD_USAGE, "this is a safetensors file, not ONNX; a model of minnow's needs "
                                  "no import, and bare weights need --layers");
  if (*start.at == '<')
    return UNSOUND("this is a saved web page, not ONNX; download the file itself");
  return UNSOUND("this is not an ONNX file; write one with torch.onnx.export, with Keras's "
                 "model.export(format=\"onnx\"), or with skl2onnx");
}

/* Free *content even after a failure. */
static Status read_stream(FILE *stream, size_t size, char **content) {
  char start[16];
  const Slice first = {start, fread(start, 1, sizeof start, stream)};
  if (!mn_looks_like_onnx(first))
    return refuse_kind(first);
  if (size > MAX_ONNX_BYTES)
    return UNSOUND("the file has %s; the limit for ONNX is %s", mn_bytes_text((double)size).text,
                   mn_bytes_text(MAX_ONNX_BYTES).text);
  TRY(mn_host_fits((double)size, "the file"));
  TRY(ALLOCATE(*content, size));
  if (!fseeko(stream, 0, SEEK_SET) && fread(*content, 1, size, stream) == size)
    return MINNOW_OK;
  return UNSOUND("%s", feof(stream) ? "the file is cut off; " AGAIN : strerror(errno));
}

static Status read_file(const char *path, char **content, size_t *size) {
  FILE *stream;
  uint64_t bytes;
  TRY(mn_regular_file_open(path, "an ONNX file", &stream, &bytes));
  Status status = read_stream(stream, *size = (size_t)bytes, content);
  fclose(stream);
  return status;
}

static Status import_onnx(Draft *draft, const char *path, minnow_model *model) {
  char *content = NULL;
  size_t size = 0;
  Status status = read_file(path, &content, &size);
  *draft->arena = mn_arena_for(size);
  if (!status)
    status = mn_import_onnx(draft, (Slice){content, size}, model);
  free(content);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

minnow_status minnow_model_import(const char *path, const minnow_options *options,
                                  minnow_model **model) {
  static const minnow_options defaults;
  NEED_OUT(model);
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the file to import has no name");
  options = options ? options : &defaults;
  const bool bare = mn_option_given(options, OPTION_LAYERS);
  TRY(check_options(options, bare));
  TRY(ALLOCATE(*model, 1));
  Arena arena = mn_arena_for(MAX_FEATURES); /* for bare weights, whose options need little */
  Draft draft = {.arena = &arena,
                 .options = options,
                 .autoencoder = mn_option_flag(options, OPTION_AUTOENCODER)};
  Status status = (bare ? mn_import_weights : import_onnx)(&draft, path, *model);
  json_decref(draft.encoding);
  json_decref(draft.classes);
  mn_arena_release(&arena);
  if (status) {
    minnow_model_free(*model);
    *model = NULL;
  }
  return status;
}
