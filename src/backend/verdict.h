/* What scoring leaves for one row, on the host or on a device. */
#ifndef MN_VERDICT_H
#define MN_VERDICT_H

typedef struct {
  float loss; /* meaningless if the label is -1 */
  int answer, label;
} Verdict;

#endif
