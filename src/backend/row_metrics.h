/* What scoring leaves for one row, on the host or on a device. */
#ifndef MN_ROW_METRICS_H
#define MN_ROW_METRICS_H

typedef struct {
  float loss;    /* meaningless if the label is -1 */
  float squares; /* of its misses; 0 if the dataset has labels */
  /* With labels, the answer is the first of the largest outputs, or of a lone one under binary
   * cross-entropy whether it is above 0. With none, the label is 0 and the answer is 1 if the row
   * is wrong. */
  int answer, label;
} RowMetrics;

#endif
