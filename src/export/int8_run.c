/* Runs a model in int8, through the routines that its C export copies. */
#include "export/int8.h"
#include "export/int8_routines.h"

static void run_net(const Int8Net *net, const int32_t *in, int32_t *out, int8_t *work) {
  static void (*const routines[])(const Int8Step *, int8_t *, int32_t *) = {
#define X(id, name) name##_int8,
      INT8_STEPS(X)
#undef X
  };
  static void (*const links[])(int32_t *, int32_t) = {
      [LINK_SIGMOID] = sigmoid_int8, [LINK_SOFTMAX] = softmax_int8, [LINK_EXP] = exp_int8};
  const int32_t outputs = (int32_t)net->model->net.outputs;
  encode_int8(&net->encoding, in, work + net->start);
  for (const Stage *stage = net->stages; stage < net->stages + net->stage_count; stage++)
    routines[stage->kind](&stage->step, work, out);
  sort_int8(out, outputs, (int32_t)outputs_per_target(net->model));
  unscale_int8(out, outputs, (int32_t)net->output_run, net->outputs);
  /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): the allow-list was asked first */
  if (links[link_of(net->model)])
    links[link_of(net->model)](out, outputs);
}

void mn_int8_predict(const Export *export, const int32_t *in, int32_t *out, int32_t *work) {
  const size_t outputs = export->model->net.outputs;
  const bool averages = export->net_count > 1;
  for (size_t i = 0; i < export->net_count; i++) {
    int32_t *own = averages ? work : out;
    run_net(&export->int8->nets[i], in, own, (int8_t *)(work + (averages ? outputs : 0)));
    if (export->nets[i].net.outputs < outputs)
      two_classes_int8(own);
    if (averages)
      average_int8(out, own, (int32_t)outputs, (int32_t)i + 1);
  }
}
