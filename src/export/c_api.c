/* The end of a C export's source: the definitions of what its header declares. */
#include "export/c_text.h"

/* The body of a function that runs the one net, or averages those of an ensemble. */
static void put_body(CText *text, const Export *export, const CName *name) {
  if (!export->model->members) {
    mn_put(text, "  net0(in, out, work);\n}\n");
    return;
  }
  mn_put(text, "  static Net *const nets[] = {");
  for (size_t i = 0; i < export->net_count; i++)
    mn_put(text, "%snet%zu,", i % ENTRIES_PER_LINE ? " " : "\n    ", i);
  mn_put(text, "\n  };\n  average(nets, %zu, %s_OUTPUTS, in, out, work);\n}\n", export->net_count,
         name->upper);
}

static void put_offsets(CText *text, const Export *export) {
  mn_put(
      text,
      "\n/* The targets' means, which are added last, as a float would lose the other digits. */\n"
      "static const double offsets[%zu] = {",
      export->offset_groups);
  for (size_t i = 0; i < export->offset_groups && !text->status; i++)
    mn_put_entry(text, i, export->offsets[i], true);
  mn_put(text, "\n};\n");
}

/* A call around `run`, with the types of its row and its outputs. The floats that `run` gives wait
 * at the start of the work if the outputs are doubles. */
static void put_entry(CText *text, const Export *export, const CName *name, const char *suffix,
                      bool wide_in, bool wide_out) {
  mn_put(text,
         "\nvoid %s_predict_%s(const %s *in, %s *out, float *work) {\n"
         "  Row row = {%s};\n",
         name->lower, suffix, wide_in ? "double" : "float", wide_out ? "double" : "float",
         wide_in ? "NULL, in" : "in, NULL");
  if (wide_out)
    mn_put(text, "  run(row, work, work + %s_OUTPUTS);\n", name->upper);
  else
    mn_put(text, "  run(row, out, work);\n");
  if (export->offsets)
    mn_put(text,
           "  for (size_t i = 0; i < %s_OUTPUTS; i++)\n"
           "    out[i] = %s + offsets[i / %zu]%s;\n",
           name->upper, wide_out ? "(double)work[i]" : "(float)((double)out[i]",
           export->model->net.outputs / export->offset_groups, wide_out ? "" : ")");
  mn_put(text, "}\n");
}

/* The calls that work in the caller's memory. */
static void put_entries(CText *text, const Export *export, const CName *name) {
  if (export->offsets)
    put_offsets(text, export);
  if (takes_doubles(export))
    mn_put(text, "\nstatic void run(Row in, float *out, float *work) {\n");
  else
    mn_put(text, "\nvoid %s_predict_with(const float *in, float *out, float *work) {\n",
           name->lower);
  put_body(text, export, name);
  if (takes_doubles(export))
    put_entry(text, export, name, "with", false, false);
  if (export->coarse_input)
    put_entry(text, export, name, "doubles", true, false);
  if (export->coarse_output)
    put_entry(text, export, name, "precise", true, true);
}

/* The call that finds its own memory to work in. */
static void put_predict(CText *text, const Export *export, const CName *name) {
  const char *lower = name->lower, *upper = name->upper;
  mn_put(text, "\nvoid %s_predict(const float *in, float *out) {\n", lower);
  if (works_on_stack(export))
    mn_put(text, "  float work[%s_WORK];\n  %s_predict_with(in, out, work);\n}\n", upper, lower);
  else
    mn_put(text,
           "#ifdef %s_NO_HEAP\n"
           "  static float work[%s_WORK];\n"
           "  %s_predict_with(in, out, work);\n"
           "#else\n"
           "  float *work = (float *)malloc(%s_WORK * sizeof(float));\n"
           "  if (work)\n"
           "    %s_predict_with(in, out, work);\n"
           "  for (size_t i = 0; !work && i < %s_OUTPUTS; i++)\n"
           "    out[i] = NAN;\n"
           "  free(work);\n"
           "#endif\n}\n",
           upper, upper, lower, upper, lower, upper);
}

void mn_put_api(CText *text, const Export *export, const CName *name) {
  put_entries(text, export, name);
  put_predict(text, export, name);
}
