/* The header of a C export: what goes in, what comes out, and the calls. */
#include "export/c_text.h"

static void put_shape(CText *text, const char *array, Shape shape) {
  mn_put(text, " *\n * %s[%zu]", array, shape.channels);
  if (shape.height)
    mn_put(text, "[%zu][%zu] (channels, height, width)", shape.height, shape.width);
}

static void put_column(CText *text, const char *array, size_t index, const minnow_column *column) {
  mn_put(text, " *   %s[%zu]  ", array, index);
  if (column->name)
    mn_put_quoted(text, column->name);
  else
    mn_put(text, "column %zu", column->position);
}

static void put_inputs(CText *text, const Export *export) {
  const Schema *schema = &export->model->schema;
  put_shape(text, "in", export->input);
  mn_put(text, " is one row, in the units of the training data%s.\n",
         export->nets->scaling.divisor == 255 ? ": 0 to 255" : "");
  if (schema->input_count) {
    mn_put(text, " * NAN");
    for (size_t i = 0; i < export->sentinel_count; i++) {
      mn_put(text, " or ");
      mn_put_real(text, export->sentinels[i], true);
    }
    mn_put(text, " stands for a missing cell.\n");
  }
  if (export->has_text)
    mn_put(text, " * Text is given as the number of its category, and any other text as -1%s.\n",
           export->sentinel_count ? ";\n * in a column of text, neither is ever missing" : "");
  for (size_t i = 0; i < schema->input_count; i++) {
    const Field *field = &schema->inputs[i];
    put_column(text, "in", i, &field->about);
    if (field->is_date)
      mn_put(text, " in seconds from the start of 1970, or for a time alone from midnight");
    if (field->about.categorical && !numbered(field))
      mn_put(text, " is text with no category, and is ignored");
    for (size_t number = 0; number < numbered(field); number++) {
      mn_put(text, "\n *     %6zu  ", number);
      mn_put_quoted(text, category_of(field, number));
    }
    mn_put(text, "\n");
  }
}

/* An autoencoder has an output for each number, each category and each part of a date. */
static void put_features(CText *text, const Schema *schema) {
  static const char *const parts[] = {"month", "weekday", "hour"};
  EACH_VARIABLE (variable, schema, mn_variable_count(schema, 0)) {
    const Names *categories = &variable.field->categories;
    for (size_t i = 0; i < variable.width; i++) {
      put_column(text, "out", variable.feature + i, &variable.field->about);
      if (is_date_part(variable))
        mn_put(text, ": its %s", parts[variable.part]);
      if (is_text(variable))
        mn_put(text, ": near 1 for %s", i < categories->count ? "" : "a rare category");
      if (is_text(variable) && i < categories->count)
        mn_put_quoted(text, categories->names[i]);
      mn_put(text, "\n");
    }
  }
}

static void put_outputs(CText *text, const Export *export) {
  const minnow_model *model = export->model;
  const Schema *schema = &model->schema;
  size_t outputs = model->net.outputs, classes = model->classes.count;
  int target = loss_target(model->net.loss);
  bool amounts = target == TARGET_AMOUNT || target == TARGET_COUNT;
  put_shape(text, "out", export->output);
  mn_put(text, " gets %s.\n",
         classes > outputs       ? "the probability of the later of two classes"
         : classes               ? "the probability of each class"
         : is_autoencoder(model) ? "the reconstruction of the row, in its own units"
         : amounts               ? "the targets, in their own units"
                                 : "a probability for each target");
  for (size_t i = 0; classes && i < outputs; i++) {
    mn_put(text, " *   out[%zu]  ", i);
    mn_put_quoted(text, model->classes.names[classes - outputs + i]);
    mn_put(text, "\n");
  }
  if (is_autoencoder(model))
    put_features(text, &export->nets->schema);
  size_t each = outputs_per_target(model);
  for (size_t i = 0; i < model->loss_arguments.quantiles; i++)
    mn_put(text, "%s%s%s", i ? ", " : " * Each target has an output for each of the quantiles ",
           mn_exact_real_text(model->loss_arguments.values[i]).text, i + 1 < each ? "" : ".\n");
  for (size_t i = 0; !classes && i < schema->target_count * each; i++) {
    put_column(text, "out", i, &schema->targets[i / each].about);
    mn_put(text, "\n");
  }
}

void mn_put_header(CText *text, const Export *export, const CName *name) {
  const minnow_model *model = export->model;
  const char *lower = name->lower, *upper = name->upper;
  size_t work = mn_work_size(export), classes = model->classes.count;
  mn_put(text, C_MARK ": %s\n", model->net.text);
  put_inputs(text, export);
  put_outputs(text, export);
  mn_put(text, " */\n#ifndef %s_EXPORT_H\n#define %s_EXPORT_H\n\n", upper, upper);
  if (export->int8)
    mn_put(text, "#include <stdint.h>\n\n");
  mn_put(text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  mn_put(text, "#define %s_INPUTS %zu\n", upper, shape_size(export->input));
  mn_put(text, "#define %s_OUTPUTS %zu\n", upper, model->net.outputs);
  mn_put(text, "#define %s_WORK %zu\n\n", upper, work);
  if (classes)
    mn_put(text, "#define %s_CLASSES %zu\nextern const char *const %s_classes[%s_CLASSES];\n\n",
           upper, classes, lower, upper);
  mn_put(text,
         "/* Any number of threads may call it at once. `in` and `out` must not overlap. Its work\n"
         " * takes %s of the ",
         mn_bytes_text((double)(work * sizeof(float))).text);
  if (works_on_stack(export))
    mn_put(text, "stack");
  else
    mn_put(text,
           "heap, and if that is refused every output is NAN. Compiled with\n"
           " * -D%s_NO_HEAP it works in a static array instead, and serves one thread at a time",
           upper);
  mn_put(text, ". */\nvoid %s_predict(const float *in, float *out);\n", lower);
  mn_put(text,
         "/* The same, in the caller's work[%s_WORK]. Each thread needs its own. */\n"
         "void %s_predict_with(const float *in, float *out, float *work);\n",
         upper, lower);
  if (export->coarse_input)
    mn_put(text,
           "/* %s: a float is too coarse for the large numbers of in[%zu]. */\n"
           "void %s_predict_doubles(const double *in, float *out, float *work);\n",
           export->coarse_output ? "The same from doubles" : "Prefer this one",
           export->coarse_input - 1, lower);
  if (export->coarse_output)
    mn_put(text,
           "/* Prefer this one: a float is too coarse for the large numbers of out[%zu]. */\n"
           "void %s_predict_precise(const double *in, double *out, float *work);\n",
           export->coarse_output - 1, lower);
  mn_declare_derivatives(text, export, name);
  if (export->int8)
    mn_put_int8_header(text, export, name);
  mn_put(text, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
}
