/* The source of a C export: the routines that it uses, and for each net its constants and a
 * function with a line for each layer. */
#include "export/activations.h"
#include "export/c_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

extern const char *const mn_routine_texts[]; /* routines.h */

enum { IN_A_LINE = 6 };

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
  return most + (export->model->members ? 2 * export->model->net.outputs : 0);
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

static void put_routines(CText *text, const Export *export) {
  bool kinds[LAYER_SOFTMAX + 1] = {0}, activations[COUNT(activation_names)] = {0}, unscales = false;
  for (const minnow_model *net = export->nets; net < export->nets + export->net_count; net++) {
    for (size_t i = 0; i < net->net.body_count; i++) {
      kinds[net->net.layers[i].kind] = true;
      activations[net->net.layers[i].finish.activation] = true;
    }
    kinds[LAYER_SOFTMAX] |= has_softmax(net->net.loss);
    activations[ACTIVATION_SIGMOID] |= net->net.loss == LOSS_BINARY_CROSS_ENTROPY;
    unscales |= scales_targets(net);
  }
  bool pools = kinds[LAYER_MAXPOOL] || kinds[LAYER_AVGPOOL];
  const struct {
    bool used;
    const char *words;
  } routines[] = {{export->coarse_input, "} Row;"},
                  {true, "float scaled("},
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
  for (size_t i = 0; i < count && !text->status; i++) {
    mn_put(text, i % IN_A_LINE ? " " : "\n  ");
    mn_put_real(text, values[i], false);
    mn_put(text, ",");
  }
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
  int activation = layer->finish.activation;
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
    mn_put_real(text, layer->finish.leak, false);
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
                         const minnow_model *model, size_t input_groups, size_t target_groups) {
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
  if (target_groups)
    mn_put(text, "  unscale(out, %zu, %zu, %s_spreads, %s_means);\n", net->outputs,
           net->outputs / target_groups, name, name);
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
    text->status = mn_intake_find(&intake, export, model, export->coarse_input);
  if (!text->status && scales_targets(model))
    text->status = mn_unscaling_find(&unscaling, model);
  if (!text->status) {
    put_scales(text, name, &intake, export->coarse_input);
    if (export->has_text)
      put_columns(text, name, export, &model->schema, &intake);
    for (size_t i = 0; i < model->net.body_count; i++)
      put_layer_constants(text, name, model, i);
    if (unscaling.groups) {
      put_floats(text, name, "spreads", unscaling.spreads, unscaling.groups);
      put_floats(text, name, "means", unscaling.means, unscaling.groups);
    }
    put_function(text, name, export, model, intake.groups, unscaling.groups);
  }
  mn_intake_release(&intake);
  free(unscaling.spreads);
}

/* ---- What the header declares ---- */

static void put_classes(CText *text, const Names *classes, const CName *name) {
  mn_put(text, "\nconst char *const %s_classes[%s_CLASSES] = {\n", name->lower, name->upper);
  for (size_t i = 0; i < classes->count; i++) {
    mn_put(text, "  ");
    mn_put_quoted(text, classes->names[i]);
    mn_put(text, ",\n");
  }
  mn_put(text, "};\n");
}

/* The body of a function that puts the row through the net, or through each and takes their mean.
 */
static void put_body(CText *text, const Export *export, const CName *name) {
  if (!export->model->members) {
    mn_put(text, "  net0(in, out, work);\n}\n");
    return;
  }
  mn_put(text, "  static Net *const nets[] = {");
  for (size_t i = 0; i < export->net_count; i++)
    mn_put(text, "%snet%zu,", i % IN_A_LINE ? " " : "\n    ", i);
  mn_put(text, "\n  };\n  average(nets, %zu, %s_OUTPUTS, in, out, work);\n}\n", export->net_count,
         name->upper);
}

/* The calls that work in the caller's memory. */
static void put_entries(CText *text, const Export *export, const CName *name) {
  static const char *const entries[][3] = {{"with", "float", "in, NULL"},
                                           {"doubles", "double", "NULL, in"}};
  if (export->coarse_input)
    mn_put(text, "\nstatic void run(Row in, float *out, float *work) {\n");
  else
    mn_put(text, "\nvoid %s_predict_with(const float *in, float *out, float *work) {\n",
           name->lower);
  put_body(text, export, name);
  for (size_t i = 0; export->coarse_input && i < COUNT(entries); i++)
    mn_put(text,
           "\nvoid %s_predict_%s(const %s *in, float *out, float *work) {\n"
           "  Row row = {%s};\n"
           "  run(row, out, work);\n}\n",
           name->lower, entries[i][0], entries[i][1], entries[i][2]);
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

void mn_put_source(CText *text, const Export *export, const CName *name) {
  mn_put(text,
         C_MARK ". Its header says how to call it. */\n#include \"%s.h\"\n\n"
                "#include <math.h>\n#include <stddef.h>\n%s\n"
                "typedef %s Cell; /* a number of the row */\n",
         name->stem, works_on_stack(export) ? "" : "#include <stdlib.h>\n",
         export->coarse_input ? "double" : "float");
  if (!export->coarse_input)
    mn_put(text, "typedef const Cell *Row;\n"
                 "static Cell cell_at(Row row, size_t i) {\n  return row[i];\n}\n");
  put_routines(text, export);
  for (size_t i = 0; i < export->net_count; i++)
    put_net(text, export, i);
  if (export->model->classes.count)
    put_classes(text, &export->model->classes, name);
  put_entries(text, export, name);
  put_predict(text, export, name);
}
