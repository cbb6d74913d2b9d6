/* The source of a C export: the routines that it uses, and for each net its constants and a
 * function with a line for each layer. */
#include "export/activations.h"
#include "export/c_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

extern const char *const mn_routine_texts[]; /* routines.h */

static const char *const activation_names[] = {
#define X(id, name, ...) name,
    ACTIVATIONS(X)
#undef X
};

/* ---- Where the values are ---- */

/* The others work in place, or do nothing. */
static bool moves(const Layer *layer) {
  return layer->weights != NO_TENSOR || layer->window.size_y;
}

/* The inputs go to `a`, and the layers take turns to fill `b` and `a`, but the last fills `out`. */
typedef struct {
  size_t sizes[2];
  const Layer *last;
} Turns;

static Turns find_turns(const Net *net) {
  Turns turns = {.sizes = {net->features}};
  size_t side = 0;
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
    if (moves(layer)) {
      turns.sizes[side] = max_size(turns.sizes[side], shape_size(layer->in));
      turns.last = layer;
      side = !side;
    }
  return turns;
}

size_t mn_work_size(const Export *export) {
  size_t most = 0;
  for (size_t i = 0; i < export->net_count; i++) {
    Turns turns = find_turns(&export->nets[i].net);
    most = max_size(most, turns.sizes[0] + turns.sizes[1]);
  }
  /* An ensemble keeps two more sets of outputs, and NAME_predict_precise one. */
  size_t sets = (export->model->members ? 2 : 0) + (export->coarse_output ? 1 : 0);
  return most + sets * export->model->net.outputs;
}

/* ---- The routines ---- */

/* The paragraph that first has `words` in it. */
static void put_routine(CText *text, const char *words) {
  const char *start = strstr(*mn_routine_texts, words), *end = strstr(start, "\n\n");
  while (!starts_with(start, "\n\n"))
    start--;
  mn_put(text, "%.*s", end ? (int)(end - start) : INT_MAX, start + 1);
}

static bool has_slope(int activation) {
  return strstr(mn_activation_spelling(activation)->c, "slope");
}

static void put_activation(CText *text, int activation) {
  mn_put(text,
         "\nstatic void apply_%s(float *values, size_t count%s) {\n"
         "  for (size_t i = 0; i < count; i++) {\n"
         "    float x = values[i];\n"
         "    values[i] = %s;\n"
         "  }\n"
         "}\n",
         activation_names[activation], has_slope(activation) ? ", float slope" : "",
         mn_activation_spelling(activation)->c);
}

static void put_sentinels(CText *text, const Export *export, bool wide) {
  mn_put(text, "\nstatic const %s_sentinels[%zu] = {", wide ? "double double" : "float float",
         export->sentinel_count);
  for (size_t i = 0; i < export->sentinel_count; i++)
    mn_put_entry(text, i, wide ? export->sentinels[i] : float_sentinel(export->sentinels[i]), wide);
  mn_put(text, "\n};\n");
}

/* The types of the row, and the functions that read it. A sentinel is compared in the type that the
 * row came in, since -999.9f is not -999.9. */
static void put_row(CText *text, const Export *export) {
  bool wide = takes_doubles(export);
  mn_put(text, "typedef %s Cell; /* a number of the row */\n", wide ? "double" : "float");
  if (wide)
    put_routine(text, "} Row;");
  else
    mn_put(text, "typedef const Cell *Row;\n"
                 "static Cell cell_at(Row row, size_t i) {\n  return row[i];\n}\n");
  if (!export->sentinel_count) {
    put_routine(text, "int is_missing(");
    return;
  }
  put_sentinels(text, export, false);
  if (wide)
    put_sentinels(text, export, true);
  mn_put(text,
         "\nstatic int is_missing(Row row, size_t i) {\n"
         "  for (size_t k = 0; k < %zu; k++)\n"
         "    if (%s)\n"
         "      return 1;\n"
         "  return isnan(cell_at(row, i));\n"
         "}\n",
         export->sentinel_count,
         wide ? "row.floats ? row.floats[i] == float_sentinels[k] : "
                "row.doubles[i] == double_sentinels[k]"
              : "row[i] == float_sentinels[k]");
}

