/* How an exported file says that minnow wrote it, so that a later export may replace it. */
#ifndef MN_PRODUCER_H
#define MN_PRODUCER_H

#define PRODUCER "minnow"
/* The start of both files of a C export. */
#define C_MARK "/* Written by " PRODUCER " export"

#endif
