/* Picks the format that a file's name asks for. */
#include "export/export.h"

#include <strings.h>

static Status check_weights(const Export *export, const char *path) {
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++)
    if (mn_first_not_finite(net->parameters, net->net.parameter_count) < net->net.parameter_count)
      return FAIL(MINNOW_DIVERGED, "%s was not written: a weight is not finite", path);
  return MINNOW_OK;
}

static Status check_layers(const Export *export, const char *path) {
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++)
    for (size_t i = 0; i < net->net.layer_count; i++)
      if (net->net.layers[i].kind > LAYER_SOFTMAX)
        return FAIL(MINNOW_BAD_USAGE, "%s was not written: layer %s cannot be exported", path,
                    net->net.layers[i].number);
  return MINNOW_OK;
}

minnow_status minnow_model_export(const minnow_model *model, const char *path) {
  NEED(model);
  const char *extension = path ? strrchr(path, '.') : NULL;
  bool onnx = extension && !strcasecmp(extension, ".onnx");
  if (!onnx && !(extension && !strcmp(extension, ".c")))
    return FAIL(MINNOW_BAD_USAGE,
                "\"%s\" does not say what to export; name a .onnx file, or a .c file for C and C++",
                path ? path : "");
  Export export;
  Status status = mn_export_describe(&export, model);
  if (!status)
    status = check_layers(&export, path);
  if (!status)
    status = check_weights(&export, path);
  if (!status)
    status = onnx ? mn_export_onnx(&export, path) : mn_export_c(&export, path);
  mn_export_release(&export);
  return status;
}
