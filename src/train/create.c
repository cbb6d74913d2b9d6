/* minnow_model_create: fits the preprocessing, gives the net its starting weights, and warns of
 * leaks. */
#include "prepare/hash.h"
#include "train/train.h"

minnow_status minnow_model_create(const minnow_options *options, const minnow_data *data,
                                  minnow_model **model) {
  NEED_OUT(model);
  NEED(data);
  const char *file = mn_option_init_file(options);
  minnow_model *parent;
  TRY(mn_origin_load(file, &parent));
  const Origin origin = {.data = data, .file = file, .parent = parent};
  Status status = mn_model_fit(options, &origin, model);
  if (!status)
    status = mn_settle_class_order(*model, &origin);
  if (!status)
    status = mn_model_start_weights(*model);
  if (!status && !file)
    status = mn_note_leaks(*model, data);
  if (!status && file)
    (*model)->init_hash =
        mn_hash_bytes(0, (*model)->parameters, (*model)->net.parameter_count * sizeof(float)) | 1;
  minnow_model_free(parent);
  if (status) {
    minnow_model_free(*model);
    *model = NULL;
  }
  return status;
}
