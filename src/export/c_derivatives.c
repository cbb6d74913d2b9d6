/* NAME_derivatives of a C export, in reverse mode. Each net runs once more with every layer's
 * result kept, and then backward once for each output. It is all under one #ifdef, after the rest
 * of the file, whose constants and routines it shares. */
#include "export/c_text.h"

#include <stdio.h>

/* d activation / dx, for each of math/tables.h. */
static const struct {
  const char *name, *expression;
} slopes[] = {
    [ACTIVATION_RELU] = {"relu_slope", "x <= 0 ? 0.0f : 1.0f"},
    [ACTIVATION_LEAKY_RELU] = {"leaky_relu_slope", "x <= 0 ? slope : 1"},
    [ACTIVATION_SIGMOID] = {"sigmoid_slope", "1 / (2 + 2 * coshf(x))"},
    [ACTIVATION_TANH] = {"tanh_slope", "1 - tanhf(x) * tanhf(x)"},
    [ACTIVATION_GELU] = {"gelu_slope",
                         "0.5f * erfcf(-0.70710678f * x) + 0.39894228f * x * expf(-0.5f * x * x)"},
    [ACTIVATION_SILU] = {"silu_slope", "(1 + x / (1 + expf(x))) / (1 + expf(-x))"},
    [ACTIVATION_ELU] = {"elu_slope", "x <= 0 ? expf(x) : 1"},
    [ACTIVATION_SELU] = {"selu_slope", "x <= 0 ? 1.75809934f * expf(x) : 1.05070099f"},
    [ACTIVATION_MISH] =
        {"mish_slope",
         "tanhf(log1pf(expf(x))) + x / (1 + expf(-x)) / powf(coshf(log1pf(expf(x))), 2)"},
    [ACTIVATION_SOFTPLUS] = {"softplus_slope", "1 / (1 + expf(-x))"},
    [ACTIVATION_SIN] = {"sin_slope", "slope * cosf(slope * x)"},
};
#define ONE_MORE(...) +1 // NOLINT(bugprone-macro-parentheses)
_Static_assert(COUNT(slopes) == 0 ACTIVATIONS(ONE_MORE), "an activation has no slope");

/* The floats of each part of a net's work, in order, after its predictions. */
typedef struct {
  size_t tape;   /* the inputs, and then the result of each layer that changes its values */
  size_t deltas; /* of each of two buffers, which the layers fill in turn */
  size_t skips;  /* a stack, for the open residual blocks */
} Layout;

static bool changes_values(const Layer *layer) {
  if (layer->kind == LAYER_ACTIVATION)
    return layer->epilogue.activation != ACTIVATION_IDENTITY;
  return layer->kind != LAYER_DROPOUT && layer->kind != LAYER_FLATTEN && layer->kind != LAYER_FORK;
}

static Layout layout_of(const Net *net) {
  Layout layout = {.tape = shape_size(first_shape(net)), .deltas = shape_size(first_shape(net))};
  size_t open = 0;
  for (const Layer *layer = net->layers; layer < net->layers + net->body_count; layer++) {
    const size_t size = shape_size(layer->out);
    layout.tape += changes_values(layer) ? size : 0;
    layout.deltas = max_size(layout.deltas, size);
    open = skips_after(layer, open);
    layout.skips = max_size(layout.skips, open);
  }
  return layout;
}

static size_t work_size(const Export *export) {
  size_t most = mn_work_size(export);
  for (size_t i = 0; i < export->net_count; i++) {
    const Layout layout = layout_of(&export->nets[i].net);
    most = max_size(most, layout.tape + 2 * layout.deltas + layout.skips);
  }
  return export->model->net.outputs + most;
}

/* One net's function, as it is written. */
typedef struct {
  CText *text;
  const Export *export;
  const minnow_model *model;
  const InputTables *tables;
  char name[32];      /* that starts its constants' */
  size_t at, skip;    /* where the current value lies in the tape; the top of the stack of skips */
  const char *deltas; /* the buffer that has the current value's */
} Pass;

