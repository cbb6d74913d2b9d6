/* The source of a C export: for each net, the routines that it is the first to use, its constants,
 * and a function that preprocesses a row, runs the layers and postprocesses their result. */
#include "export/c_text.h"
#include "math/scalar.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

size_t mn_work_size(const Export *export) {
  size_t most = 0;
  for (size_t i = 0; i < export->net_count; i++) {
    Buffers buffers = mn_c_buffers(&export->nets[i].net);
    most = max_size(most, buffers.values + buffers.skips);
  }
  /* An ensemble keeps two more sets of outputs, and NAME_predict_precise one. */
  size_t sets = (export->model->members ? 2 : 0) + (export->coarse_output ? 1 : 0);
  return most + sets * export->model->net.outputs;
}

/* ---- The row ---- */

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
    mn_put_routine(text, "} Row;");
  else
    mn_put(text, "typedef const Cell *Row;\n"
                 "static Cell cell_at(Row row, size_t i) {\n  return row[i];\n}\n");
  mn_omit_routine(text, "} Row;");
  if (!export->sentinel_count) {
    mn_put_routine(text, "int is_missing(");
    return;
  }
  mn_omit_routine(text, "int is_missing(");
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

/* ---- A net's constants. Their names start with `net`, such as "net3". ----
 * Their flash is counted for a chip of 32 bits. */

static void put_floats(CText *text, const char *net, const char *name, const float *values,
                       size_t count) {
  mn_put(text, "\nstatic const float %s_%s[%zu] = {", net, name, count);
  text->flash += count * sizeof(float);
  for (size_t i = 0; i < count && is_writing(text); i++)
    mn_put_entry(text, i, values[i], false);
  mn_put(text, "\n};\n");
}

static void put_scales(CText *text, const char *net, const InputTables *tables, bool wide) {
  mn_put(text, "\nstatic const Scale %s_scales[%zu] = {\n", net, tables->groups);
  text->flash += tables->groups * (wide ? 24 : 16);
  for (size_t i = 0; i < tables->groups; i++) {
    const double members[] = {tables->origins ? tables->origins[i] : 0, tables->shifts[i],
                              tables->factors[i], tables->fills ? tables->fills[i] : NAN};
    for (size_t member = 0; member < COUNT(members); member++) {
      mn_put(text, member ? ", " : "  {");
      mn_put_real(text, members[member], wide && !member);
    }
    mn_put(text, "},\n");
  }
  mn_put(text, "};\n");
}

static void put_variables(CText *text, const char *net, const Export *export, const Schema *own,
                          const InputTables *tables) {
  const Schema *outer = &export->model->schema;
  static const char *const parts[] = {"month_of", "weekday_of", "hour_of"};
  long places = 0;
  mn_put(text, "\nstatic const Variable %s_variables[%zu] = {\n", net, tables->variables);
  text->flash += tables->variables * (takes_doubles(export) ? 24 : 20) + export->category_count * 4;
  EACH_VARIABLE (variable, own, tables->variables) {
    const long count = is_text(variable) ? (long)numbered(&outer->inputs[variable.column]) : -1;
    mn_put(text, "  {%zu, %ld, %ld, %s, ", variable.column, count, count < 0 ? -1 : places,
           is_date_part(variable) ? parts[variable.part] : "NULL");
    mn_put_real(text, origin_in(tables, variable), takes_doubles(export));
    mn_put(text, "},\n");
    places += count < 0 ? 0 : count;
  }
  mn_put(text, "};\n\nstatic const long %s_places[] = {", net);
  for (size_t i = 0; i < max_size(export->category_count, 1); i++)
    mn_put(text, "%s%d,", i % (2 * ENTRIES_PER_LINE) ? " " : "\n  ",
           export->category_count ? (int)rule_field(&tables->rules, RULE_FIELDS)[i] : -1);
  mn_put(text, "\n};\n");
}

static void put_rules(CText *text, const char *net, const Rules *rules) {
  mn_put(text, "\nstatic const Rule %s_rules[%zu] = {\n", net, rules->inputs);
  text->flash += rules->inputs * 28;
  for (size_t i = 0; i < rules->inputs; i++) {
    mn_put(text, "  {%zu", (size_t)rule_field(rules, RULE_CELL)[i]);
    for (int field = RULE_MATCH; field < RULE_FIELDS; field++) {
      mn_put(text, ", ");
      mn_put_real(text, rule_field(rules, field)[i], false);
    }
    mn_put(text, "},\n");
  }
  mn_put(text, "};\n");
}

