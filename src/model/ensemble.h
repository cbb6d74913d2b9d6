/* An ensemble: a model that averages the outputs of its members, which are models of one net each.
 *
 * It has no parameters or scaling of its own. Its net is one layer, "ensemble(8)", that lists all
 * the members' tensors, and its schema has every category that any of them knows. */
#ifndef MN_ENSEMBLE_H
#define MN_ENSEMBLE_H

#include "model/model.h"

#define MAX_ENSEMBLE ((size_t)MINNOW_MAX_ENSEMBLE)

/* "members.3." */
Phrase mn_member_prefix(size_t index);

/* What keeps a net out of an ensemble with another, such as "classes", or NULL. */
const char *mn_ensemble_misfit(const minnow_model *member, const minnow_model *first);

/* Gives a zeroed model that many zeroed members. */
Status mn_ensemble_allocate(minnow_model *ensemble, size_t count);
/* Once they are filled: makes the rest of it from them. MINNOW_BAD_USAGE if they do not agree. */
Status mn_ensemble_unite(minnow_model *ensemble);

#endif
