/* Picks the format that a file's name asks for, and refuses a model that the format cannot hold. */
#include "export/int8.h"

#include <stdlib.h>
#include <strings.h>

static Status check_weights(const Export *export, const char *path) {
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++)
    if (mn_first_not_finite(net->parameters, net->net.parameter_count) < net->net.parameter_count)
      return FAIL(MINNOW_DIVERGED, "%s was not written: a weight is not finite", path);
  return MINNOW_OK;
}

static Status check_allow_list(const ExportFormat *format, const Net *net, const char *path) {
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++)
    if (!format->has_layer(layer))
      return FAIL(MINNOW_BAD_USAGE, "%s was not written: the %s export has no %.*s (layer %s)",
                  path, format->name, (int)strcspn(layer->text, "("), layer->text, layer->number);
  if (!format->has_link(loss_link(net->loss)))
    return FAIL(MINNOW_BAD_USAGE,
                "%s was not written: the %s export has no link function for the loss %s", path,
                format->name, mn_loss_name(net->loss));
  return MINNOW_OK;
}

static Status export_model(const minnow_model *model, const minnow_data *calibration,
                           const char *path, minnow_export_report *report) {
  const char *extension = path ? strrchr(path, '.') : NULL;
  bool onnx = extension && !strcasecmp(extension, ".onnx");
  if (!onnx && !(extension && !strcmp(extension, ".c")))
    return FAIL(MINNOW_BAD_USAGE,
                "\"%s\" does not say what to export; name a .onnx file, or a .c file for C and C++",
                path ? path : "");
  const ExportFormat *format = onnx ? &mn_onnx_format : &mn_c_format;
  Export export;
  Status status = mn_export_describe(&export, model);
  if (!status)
    status = mn_export_fold(&export);
  for (size_t i = 0; !status && i < export.net_count; i++)
    status = check_allow_list(format, &export.nets[i].net, path);
  if (!status)
    status = check_weights(&export, path);
  if (!status && calibration)
    status = mn_int8_make(&export, calibration, report);
  if (!status)
    status = mn_export_measure(&export, report);
  if (!status)
    status = format->write(&export, path);
  if (!status && model->channels_last && model->net.input.channels > 1)
    mn_note(outer_options(model),
            "the model reads arrays with their channels last, but %s takes them first, as %s", path,
            mn_shape_text(model->net.input).text);
  mn_int8_free(export.int8);
  mn_export_release(&export);
  return status;
}

minnow_status minnow_model_export(const minnow_model *model, const char *path) {
  NEED(model);
  return export_model(model, NULL, path, &(minnow_export_report){0});
}

minnow_status minnow_export(const minnow_model *model, const minnow_data *calibration,
                            const char *path, minnow_export_report **report) {
  NEED_OUT(report);
  NEED(model);
  TRY(ALLOCATE(*report, 1));
  (*report)->agreement = NAN;
  Status status = export_model(model, calibration, path, *report);
  if (status) {
    free(*report);
    *report = NULL;
  }
  return status;
}

void minnow_export_report_free(minnow_export_report *report) {
  free(report);
}