static void put_layer_constants(CText *text, const char *net, const minnow_model *model,
                                size_t index) {
  const Layer *layer = &model->net.layers[index];
  const Window w = layer->window;
  size_t units = layer->out.channels;
  char name[40];
  text->flash += w.size_y ? sizeof w : 0;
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

static void link_identity(CText *text, size_t outputs) {
  (void)text, (void)outputs;
}

static void link_sigmoid(CText *text, size_t outputs) {
  mn_put_activation(text, ACTIVATION_SIGMOID, "out", outputs, 0);
}

static void link_softmax(CText *text, size_t outputs) {
  mn_put_call(text, "softmax", NULL, "out, %zu", outputs);
}

static void link_exp(CText *text, size_t outputs) {
  mn_put_elementwise(text, "exp", "expf(x)", "out", outputs, 0);
}

/* The allow-list of link functions. */
static void (*const links[])(CText *text, size_t outputs) = {[LINK_IDENTITY] = link_identity,
                                                             [LINK_SIGMOID] = link_sigmoid,
                                                             [LINK_SOFTMAX] = link_softmax,
                                                             [LINK_EXP] = link_exp};

bool mn_c_has_link(int link) {
  return (size_t)link < COUNT(links) && links[link];
}

/* Sorts quantiles, undoes the target scaling and applies the link function. A lone probability p
 * becomes 1 - p and p if other nets have two outputs. */
static void put_postprocessing(CText *text, const char *name, const Export *export,
                               const minnow_model *model, const Unscaling *unscaling) {
  const Net *net = &model->net;
  if (outputs_per_target(model) > 1)
    mn_put_call(text, "sort_quantiles", NULL, "out, %zu, %zu", net->outputs,
                outputs_per_target(model));
  if (unscaling->groups)
    mn_put_call(text, "unscale", NULL, "out, %zu, %zu, %s_spreads, %s%s", net->outputs,
                net->outputs / unscaling->groups, name, unscaling->means ? name : "",
                unscaling->means ? "_means" : "NULL");
  /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the allow-list was asked first */
  links[link_of(model)](text, net->outputs);
  if (model->never_negative)
    mn_put_call(text, "apply_floors", NULL, "out, %zu, %s_floors", net->outputs, name);
  if (net->outputs < export->model->net.outputs)
    mn_put_call(text, "to_two_classes", NULL, "out");
}

static void put_body(CText *text, const char *name, const Export *export, const minnow_model *model,
                     const InputTables *tables, const Unscaling *unscaling) {
  const Net *net = &model->net;
  if (tables->rules.fields) {
    if (export->has_dates)
      mn_put_routine(text, "float month_of(");
    mn_put_call(text, "encode_row", NULL, "in, a, %zu, %s_rules, %s_variables, %s_places",
                tables->rules.inputs, name, name, name);
  } else {
    mn_put_call(text, "scale_row", NULL, "in, a, %zu, %zu, %s_scales", net->features,
                net->features / tables->groups, name);
  }
  if (net->encoded.embedded)
    mn_put_call(text, "embed", NULL, "a + %zu, %zu, %d, %zu, %s_embedding", net->encoded.numbers,
                net->encoded.embedded, EMBEDDING_UNITS, net->encoded.categories, name);
  mn_put_layers(text, name, net);
  put_postprocessing(text, name, export, model, unscaling);
}

static void put_head(CText *text, const char *name, Buffers buffers) {
  mn_put(text, "\nstatic void %s(Row in, float *out, float *work) {\n  float *a = work", name);
  if (buffers.skips)
    mn_put(text, ", *skips = work + %zu", buffers.values);
  mn_put(text, ";\n");
}

static void put_net(CText *text, const Export *export, size_t index) {
  const minnow_model *model = &export->nets[index];
  InputTables tables = {0};
  Unscaling unscaling = {0};
  float *floors = NULL;
  char name[32];
  sprintf(name, "net%zu", index);
  if (!text->status)
    text->status = mn_input_tables_find(&tables, export, model, takes_doubles(export));
  if (!text->status && has_target_scaling(model))
    text->status = mn_unscaling_find(&unscaling, export, model);
  if (!text->status && model->never_negative)
    text->status = mn_floors_find(&floors, export, model);
  if (!text->status) {
    text->defining = true;
    put_body(text, name, export, model, &tables, &unscaling);
    text->defining = false;
    if (tables.rules.fields) {
      put_variables(text, name, export, &model->schema, &tables);
      put_rules(text, name, &tables.rules);
    } else {
      put_scales(text, name, &tables, takes_doubles(export));
    }
    if (model->net.encoded.embedded)
      put_floats(text, name, "embedding", model->parameters, model->net.tensors->shape.count);
    for (size_t i = 0; i < model->net.body_count; i++)
      put_layer_constants(text, name, model, i);
    if (unscaling.groups)
      put_floats(text, name, "spreads", unscaling.spreads, unscaling.groups);
    if (unscaling.means)
      put_floats(text, name, "means", unscaling.means, unscaling.groups);
    if (floors)
      put_floats(text, name, "floors", floors, model->net.outputs);
    put_head(text, name, mn_c_buffers(&model->net));
    put_body(text, name, export, model, &tables, &unscaling);
    mn_put(text, "}\n");
  }
  mn_input_tables_release(&tables);
  free(unscaling.spreads);
  free(floors);
}

void mn_put_nets(CText *text, const Export *export) {
  put_row(text, export);
  for (size_t i = 0; i < export->net_count; i++)
    put_net(text, export, i);
  if (export->model->members)
    mn_put_routine(text, "void average(");
}

static void put_classes(CText *text, const Names *classes, const CName *name) {
  mn_put(text, "const char *const %s_classes[%s_CLASSES] = {\n", name->lower, name->upper);
  for (size_t i = 0; i < classes->count; i++) {
    mn_put(text, "  ");
    mn_put_quoted(text, classes->names[i]);
    mn_put(text, ",\n");
  }
  mn_put(text, "};\n\n");
}

void mn_put_source(CText *text, const Export *export, const CName *name) {
  mn_put(text, C_MARK ". Its header says how to call it. */\n#include \"%s.h\"\n\n", name->stem);
  if (export->model->classes.count)
    put_classes(text, &export->model->classes, name);
  if (export->int8) { /* first, as the float half may call its routines, but may be left out */
    mn_put_int8_source(text, export, name);
    mn_put(text, "\n#ifndef %s_INT8_ONLY\n", name->upper);
  }
  mn_put(text, "#include <math.h>\n#include <stddef.h>\n%s\n",
         works_on_stack(export) ? "" : "#include <stdlib.h>\n");
  mn_put_nets(text, export);
  mn_put_api(text, export, name);
  mn_put_derivatives(text, export, name);
  if (export->int8)
    mn_put(text, "#endif\n");
}
