/* Lays a dataset out as GpuRows describes it. */
#include "backend/gpu/rows.h"

RowLayout mn_gpu_row_layout(const Dataset *data, size_t outputs) {
  size_t row = data->features * element_size(data->element), pitch = round_up(row, 16);
  RowLayout layout = {.row_bytes = row,
                      .input_bytes = data->rows * pitch,
                      .columns = {{data->labels, data->rows * sizeof(int32_t), 0},
                                  {data->targets, data->rows * outputs * sizeof(float), 0},
                                  {data->weights, data->rows * sizeof(float), 0}},
                      .bytes = data->rows * pitch};
  for (Column *column = layout.columns; column < layout.columns + COUNT(layout.columns); column++)
    if (column->from) {
      column->offset = layout.bytes;
      layout.bytes += column->size;
    }
  layout.rows = (GpuRows){.pitch = pitch,
                          .labels = layout.columns[0].offset,
                          .targets = layout.columns[1].offset,
                          .weights = layout.columns[2].offset,
                          .rows = (unsigned)data->rows,
                          .bytes = data->element == MINNOW_UINT8};
  return layout;
}
