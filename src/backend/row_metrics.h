/* The metrics of one scored row, on the host or on a device. */
#ifndef MN_ROW_METRICS_H
#define MN_ROW_METRICS_H

typedef struct {
  float loss;    /* meaningless if the label is -1 */
  float squares; /* of its errors; 0 if the dataset has labels */
  /* With labels, the answer is the argmax of the outputs (the first of equals), or for a lone
   * output under binary cross-entropy whether it is above 0. With none, the label is 0 and the
   * answer is 1 if the row is wrong. */
  int answer, label;
} RowMetrics;

#endif
