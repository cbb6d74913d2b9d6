/* Applies the rules for a file's columns to a table that a program has filled. */
#ifndef MN_INTERPRET_H
#define MN_INTERPRET_H

#include "data/request.h"

/* `request` says what the rows are for, and its path is what messages call them. */
Status mn_interpret(const minnow_data *frame, const Request *request, minnow_data **data);

#endif
