/* The integer half of a C export: its part of the header, each net's constants, and the calls. */
#include "export/c_text.h"
#include "export/int8.h"

#include <stdio.h>

enum { POINTER_BYTES = 4, INTEGERS_PER_LINE = 16 };

static const char *cell_type(const Export *export) {
  return export->int8->takes_bytes ? "uint8_t" : "int32_t";
}

/* ---- The header ---- */

static void put_units(CText *text, const CName *name, const char *side, const Unit *units,
                      size_t count) {
  for (int origins = 0; origins < 2; origins++) {
    mn_put(text, "#define %s_INT8_%s_%s {", name->upper, side, origins ? "ORIGINS" : "STEPS");
    for (size_t i = 0; i < count; i++) {
      mn_put(text, !i ? "" : i % ENTRIES_PER_LINE ? ", " : ", \\\n  ");
      mn_put_real(text, origins ? units[i].origin : units[i].step, true);
    }
    mn_put(text, "}\n");
  }
}

void mn_put_int8_header(CText *text, const Export *export, const CName *name) {
  const Int8Model *int8 = export->int8;
  const char *lower = name->lower, *upper = name->upper;
  mn_put(text,
         "\n/* The same net in int8, with no floating point. An integer stands for the number\n"
         " * origin + step * integer. The lists give those for each number of a flat row, or\n"
         " * for each channel of an image.\n");
  if (int8->takes_bytes)
    mn_put(text, " * The inputs are the bytes themselves.\n");
  else
    mn_put(text,
           " * So in[i] is (number - origin) / step, rounded and held within a billion.\n"
           " * %s_INT8_MISSING, and no other integer, stands for a missing cell.\n",
           upper);
  if (export->has_text || export->has_dates)
    mn_put(text, " * Text is the number of its category, and a date is in minutes.\n");
  mn_put(text, " * Compiled with -D%s_INT8_ONLY, the source has these two calls and no more. */\n",
         upper);
  put_units(text, name, "INPUT", int8->input_units, export->input.channels);
  put_units(text, name, "OUTPUT", int8->output_units, export->output.channels);
  if (!int8->takes_bytes)
    mn_put(text, "#define %s_INT8_MISSING INT32_MIN\n", upper);
  mn_put(text,
         "#define %s_INT8_WORK %zu\n"
         "/* Its work takes %s of the stack. */\n"
         "void %s_predict_int8(const %s *in, int32_t *out);\n"
         "/* The same, in the caller's work[%s_INT8_WORK]. Each thread needs its own. */\n"
         "void %s_predict_int8_with(const %s *in, int32_t *out, int32_t *work);\n",
         upper, int8->work, mn_bytes_text((double)(int8->work * sizeof(int32_t))).text, lower,
         cell_type(export), upper, lower, cell_type(export));
}

/* ---- Constants ---- */

/* Such as "net0_int8_weights3". */
static Phrase constant_name(size_t net, const char *what, const Layer *layer, const Net *body) {
  Phrase name;
  int length = snprintf(name.text, sizeof name.text, "net%zu_int8_%s", net, what);
  if (layer)
    snprintf(name.text + length, sizeof name.text - (size_t)length, "%td", layer - body->layers);
  return name;
}

/* Opens the definition of an array of `count` entries of `size` bytes. */
static void open_array(CText *text, const char *type, const Phrase *name, size_t count,
                       size_t size) {
  mn_put(text, "\nstatic const %s %s[%zu] = {", type, name->text, count);
  text->flash += count * size;
}

/* Each of these writes a constant, and returns its name; or "NULL" if there is nothing to write. */

static Phrase put_integers(CText *text, Phrase name, const void *values, size_t count,
                           size_t size) {
  if (!values || !count)
    return (Phrase){"NULL"};
  open_array(text, size == 1 ? "int8_t" : "int16_t", &name, count, size);
  for (size_t i = 0; i < count && is_writing(text); i++)
    mn_put(text, "%s%d,", i % INTEGERS_PER_LINE ? " " : "\n  ",
           size == 1 ? ((const int8_t *)values)[i] : ((const int16_t *)values)[i]);
  mn_put(text, "\n};\n");
  return name;
}

static void put_scale(CText *text, Int8Scale scale) {
  mn_put(text, "{%d, %d, %d}", scale.multiplier, scale.shift, scale.offset);
}