static Phrase constant(const Pass *pass, const char *kind, const Layer *layer) {
  Phrase name;
  snprintf(name.text, sizeof name.text, "%s_%s%td", pass->name, kind,
           layer - pass->model->net.layers);
  return name;
}

/* ---- Forward ---- */

static void put_inputs(const Pass *pass) {
  const Net *net = &pass->model->net;
  const char *name = pass->name;
  if (pass->tables->rules.fields)
    mn_put_call(pass->text, "encode_row", NULL, "in, tape, %zu, %s_rules, %s_variables, %s_places",
                pass->tables->rules.inputs, name, name, name);
  else
    mn_put_call(pass->text, "scale_row", NULL, "in, tape, %zu, %zu, %s_scales", net->features,
                net->features / pass->tables->groups, name);
  if (net->encoded.embedded)
    mn_put_call(pass->text, "embed", NULL, "tape + %zu, %zu, %d, %zu, %s_embedding",
                net->encoded.numbers, net->encoded.embedded, EMBEDDING_UNITS,
                net->encoded.categories, name);
}

/* A layer that works in place, on a copy of its input at `to`. An activation leaves its slopes
 * where its input was, which no other layer's backward pass reads. */
static void put_in_place(Pass *pass, const Layer *layer, const char *from, const char *to,
                         const char *biases) {
  CText *text = pass->text;
  const size_t size = shape_size(layer->out), channels = layer->out.channels;
  const Epilogue epilogue = layer->epilogue;
  mn_put_call(text, "copy_values", layer->text, "%s, %s, %zu", from, to, size);
  if (layer->kind == LAYER_ACTIVATION) {
    mn_put_activation(text, epilogue.activation, to, size, epilogue.slope);
    mn_put_elementwise(text, slopes[epilogue.activation].name,
                       slopes[epilogue.activation].expression, from, size, epilogue.slope);
  } else if (layer->kind == LAYER_RESIDUAL) {
    pass->skip -= size;
    mn_put_call(text, "add_skip", NULL, "%s, skips + %zu, %zu", to, pass->skip, size);
  } else {
    if (layer->kind == LAYER_NORM)
      mn_put_call(text, "normalize", NULL, "%s, %zu, %zu", to, channels, size / channels);
    mn_put_call(text, "affine", NULL, "%s, %zu, %zu, %s, %s", to, channels, size / channels,
                constant(pass, "weights", layer).text, biases);
  }
}

static void put_forward(Pass *pass, const Layer *layer) {
  CText *text = pass->text;
  const size_t inputs = shape_size(layer->in), size = shape_size(layer->out);
  const Phrase weights = constant(pass, "weights", layer), window = constant(pass, "window", layer);
  const Phrase biases =
      layer->bias == NO_TENSOR ? (Phrase){"NULL"} : constant(pass, "biases", layer);
  char from[32], to[32];
  sprintf(from, "tape + %zu", pass->at);
  pass->at += changes_values(layer) ? inputs : 0;
  sprintf(to, "tape + %zu", pass->at);
  if (layer->kind == LAYER_DENSE) {
    mn_put_call(text, "dense", layer->text, "%s, %s, %zu, %zu, %s, %s", from, to, inputs, size,
                weights.text, biases.text);
  } else if (layer->kind == LAYER_CONV) {
    mn_put_call(text, "convolve", layer->text, "%s, %s, &%s, %s, %s", from, to, window.text,
                weights.text, biases.text);
  } else if (is_pool(layer)) {
    mn_put_call(text, "pool", layer->text, "%s, %s, &%s, %d", from, to, window.text,
                layer->kind == LAYER_MAXPOOL);
  } else if (layer->kind == LAYER_FORK) {
    mn_put_call(text, "save_skip", NULL, "%s, skips + %zu, %zu", from, pass->skip, size);
    pass->skip += size;
  } else if (changes_values(layer)) {
    put_in_place(pass, layer, from, to, biases.text);
  }
}

/* ---- Backward ---- */

