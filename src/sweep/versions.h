/* Lets folds that encode some rows differently train on one dataset. */
#ifndef MN_VERSIONS_H
#define MN_VERSIONS_H

#include "sweep/stock.h"

/* Appends the rows that a fold's engine encodes otherwise than the supply's owner, and points its
 * list of rows at them. */
Status mn_supply_add_versions(Supply *supply, Engine *fold, const minnow_data *data);
/* Gives all appended rows their labels, targets and weights. */
Status mn_supply_complete(Supply *supply, const minnow_data *data);

#endif