static Phrase put_scales(CText *text, Phrase name, const Int8Step *step) {
  if (!step->scales)
    return (Phrase){"NULL"};
  open_array(text, "Int8Scale", &name, (size_t)step->channels, sizeof(Int8Scale));
  for (int32_t c = 0; c < step->channels; c++) {
    mn_put(text, c % 3 ? " " : "\n  ");
    put_scale(text, step->scales[c]);
    mn_put(text, ",");
  }
  mn_put(text, "\n};\n");
  return name;
}

/* A convolution's window, or a pool with its own. */
static Phrase put_window(CText *text, Phrase name, const Int8Window *w, const Int8Pool *pool) {
  if (!w)
    return (Phrase){"NULL"};
  open_array(text, pool ? "Int8Pool" : "Int8Window", &name, 1, pool ? sizeof *pool : sizeof *w);
  mn_put(text, "\n  %s{%d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d}", pool ? "{" : "", w->channels,
         w->height, w->width, w->out_height, w->out_width, w->size_y, w->size_x, w->stride_y,
         w->stride_x, w->pad_y, w->pad_x);
  if (pool) {
    mn_put(text, ", %d, ", pool->largest);
    put_scale(text, pool->scale);
  }
  mn_put(text, "%s,\n};\n", pool ? "}" : "");
  return name;
}

static void put_step(CText *text, size_t net, const Net *body, const Stage *stage) {
  const Int8Step *step = &stage->step;
#define NAME(what) constant_name(net, what, stage->first, body)
  const Phrase weights = put_integers(text, NAME("weights"), step->weights,
                                      (size_t)step->channels * (size_t)step->fan_in, 1);
  const Phrase scales = put_scales(text, NAME("scales"), step);
  const Phrase table = put_integers(text, NAME("table"), step->table, TABLE_KNOTS, 2);
  const Phrase window = put_window(text, NAME("window"), step->window, NULL);
  const Phrase pool =
      put_window(text, NAME("pool"), step->pool ? &step->pool->window : NULL, step->pool);
  mn_put(text,
         "\nstatic const Int8Step %s = {\n  %s, %s, %s, %s, %s,\n"
         "  %d, %d, %d, %d, %d, %d, %d, {%d, %d},\n};\n",
         NAME("step").text, weights.text, scales.text, table.text, window.text, pool.text,
         step->from, step->to, step->spare, step->fan_in, step->channels, step->places, step->least,
         step->constants[0], step->constants[1]);
#undef NAME
  text->flash += 5 * POINTER_BYTES + 9 * sizeof(int32_t);
}

static Phrase put_variables(CText *text, Phrase name, const Int8Net *net) {
  const Int8Variable *variables = net->encoding.variables;
  if (!variables)
    return (Phrase){"NULL"};
  open_array(text, "Int8Variable", &name, net->tables.variables, sizeof *variables);
  for (const Int8Variable *at = variables; at < variables + net->tables.variables; at++)
    mn_put(text, "\n  {%d, %d, %d, %d},", at->kind, at->column, at->categories, at->places);
  mn_put(text, "\n};\n");
  return name;
}

/* The constants that come before the layers, and those that come after them. */
static void put_ends(CText *text, size_t index, const Int8Net *net) {
#define NAME(what) constant_name(index, what, NULL, NULL)
  const Int8Encoding *encoding = &net->encoding;
  const Phrase rules = NAME("rules"), outputs = NAME("outputs");
  open_array(text, "Int8Rule", &rules, (size_t)encoding->rule_count, sizeof(Int8Rule));
  for (const Int8Rule *at = encoding->rules; at < encoding->rules + encoding->rule_count; at++) {
    mn_put(text, "\n  {");
    put_scale(text, at->scale);
    mn_put(text, ", %d, %d, %d, %d, %d, %d, %d},", at->variable, at->count, at->centre, at->kind,
           at->least, at->most, at->missing);
  }
  mn_put(text, "\n};\n");
  const Phrase variables = put_variables(text, NAME("variables"), net);
  const Phrase places = put_integers(text, NAME("places"), encoding->places, net->place_count, 2);
  const Phrase codes = put_integers(text, NAME("codes"), encoding->codes, net->code_count, 1);
  mn_put(text, "\nstatic const Int8Encoding %s = {\n  %s, %s, %s, %s, %d,\n};\n",
         NAME("encoding").text, rules.text, variables.text, places.text, codes.text,
         encoding->rule_count);
#undef NAME
  text->flash += 4 * POINTER_BYTES + sizeof(int32_t);
  const size_t count = net->model->net.outputs / net->output_run;
  open_array(text, "Int8Output", &outputs, count, sizeof(Int8Output));
  for (size_t i = 0; i < count; i++) {
    mn_put(text, "\n  {");
    put_scale(text, net->outputs[i].scale);
    mn_put(text, ", %d},", net->outputs[i].least);
  }
  mn_put(text, "\n};\n");
}