static void put_routines(CText *text, const Export *export) {
  bool kinds[LAYER_SOFTMAX + 1] = {0}, activations[COUNT(activation_names)] = {0}, unscales = false;
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++) {
    for (size_t i = 0; i < net->net.body_count; i++) {
      kinds[net->net.layers[i].kind] = true;
      activations[net->net.layers[i].epilogue.activation] = true;
    }
    kinds[LAYER_SOFTMAX] |= has_softmax(net->net.loss);
    activations[ACTIVATION_SIGMOID] |= net->net.loss == LOSS_BINARY_CROSS_ENTROPY;
    unscales |= scales_targets(net);
  }
  bool pools = kinds[LAYER_MAXPOOL] || kinds[LAYER_AVGPOOL];
  const struct {
    bool used;
    const char *words;
  } routines[] = {{true, "float scaled("},
                  {true, export->has_text ? "void encode_row(" : "void scale_row("},
                  {kinds[LAYER_DENSE], "void dense("},
                  {kinds[LAYER_CONV] || pools, "} Window;"},
                  {kinds[LAYER_CONV], "void convolve("},
                  {pools, "void pool("},
                  {kinds[LAYER_SOFTMAX], "void softmax("},
                  {unscales, "void unscale("},
                  {export->model->members, "void average("}};
  for (size_t i = 0; i < COUNT(routines); i++)
    if (routines[i].used)
      put_routine(text, routines[i].words);
  for (int activation = 0; activation < (int)COUNT(activations); activation++)
    if (activations[activation] && activation != ACTIVATION_IDENTITY)
      put_activation(text, activation);
}

/* ---- A net's constants. Their names start with `net`, such as "net3". ---- */

static void put_floats(CText *text, const char *net, const char *name, const float *values,
                       size_t count) {
  mn_put(text, "\nstatic const float %s_%s[%zu] = {", net, name, count);
  for (size_t i = 0; i < count && !text->status; i++)
    mn_put_entry(text, i, values[i], false);
  mn_put(text, "\n};\n");
}

static void put_scales(CText *text, const char *net, const Intake *intake, bool wide) {
  mn_put(text, "\nstatic const Scale %s_scales[%zu] = {\n", net, intake->groups);
  for (size_t i = 0; i < intake->groups; i++) {
    const double members[] = {intake->origins ? intake->origins[i] : 0, intake->shifts[i],
                              intake->gains[i], intake->fills ? intake->fills[i] : NAN};
    for (size_t member = 0; member < COUNT(members); member++) {
      mn_put(text, member ? ", " : "  {");
      mn_put_real(text, members[member], wide && !member);
    }
    mn_put(text, "},\n");
  }
  mn_put(text, "};\n");
}

static void put_columns(CText *text, const char *net, const Export *export, const Schema *own,
                        const Intake *intake) {
  mn_put(text, "\nstatic const Column %s_columns[%zu] = {", net, own->input_count);
  for (size_t i = 0; i < own->input_count; i++)
    mn_put(text, "%s{%zu, %zu},", i % IN_A_LINE ? " " : "\n  ", field_width(&own->inputs[i]),
           numbered(&export->model->schema.inputs[i]));
  mn_put(text, "\n};\n\nstatic const long %s_places[] = {", net);
  for (size_t i = 0; i < max_size(export->category_count, 1); i++)
    mn_put(text, "%s%d,", i % (2 * IN_A_LINE) ? " " : "\n  ",
           export->category_count ? intake->places[i] : -1);
  mn_put(text, "\n};\n");
}

static void put_layer_constants(CText *text, const char *net, const minnow_model *model,
                                size_t index) {
  const Layer *layer = &model->net.layers[index];
  const Window w = layer->window;
  size_t units = layer->out.channels;
  char name[40];
  if (w.size_y)
    mn_put(
        text,
        "\nstatic const Window %s_window%zu = {%d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d};\n",
        net, index, w.channels, w.height, w.width, w.out_channels, w.out_height, w.out_width,
        w.size_y, w.size_x, w.stride_y, w.stride_x, w.pad_y, w.pad_x);
  sprintf(name, "weights%zu", index);
  if (layer->weights != NO_TENSOR)
    put_floats(text, net, name, model->parameters + layer->weights, units * mn_layer_fan_in(layer));
  sprintf(name, "biases%zu", index);
  if (layer->bias != NO_TENSOR)
    put_floats(text, net, name, model->parameters + layer->bias, units);
}

/* ---- A net's function ---- */

