/* Which output of bare weights stands for which folder of images. */
#ifndef MN_CLASS_ORDER_H
#define MN_CLASS_ORDER_H

#include "train/task.h"

/* minnow sorts the folders 0 to 11 as numbers, and torchvision as text: 0, 1, 10, 11, 2. Puts a new
 * model's classes in the order under which the origin's weights get more rows right, with a note.
 * Its weights stay zero. */
Status mn_settle_class_order(minnow_model *model, const Origin *origin);

#endif