/* ---- Calls, which are those of int8_run.c ---- */

static void put_calls(CText *text, const Export *export, size_t index) {
  static const char *const routines[] = {
#define X(id, name) #name "_int8",
      INT8_STEPS(X)
#undef X
  };
  static const char *const links[] = {
      [LINK_SIGMOID] = "sigmoid_int8", [LINK_SOFTMAX] = "softmax_int8", [LINK_EXP] = "exp_int8"};
  const Int8Net *net = &export->int8->nets[index];
  const minnow_model *model = net->model;
  const size_t outputs = model->net.outputs;
  mn_put_call(text, "encode_int8", NULL, "&net%zu_int8_encoding, in, work + %zu", index,
              net->start);
  for (const Stage *stage = net->stages; stage < net->stages + net->stage_count; stage++)
    mn_put_call(text, routines[stage->kind], stage->first->text, "&%s, work, out",
                constant_name(index, "step", stage->first, &model->net).text);
  if (outputs_per_target(model) > 1)
    mn_put_call(text, "sort_int8", NULL, "out, %zu, %zu", outputs, outputs_per_target(model));
  mn_put_call(text, "unscale_int8", NULL, "out, %zu, %zu, net%zu_int8_outputs", outputs,
              net->output_run, index);
  /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): the allow-list was asked first */
  if (links[link_of(model)])
    mn_put_call(text, links[link_of(model)], NULL, "out, %zu", outputs);
  if (outputs < export->model->net.outputs)
    mn_put_call(text, "two_classes_int8", NULL, "out");
}

static void put_net(CText *text, const Export *export, size_t index) {
  const Int8Net *net = &export->int8->nets[index];
  text->defining = true;
  put_calls(text, export, index);
  text->defining = false;
  put_ends(text, index, net);
  for (const Stage *stage = net->stages; stage < net->stages + net->stage_count; stage++)
    put_step(text, index, &net->model->net, stage);
  mn_put(text, "\nstatic void net%zu_int8(const Int8Cell *in, int32_t *out, int8_t *work) {\n",
         index);
  put_calls(text, export, index);
  mn_put(text, "}\n");
}

void mn_put_int8_source(CText *text, const Export *export, const CName *name) {
  static const char *const types[] = {"enum { INT8_FINE", "} Int8Scale;",    "} Int8Variable;",
                                      "} Int8Rule;",      "} Int8Encoding;", "} Int8Window;",
                                      "} Int8Pool;",      "} Int8Step;",     "} Int8Output;"};
  const char *lower = name->lower, *upper = name->upper;
  mn_put(text, "#include <stddef.h>\n\ntypedef %s Int8Cell; /* a number of the row */\n",
         cell_type(export));
  for (size_t i = 0; i < COUNT(types); i++)
    mn_put_routine(text, types[i]);
  for (size_t i = 0; i < export->net_count; i++)
    put_net(text, export, i);
  if (export->net_count > 1)
    mn_put_routine(text, "void average_int8(");
  mn_put(text, "\nvoid %s_predict_int8_with(const %s *in, int32_t *out, int32_t *work) {\n", lower,
         cell_type(export));
  if (export->net_count == 1)
    mn_put(text, "  net0_int8(in, out, (int8_t *)work);\n");
  for (size_t i = 0; export->net_count > 1 && i < export->net_count; i++) {
    mn_put(text, "  net%zu_int8(in, work, (int8_t *)(work + %s_OUTPUTS));\n", i, upper);
    mn_put_call(text, "average_int8", NULL, "out, work, %zu, %zu", export->model->net.outputs,
                i + 1);
  }
  mn_put(text,
         "}\n\nvoid %s_predict_int8(const %s *in, int32_t *out) {\n"
         "  int32_t work[%s_INT8_WORK];\n  %s_predict_int8_with(in, out, work);\n}\n",
         lower, cell_type(export), upper, lower);
}