/* Gives the net's raw outputs the deltas of prediction `o`, times the net's `share`. */
static void put_seed(const Pass *pass) {
  CText *text = pass->text;
  const minnow_model *model = pass->model;
  const size_t outputs = model->net.outputs, levels = outputs_per_target(model);
  const int link = link_of(model);
  if (link == LINK_SOFTMAX) {
    mn_put_call(text, "softmax_backward", NULL, "out, a, %zu, o, share", outputs);
    return;
  }
  mn_put_call(text, "clear_values", NULL, "a, %zu", outputs);
  if (text->defining) {
    if (levels > 1)
      mn_put_routine(text, "size_t sorted_from(");
    return;
  }
  if (levels > 1)
    mn_put(text, "    a[sorted_from(tape + %zu, o, %zu)] = ", pass->at, levels);
  else
    mn_put(text, "    a[%s] = ", outputs < pass->export->model->net.outputs ? "0" : "o");
  if (model->never_negative)
    mn_put(text, "out[o] <= %s_floors[o] ? 0 : ", pass->name);
  if (outputs < pass->export->model->net.outputs)
    mn_put(text, "(o ? 1.0f : -1.0f) * ");
  if (has_target_scaling(model))
    mn_put(text, "%s_spreads[o / %zu] * ", pass->name,
           outputs / max_size(model->target_scaling.groups, 1));
  mn_put(text, "%sshare;\n",
         link == LINK_SIGMOID ? "out[o] * (1 - out[o]) * "
         : link == LINK_EXP   ? "out[o] * "
                              : "");
}

static void put_backward(Pass *pass, const Layer *layer) {
  CText *text = pass->text;
  const size_t inputs = shape_size(layer->in), size = shape_size(layer->out);
  const size_t channels = layer->out.channels, at = pass->at -= changes_values(layer) ? inputs : 0;
  const Phrase weights = constant(pass, "weights", layer), window = constant(pass, "window", layer);
  const char *deltas = pass->deltas, *other = *deltas == 'a' ? "b" : "a";
  if (layer->kind == LAYER_DENSE) {
    mn_put_call(text, "dense_backward", layer->text, "%s, %s, %zu, %zu, %s", deltas,
                pass->deltas = other, inputs, size, weights.text);
  } else if (layer->kind == LAYER_CONV) {
    mn_put_call(text, "convolve_backward", layer->text, "%s, %s, &%s, %s", deltas,
                pass->deltas = other, window.text, weights.text);
  } else if (is_pool(layer)) {
    mn_put_call(text, "pool_backward", layer->text, "tape + %zu, %s, %s, &%s, %d", at, deltas,
                pass->deltas = other, window.text, layer->kind == LAYER_MAXPOOL);
  } else if (layer->kind == LAYER_RESIDUAL) {
    mn_put_call(text, "save_skip", layer->text, "%s, skips + %zu, %zu", deltas, pass->skip, size);
    pass->skip += size;
  } else if (layer->kind == LAYER_FORK) {
    pass->skip -= size;
    mn_put_call(text, "add_skip", NULL, "%s, skips + %zu, %zu", deltas, pass->skip, size);
  } else if (layer->kind == LAYER_NORM || layer->kind == LAYER_BATCHNORM) {
    mn_put_call(text, "affine", layer->text, "%s, %zu, %zu, %s, NULL", deltas, channels,
                size / channels, weights.text);
    if (layer->kind == LAYER_NORM)
      mn_put_call(text, "normalize_backward", NULL, "tape + %zu, %s, %zu, %zu", at, deltas,
                  channels, size / channels);
  } else if (changes_values(layer)) {
    mn_put_call(text, "affine", layer->text, "%s, %zu, 1, tape + %zu, NULL", deltas, size, at);
  }
}

static void put_row_backward(const Pass *pass) {
  const Net *net = &pass->model->net;
  const size_t columns = shape_size(pass->export->input);
  if (pass->tables->rules.fields)
    mn_put_call(pass->text, "encode_row_backward", NULL,
                "in, %s, derivatives + o * %zu, %zu, %s_rules, %s_variables", pass->deltas, columns,
                pass->tables->rules.inputs - net->encoded.embedded, pass->name, pass->name);
  else
    mn_put_call(pass->text, "scale_row_backward", NULL,
                "in, %s, derivatives + o * %zu, %zu, %zu, %s_scales", pass->deltas, columns,
                net->features, net->features / pass->tables->groups, pass->name);
}

