/* What a new model is to do: its loss, its classes if it has any, and a net that suits them. */
#ifndef MN_TASK_H
#define MN_TASK_H

#include "data/data.h"

/* What a model is made from. */
typedef struct {
  const minnow_data *data;
  const char *file;           /* of the starting weights, or NULL */
  const minnow_model *parent; /* that file, if it is a minnow model */
} Origin;

/* Both complete `spec`, and shape the model by it. The first goes by the data, and picks a net if
 * `layers` is NULL; the second goes by the parent. */
Status mn_task_choose(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec);
Status mn_task_inherit(minnow_model *model, const Origin *origin, const char *layers, NetSpec spec);

#endif
