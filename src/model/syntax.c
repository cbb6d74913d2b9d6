/* Reads layers as they are typed, and spells them in the standard way. */
#include "model/syntax.h"

#include "model/neutral.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_SLOPE 0.01F
#define BLANKS " \t\r\n"
#define SEPARATORS BLANKS ","

enum { MOST_ARGUMENTS = 4 };

static const struct {
  const char *name, *form;
  LayerKind kind;
  int activation;
} known[] = {{"dense", "dense(N)", LAYER_DENSE, 0},
             {"conv", "conv(FILTERS,K[,stride=S][,pad=P|same])", LAYER_CONV, 0},
             {"maxpool", "maxpool(K[,stride=S])", LAYER_MAXPOOL, 0},
             {"avgpool", "avgpool(K[,stride=S])", LAYER_AVGPOOL, 0},
             {"dropout", "dropout(P)", LAYER_DROPOUT, 0},
             {"flatten", "flatten", LAYER_FLATTEN, 0},
             {"softmax", "softmax", LAYER_SOFTMAX, 0},
#define X(id, name, ...)                                                                           \
  {name, ACTIVATION_##id == ACTIVATION_LEAKY_RELU ? name "[(SLOPE)]" : name, LAYER_ACTIVATION,     \
   ACTIVATION_##id},
             ACTIVATIONS(X)
#undef X
};

/* A layer as it was typed: `name` or `name(argument, ...)`. */
typedef struct {
  char name[48], arguments[MOST_ARGUMENTS][48];
  size_t count;
  const char *form;
} Word;

/* Blanks may stand anywhere but inside a number or a word. */
static Status read_argument(const char *text, size_t length, Word *word) {
  if (word->count == MOST_ARGUMENTS || length >= sizeof *word->arguments)
    return FAIL(MINNOW_BAD_USAGE, "there is too much in the brackets after \"%s\"", word->name);
  char *start = word->arguments[word->count++], *end = start;
  for (size_t i = 0; i < length; i++) {
    char next = text[i + strspn(text + i, BLANKS)];
    if (!strchr(BLANKS, text[i]) ||
        (end > start && !strchr("=x", end[-1]) && !strchr("=x,)", next)))
      *end++ = text[i];
  }
  *end = '\0';
  return MINNOW_OK;
}

static Status read_word(const char **text, Word *word) {
  const char *at = *text;
  size_t length = strcspn(at, SEPARATORS "(");
  snprintf(word->name, sizeof word->name, "%.*s", (int)length, at);
  at += length + strspn(at + length, BLANKS);
  if (*at == '(') {
    if (at[1 + strcspn(at + 1, "()")] != ')')
      return FAIL(MINNOW_BAD_USAGE, "the \"(\" after \"%s\" is never closed", word->name);
    for (; *at != ')'; at += length) {
      at += 1 + strspn(at + 1, BLANKS);
      length = strcspn(at, ",)");
      if (word->count || *at != ')')
        TRY(read_argument(at, length, word));
    }
    at++;
  }
  *text = at + strspn(at, SEPARATORS);
  return MINNOW_OK;
}

static Status unknown_layer(const char *name) {
  const char *names[COUNT(known)];
  char list[256] = "";
  for (size_t i = 0; i < COUNT(known); i++) {
    names[i] = known[i].name;
    snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "", names[i]);
  }
  uint64_t width;
  if (mn_parse_count(name, &width))
    return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not a layer; write dense(%s)", name, name);
  return FAIL(MINNOW_BAD_USAGE, "\"%s\" is not a layer (there are %s)%s", name, list,
              mn_did_you_mean(name, names, COUNT(known)).text);
}

static Status expect_arguments(const Word *word, size_t least, size_t most) {
  if (word->count >= least && word->count <= most)
    return MINNOW_OK;
  if (!most)
    return FAIL(MINNOW_BAD_USAGE, "%s takes no argument", word->form);
  return FAIL(MINNOW_BAD_USAGE, "%s has too %s arguments; write %s", word->name,
              word->count < least ? "few" : "many", word->form);
}

