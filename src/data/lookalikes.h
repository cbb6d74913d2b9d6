/* Tells other tools' text formats, which would pass for tables, by the head of a stream. */
#ifndef MN_LOOKALIKES_H
#define MN_LOOKALIKES_H

#include "data/stream.h"

bool mn_is_arff(const Stream *file);
bool mn_is_fann(const Stream *file);
bool mn_is_libsvm(const Stream *file);

#endif
