/* What a prediction of the C export takes on a small chip: its flash, its RAM and its arithmetic.
 * Constants and work are counted exactly. Code and stack frames are estimates for a Cortex-M at
 * -Os, which test_int8 holds to the linker and to the stack that is really used. */
#include "export/c_text.h"
#include "export/int8.h"

#include <ctype.h>

enum { FLOAT_FRAMES = 300, INT8_FRAMES = 280 }; /* in bytes, of the deepest chain of calls */

/* Goes by the words and numbers of its source. Those of a float routine take more Thumb code, as
 * each operation is a call. */
size_t mn_code_bytes(const char *start, const char *end) {
  size_t words = 0;
  const char *at = strstr(start, "\nstatic ");
  for (; at && at < end; at++) {
    if (starts_with(at, "/*"))
      at = strstr(at, "*/");
    words += isalnum((unsigned char)*at) && !isalnum((unsigned char)at[-1]) && at[-1] != '_';
  }
  const char *integer = strstr(start, "_int8(");
  return integer && integer < end ? words * 4 / 3 : words * 2;
}

static size_t multiply_adds(const Net *net) {
  size_t count = 0;
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++)
    count += is_matmul(layer) ? shape_size(layer->out) * mn_layer_fan_in(layer) : 0;
  return count;
}

Status mn_export_measure(const Export *export, minnow_export_report *report) {
  CText text = {0};
  if (export->int8)
    mn_put_int8_source(&text, export, &(CName){0});
  else
    mn_put_nets(&text, export);
  mn_name_set_release(&text.routines);
  report->flash_bytes = text.flash;
  report->ram_bytes = export->int8 ? export->int8->work * sizeof(int32_t) + INT8_FRAMES
                                   : mn_work_size(export) * sizeof(float) + FLOAT_FRAMES;
  for (size_t i = 0; i < export->net_count; i++)
    report->multiply_adds += multiply_adds(&export->nets[i].net);
  return text.status;
}