static Status read_channels(const Word *word, const char *what, Layer *layer) {
  uint64_t count;
  if (!mn_parse_count(word->arguments[0], &count) || !count || count > MAX_PARAMETERS)
    return FAIL(MINNOW_BAD_USAGE, "%s takes a number of %s from 1 to %zu, not \"%s\"", word->name,
                what, MAX_PARAMETERS, word->arguments[0]);
  layer->out.channels = count;
  return MINNOW_OK;
}

/* "3" for both, or "3x1" for down and across. */
static Status read_pair(const char *text, const char *what, uint64_t least, int *y, int *x) {
  char down[48];
  size_t length = strcspn(text, "xX");
  snprintf(down, sizeof down, "%.*s", (int)length, text);
  uint64_t pair[2];
  if (!mn_parse_count(down, &pair[0]) ||
      !mn_parse_count(text[length] ? text + length + 1 : down, &pair[1]) ||
      min_size(pair[0], pair[1]) < least || max_size(pair[0], pair[1]) > MAX_FEATURES)
    return FAIL(MINNOW_BAD_USAGE,
                "the %s is a number from %zu to %zu, or two as in 3x1 (down, across), not \"%s\"",
                what, (size_t)least, MAX_FEATURES, text);
  *y = (int)pair[0];
  *x = (int)pair[1];
  return MINNOW_OK;
}

static Status read_window(const Word *word, size_t first, Layer *layer) {
  Window *window = &layer->window;
  bool conv = layer->kind == LAYER_CONV, strided = false, padded = false;
  TRY(read_pair(word->arguments[first], "size", 1, &window->size_y, &window->size_x));
  window->stride_y = conv ? 1 : window->size_y;
  window->stride_x = conv ? 1 : window->size_x;
  for (size_t i = first + 1; i < word->count; i++) {
    const char *argument = word->arguments[i], *value = argument + strcspn(argument, "=") + 1;
    if (!strided && !strncasecmp(argument, "stride=", strlen("stride="))) {
      strided = true;
      TRY(read_pair(value, "stride", 1, &window->stride_y, &window->stride_x));
    } else if (conv && !padded && !strncasecmp(argument, "pad=", strlen("pad="))) {
      padded = true;
      layer->same = !strcasecmp(value, "same");
      if (!layer->same)
        TRY(read_pair(value, "padding, unless it is \"same\",", 0, &window->pad_y, &window->pad_x));
    } else {
      return FAIL(MINNOW_BAD_USAGE, "%s cannot take \"%s\" there; write %s", word->name, argument,
                  word->form);
    }
  }
  if (layer->same && (window->stride_y > 1 || window->stride_x > 1))
    return FAIL(MINNOW_BAD_USAGE, "pad=same needs a stride of 1; give a number, such as pad=%d",
                window->size_y / 2);
  return MINNOW_OK;
}

static Status read_fraction(const Word *word, const char *what, float *fraction) {
  double number;
  if (!mn_parse_real(word->arguments[0], &number) || !(number >= 0 && (float)number < 1))
    return FAIL(MINNOW_BAD_USAGE, "%s takes %s, at least 0 and below 1, not \"%s\"", word->name,
                what, word->arguments[0]);
  *fraction = fabsf((float)number);
  return MINNOW_OK;
}

