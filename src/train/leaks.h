/* Inputs that give the target away, such as a copy of it or a figure that was worked out from it.
 */
#ifndef MN_LEAKS_H
#define MN_LEAKS_H

#include "data/data.h"

/* Names in a note each input of a table, or of a narrow array, that all but determines the target.
 */
Status mn_note_leaks(const minnow_model *model, const minnow_data *data);

#endif