/* ---- The functions ---- */

static void put_passes(Pass pass) {
  CText *text = pass.text;
  const Net *net = &pass.model->net;
  put_inputs(&pass);
  for (size_t i = 0; i < net->body_count; i++)
    put_forward(&pass, &net->layers[i]);
  if (!text->defining)
    mn_put(text, "  for (size_t o = 0; o < %zu; o++) {\n", pass.export->model->net.outputs);
  text->depth++;
  put_seed(&pass);
  for (size_t i = net->body_count; i--;)
    put_backward(&pass, &net->layers[i]);
  put_row_backward(&pass);
  text->depth--;
}

static void put_net(CText *text, const Export *export, size_t index) {
  InputTables tables = {0};
  Pass pass = {.text = text,
               .export = export,
               .model = &export->nets[index],
               .tables = &tables,
               .deltas = "a"};
  const Layout layout = layout_of(&pass.model->net);
  sprintf(pass.name, "net%zu", index);
  if (!text->status)
    text->status = mn_input_tables_find(&tables, export, pass.model, takes_doubles(export));
  if (!text->status) {
    text->defining = true;
    put_passes(pass);
    text->defining = false;
    mn_put(text,
           "\nstatic void %s_derive(Row in, float *derivatives, float share, float *out) {\n"
           "  float *tape = out + %zu, *a = tape + %zu, *b = a + %zu",
           pass.name, export->model->net.outputs, layout.tape, layout.deltas);
    if (layout.skips)
      mn_put(text, ", *skips = b + %zu", layout.deltas);
    mn_put(text, ";\n  %s(in, out, tape);\n", pass.name);
    put_passes(pass);
    mn_put(text, "  }\n}\n");
  }
  mn_input_tables_release(&tables);
}

static void put_head(CText *text, const CName *name, bool wide) {
  mn_put(text, "void %s_derivatives%s(const %s *in, float *out, float *derivatives, float *work)",
         name->lower, wide ? "_doubles" : "", wide ? "double" : "float");
}

static void put_entry(CText *text, const Export *export, const CName *name, bool wide) {
  mn_put(text, "\n");
  put_head(text, name, wide);
  mn_put(text, " {\n  Row row = %s;\n",
         !takes_doubles(export) ? "in"
         : wide                 ? "{NULL, in}"
                                : "{in, NULL}");
  mn_put(text, "  %s_predict_%s(in, out, work);\n", name->lower, wide ? "doubles" : "with");
  mn_put(text, "  clear_values(derivatives, (size_t)%s_OUTPUTS * %s_INPUTS);\n", name->upper,
         name->upper);
  for (size_t i = 0; i < export->net_count; i++)
    mn_put(text, "  net%zu_derive(row, derivatives, 1.0f / %zu, work);\n", i, export->net_count);
  mn_put(text, "}\n");
}

void mn_put_derivatives(CText *text, const Export *export, const CName *name) {
  mn_put(text, "\n#ifdef %s_DERIVATIVES\n", name->upper);
  mn_put_routine(text, "void clear_values(");
  for (size_t i = 0; i < export->net_count; i++)
    put_net(text, export, i);
  put_entry(text, export, name, false);
  if (export->coarse_input)
    put_entry(text, export, name, true);
  mn_put(text, "#endif\n");
}

void mn_declare_derivatives(CText *text, const Export *export, const CName *name) {
  const char *upper = name->upper;
  mn_put(text,
         "\n/* These are there only if the source is compiled with -D%s_DERIVATIVES. Beside `out`, "
         "they\n"
         " * fill derivatives[%s_OUTPUTS][%s_INPUTS] with d out / d in, which is 0 for text, a "
         "date or a\n"
         " * missing cell. Each thread needs its own work[%s_DERIVATIVES_WORK]. */\n"
         "#define %s_DERIVATIVES_WORK %zu\n",
         upper, upper, upper, upper, upper, work_size(export));
  for (int wide = 0; wide <= (export->coarse_input > 0); wide++) {
    put_head(text, name, wide);
    mn_put(text, ";\n");
  }
}