static Status read_arguments(const Word *word, Layer *layer) {
  switch (layer->kind) {
  case LAYER_DENSE:
    TRY(expect_arguments(word, 0, 1));
    return word->count ? read_channels(word, "outputs", layer) : MINNOW_OK;
  case LAYER_CONV:
    TRY(expect_arguments(word, 2, 4));
    TRY(read_channels(word, "filters", layer));
    return read_window(word, 1, layer);
  case LAYER_MAXPOOL:
  case LAYER_AVGPOOL:
    TRY(expect_arguments(word, 1, 2));
    return read_window(word, 0, layer);
  case LAYER_DROPOUT:
    TRY(expect_arguments(word, 1, 1));
    return read_fraction(word, "the share to drop, such as 0.2", &layer->epilogue.dropout);
  default:
    if (layer->epilogue.activation != ACTIVATION_LEAKY_RELU)
      return expect_arguments(word, 0, 0);
    TRY(expect_arguments(word, 0, 1));
    layer->epilogue.slope = DEFAULT_SLOPE;
    return word->count ? read_fraction(word, "a slope, such as 0.1", &layer->epilogue.slope)
                       : MINNOW_OK;
  }
}

static Status read_layer(const char **text, Layer *layer) {
  Word word = {0};
  TRY(read_word(text, &word));
  size_t i = 0;
  while (i < COUNT(known) && strcasecmp(known[i].name, word.name) != 0)
    i++;
  if (i == COUNT(known))
    return unknown_layer(word.name);
  *layer = (Layer){.kind = known[i].kind, .epilogue.activation = known[i].activation};
  word.form = known[i].form;
  if (layer->kind == LAYER_SOFTMAX && **text)
    return FAIL(MINNOW_BAD_USAGE, "softmax can only be the last layer");
  return read_arguments(&word, layer);
}

Status mn_layers_read(Net *net, const char *text) {
  TRY(ALLOCATE(net->layers, min_size(strlen(text), MAX_LAYERS)));
  for (text += strspn(text, SEPARATORS); *text; net->layer_count++) {
    if (net->layer_count == MAX_LAYERS)
      return FAIL(MINNOW_BAD_USAGE, "the net has more than the limit of %zu layers", MAX_LAYERS);
    Neutral neutral = neutral_begin(); /* in Turkish, I is not the capital of i */
    Status status = read_layer(&text, &net->layers[net->layer_count]);
    neutral_end(neutral);
    if (status)
      return mn_blame(MINNOW_BAD_USAGE, "layer %zu", net->layer_count);
  }
  return MINNOW_OK;
}

static char *spell_pair(char *end, const char *before, int y, int x) {
  end += sprintf(end, "%s%d", before, y);
  return x == y ? end : end + sprintf(end, "x%d", x);
}

/* The fewest decimals that read back as the same float, with a point in any locale. */
static char *spell_fraction(char *end, float fraction) {
  for (int places = 1;; places++) {
    double digits = round(fraction * pow(10, places)), read;
    int length = sprintf(end, "(0.%0*.0f", places, digits);
    if (places == 60 || (mn_parse_real(end + 1, &read) && (float)read == fraction))
      return end + length;
  }
}

void mn_layer_spell(Layer *layer) {
  const Window *window = &layer->window;
  size_t i = 0;
  while (known[i].kind != layer->kind || known[i].activation != layer->epilogue.activation)
    i++;
  char *bare = stpcpy(layer->text, known[i].name), *end = bare;
  bool conv = layer->kind == LAYER_CONV;
  if (layer->kind == LAYER_DENSE || conv)
    end += sprintf(end, "(%zu", layer->out.channels);
  if (window->size_y) {
    end = spell_pair(end, conv ? "," : "(", window->size_y, window->size_x);
    if (window->stride_y != (conv ? 1 : window->size_y) ||
        window->stride_x != (conv ? 1 : window->size_x))
      end = spell_pair(end, ",stride=", window->stride_y, window->stride_x);
    if (layer->same)
      end = stpcpy(end, ",pad=same");
    else if (window->pad_y || window->pad_x)
      end = spell_pair(end, ",pad=", window->pad_y, window->pad_x);
  }
  if (layer->kind == LAYER_DROPOUT)
    end = spell_fraction(end, layer->epilogue.dropout);
  if (layer->epilogue.activation == ACTIVATION_LEAKY_RELU && layer->epilogue.slope != DEFAULT_SLOPE)
    end = spell_fraction(end, layer->epilogue.slope);
  stpcpy(end, end > bare ? ")" : "");
}