static void put_call(CText *text, const char *net, size_t index, const Layer *layer,
                     const char *from, const char *to) {
  int activation = layer->epilogue.activation;
  if (layer->kind == LAYER_DENSE)
    mn_put(text, "  dense(%s, %s, %zu, %zu", from, to, shape_size(layer->in), layer->out.channels);
  else if (layer->window.size_y)
    mn_put(text, "  %s(%s, %s, &%s_window%zu", layer->kind == LAYER_CONV ? "convolve" : "pool",
           from, to, net, index);
  else if (activation != ACTIVATION_IDENTITY)
    mn_put(text, "  apply_%s(%s, %zu", activation_names[activation], to, shape_size(layer->out));
  else
    return;
  if (has_slope(activation)) {
    mn_put(text, ", ");
    mn_put_real(text, layer->epilogue.slope, false);
  }
  if (layer->weights != NO_TENSOR)
    mn_put(text, ", %s_weights%zu, ", net, index);
  if (layer->bias != NO_TENSOR)
    mn_put(text, "%s_biases%zu", net, index);
  else if (layer->weights != NO_TENSOR)
    mn_put(text, "NULL");
  else if (layer->window.size_y)
    mn_put(text, ", %d", layer->kind == LAYER_MAXPOOL);
  mn_put(text, "); /* %s */\n", layer->text);
}

static void put_function(CText *text, const char *name, const Export *export,
                         const minnow_model *model, size_t input_groups,
                         const Unscaling *unscaling) {
  const Net *net = &model->net;
  Turns turns = find_turns(net);
  mn_put(text, "\nstatic void %s(Row in, float *out, float *work) {\n  float *a = work", name);
  if (turns.sizes[1])
    mn_put(text, ", *b = work + %zu", turns.sizes[0]);
  if (export->has_text)
    mn_put(text, ";\n  encode_row(in, a, %zu, %s_columns, %s_places, %s_scales);\n",
           model->schema.input_count, name, name, name);
  else
    mn_put(text, ";\n  scale_row(in, a, %zu, %zu, %s_scales);\n", net->features,
           net->features / input_groups, name);
  const char *here = "a";
  for (size_t i = 0; i < net->body_count; i++) {
    const Layer *layer = &net->layers[i];
    const char *from = here;
    if (moves(layer))
      here = layer == turns.last ? "out" : *from == 'a' ? "b" : "a";
    put_call(text, name, i, layer, from, here);
  }
  if (unscaling->groups)
    mn_put(text, "  unscale(out, %zu, %zu, %s_spreads, %s%s);\n", net->outputs,
           net->outputs / unscaling->groups, name, unscaling->means ? name : "",
           unscaling->means ? "_means" : "NULL");
  if (net->loss != LOSS_MSE)
    mn_put(text, "  %s(out, %zu);\n", has_softmax(net->loss) ? "softmax" : "apply_sigmoid",
           net->outputs);
  if (net->outputs < export->model->net.outputs)
    mn_put(text, "  out[1] = out[0];\n  out[0] = 1 - out[1];\n");
  mn_put(text, "}\n");
}

static void put_net(CText *text, const Export *export, size_t index) {
  const minnow_model *model = &export->nets[index];
  Intake intake = {0};
  Unscaling unscaling = {0};
  char name[32];
  sprintf(name, "net%zu", index);
  if (!text->status)
    text->status = mn_intake_find(&intake, export, model, takes_doubles(export));
  if (!text->status && scales_targets(model))
    text->status = mn_unscaling_find(&unscaling, export, model);
  if (!text->status) {
    put_scales(text, name, &intake, takes_doubles(export));
    if (export->has_text)
      put_columns(text, name, export, &model->schema, &intake);
    for (size_t i = 0; i < model->net.body_count; i++)
      put_layer_constants(text, name, model, i);
    if (unscaling.groups)
      put_floats(text, name, "spreads", unscaling.spreads, unscaling.groups);
    if (unscaling.means)
      put_floats(text, name, "means", unscaling.means, unscaling.groups);
    put_function(text, name, export, model, intake.groups, &unscaling);
  }
  mn_intake_release(&intake);
  free(unscaling.spreads);
}

void mn_put_source(CText *text, const Export *export, const CName *name) {
  mn_put(text,
         C_MARK ". Its header says how to call it. */\n#include \"%s.h\"\n\n"
                "#include <math.h>\n#include <stddef.h>\n%s\n",
         name->stem, works_on_stack(export) ? "" : "#include <stdlib.h>\n");
  put_row(text, export);
  put_routines(text, export);
  for (size_t i = 0; i < export->net_count; i++)
    put_net(text, export, i);
  mn_put_calls(text, export, name);
}
