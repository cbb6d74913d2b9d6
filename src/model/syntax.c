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
  int activation, formula;
  Extent extent;
  bool frozen;
} known[] = {
    {"dense", "dense(N)", .kind = LAYER_DENSE},
    {"conv", "conv(FILTERS,K[,stride=S][,pad=P|same])", .kind = LAYER_CONV},
    {"maxpool", "maxpool(K[,stride=S])", .kind = LAYER_MAXPOOL},
    {"avgpool", "avgpool(K[,stride=S])", .kind = LAYER_AVGPOOL},
    {"conv1d", "conv1d(FILTERS,K[,stride=S][,pad=P|same])", LAYER_CONV, .extent = EXTENT_SEQUENCE},
    {"maxpool1d", "maxpool1d(K[,stride=S])", LAYER_MAXPOOL, .extent = EXTENT_SEQUENCE},
    {"avgpool1d", "avgpool1d(K[,stride=S])", LAYER_AVGPOOL, .extent = EXTENT_SEQUENCE},
    {"globalmaxpool", "globalmaxpool", LAYER_MAXPOOL, .extent = EXTENT_GLOBAL},
    {"globalavgpool", "globalavgpool", LAYER_AVGPOOL, .extent = EXTENT_GLOBAL},
    {"whiten", "whiten(K)", LAYER_CONV, .frozen = true},
    {"batchnorm", "batchnorm[(momentum=M)]", .kind = LAYER_BATCHNORM},
    {"dropout", "dropout(P)", .kind = LAYER_DROPOUT},
    {"flatten", "flatten", .kind = LAYER_FLATTEN},
    {"softmax", "softmax", .kind = LAYER_SOFTMAX},
    {"residual", "residual(LAYERS)", .kind = LAYER_FORK},
    {"layernorm", "layernorm", .kind = LAYER_NORM, .formula = ROWWISE_NORMALIZE},
#define X(id, name, ...)                                                                           \
  {name,                                                                                           \
   ACTIVATION_##id == ACTIVATION_LEAKY_RELU ? name "[(SLOPE)]"                                     \
   : ACTIVATION_##id == ACTIVATION_SIN      ? name "[(W)]"                                         \
                                            : name,                                                     \
   .kind = LAYER_ACTIVATION, .activation = ACTIVATION_##id},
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
  size_t length = strcspn(at, SEPARATORS "()");
  snprintf(word->name, sizeof word->name, "%.*s", (int)length, at);
  at += length + strspn(at + length, BLANKS);
  if (!strcasecmp(word->name, "residual")) { /* whose brackets hold layers */
    word->count = *at == '(';
    at += word->count;
  } else if (*at == '(') {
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
  char list[512] = "";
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
  if (layer->extent == EXTENT_SEQUENCE) {
    if (window->size_y != window->size_x || window->stride_y != window->stride_x ||
        window->pad_y != window->pad_x)
      return FAIL(MINNOW_BAD_USAGE, "%s takes single numbers; write %s", word->name, word->form);
    window->size_y = window->stride_y = 1;
    window->pad_y = 0;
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

static Status read_frequency(const Word *word, float *frequency) {
  double number;
  if (!mn_parse_real(word->arguments[0], &number) ||
      !((float)number > 0 && number <= MOST_FREQUENCY))
    return FAIL(MINNOW_BAD_USAGE,
                "%s takes a frequency such as 30, above 0 and up to %d, not \"%s\"", word->name,
                MOST_FREQUENCY, word->arguments[0]);
  *frequency = (float)number;
  return MINNOW_OK;
}

/* 0 for an activation that takes no argument. */
static float default_slope(int activation) {
  return activation == ACTIVATION_LEAKY_RELU ? DEFAULT_SLOPE : activation == ACTIVATION_SIN ? 1 : 0;
}

static Status read_slope(const Word *word, Epilogue *epilogue) {
  epilogue->slope = default_slope(epilogue->activation);
  TRY(expect_arguments(word, 0, epilogue->slope > 0));
  if (!word->count)
    return MINNOW_OK;
  return epilogue->activation == ACTIVATION_SIN
             ? read_frequency(word, &epilogue->slope)
             : read_fraction(word, "a slope, such as 0.1", &epilogue->slope);
}

static Status read_momentum(const Word *word, float *momentum) {
  *momentum = DEFAULT_MOMENTUM;
  TRY(expect_arguments(word, 0, 1));
  if (!word->count)
    return MINNOW_OK;
  const char *argument = word->arguments[0];
  double number;
  if (strncasecmp(argument, "momentum=", strlen("momentum=")) != 0 ||
      !mn_parse_real(argument + strlen("momentum="), &number) || !(number >= 0 && number <= 1))
    return FAIL(MINNOW_BAD_USAGE,
                "%s takes a momentum from 0 to 1, as in batchnorm(momentum=0.4), not \"%s\"",
                word->name, argument);
  *momentum = fabsf((float)number);
  return MINNOW_OK;
}

static Status read_arguments(const Word *word, Layer *layer) {
  switch (layer->kind) {
  case LAYER_DENSE:
    TRY(expect_arguments(word, 0, 1));
    return word->count ? read_channels(word, "outputs", layer) : MINNOW_OK;
  case LAYER_CONV:
    if (layer->frozen) {
      TRY(expect_arguments(word, 1, 1));
      return read_window(word, 0, layer);
    }
    TRY(expect_arguments(word, 2, 4));
    TRY(read_channels(word, "filters", layer));
    return read_window(word, 1, layer);
  case LAYER_MAXPOOL:
  case LAYER_AVGPOOL:
    if (layer->extent == EXTENT_GLOBAL)
      break;
    TRY(expect_arguments(word, 1, 2));
    return read_window(word, 0, layer);
  case LAYER_DROPOUT:
    TRY(expect_arguments(word, 1, 1));
    return read_fraction(word, "the share to drop, such as 0.2", &layer->epilogue.dropout);
  case LAYER_FORK:
    return expect_arguments(word, 1, 1);
  case LAYER_ACTIVATION:
    return read_slope(word, &layer->epilogue);
  case LAYER_BATCHNORM:
    return read_momentum(word, &layer->momentum);
  case LAYER_FLATTEN:
  case LAYER_SOFTMAX:
  case LAYER_NORM:
  case LAYER_RESIDUAL:
    break;
  }
  return expect_arguments(word, 0, 0);
}

static Status read_layer(const char **text, Layer *layer) {
  Word word = {0};
  TRY(read_word(text, &word));
  size_t i = 0;
  while (i < COUNT(known) && strcasecmp(known[i].name, word.name) != 0)
    i++;
  if (i == COUNT(known))
    return unknown_layer(word.name);
  layer->kind = known[i].kind;
  layer->epilogue.activation = known[i].activation;
  layer->formula = known[i].formula;
  layer->extent = known[i].extent;
  layer->frozen = known[i].frozen;
  word.form = known[i].form;
  if (layer->kind == LAYER_SOFTMAX && **text)
    return FAIL(MINNOW_BAD_USAGE, "softmax can only be the last layer");
  return read_arguments(&word, layer);
}

/* The residual blocks that are open, after the net itself. */
typedef struct {
  size_t depth;
  size_t forks[MAX_NESTING + 1];  /* the index of each one's fork */
  size_t counts[MAX_NESTING + 1]; /* of the layers that each has numbered */
} Nesting;

static Status open_layer(Net *net, Nesting *open, const char **text) {
  Layer *layer = &net->layers[net->layer_count];
  const char *block = open->depth ? net->layers[open->forks[open->depth]].number : "";
  sprintf(stpcpy(layer->number, block), "%s%zu", open->depth ? ".body." : "",
          open->counts[open->depth]++);
  layer->depth = open->depth;
  if (**text == ')')
    return FAIL(MINNOW_BAD_USAGE, "a \")\" closes nothing");
  if (**text == '(')
    return FAIL(MINNOW_BAD_USAGE, "a \"(\" follows no layer's name");
  Neutral neutral = neutral_begin(); /* in Turkish, I is not the capital of i */
  Status status = read_layer(text, layer);
  neutral_end(neutral);
  if (status || layer->kind != LAYER_FORK)
    return status;
  if (**text == ')')
    return FAIL(MINNOW_BAD_USAGE, "residual has no layers in its brackets");
  if (open->depth == MAX_NESTING)
    return FAIL(MINNOW_BAD_USAGE, "residual is nested past the limit of %d deep", MAX_NESTING);
  open->forks[++open->depth] = net->layer_count;
  open->counts[open->depth] = 0;
  return MINNOW_OK;
}

static void close_block(Net *net, Nesting *open) {
  size_t first = open->forks[open->depth--];
  Layer *fork = &net->layers[first], *end = &net->layers[net->layer_count];
  *end = *fork;
  end->kind = LAYER_RESIDUAL;
  end->partner = first;
  fork->partner = net->layer_count;
}

/* A norm is two operations or has four tensors, and so counts twice towards the limit, as a
 * residual block does. */
Status mn_layers_read(Net *net, const char *text) {
  Nesting open = {0};
  size_t norms = 0;
  TRY(ALLOCATE(net->layers, min_size(strlen(text), MAX_LAYERS + 1)));
  for (text += strspn(text, SEPARATORS); *text; net->layer_count++) {
    const Layer *layer = &net->layers[net->layer_count];
    if (*text == ')' && open.depth) {
      close_block(net, &open);
      text += 1 + strspn(text + 1, SEPARATORS);
    } else if (open_layer(net, &open, &text)) {
      return mn_blame(MINNOW_BAD_USAGE, "layer %s", layer->number);
    }
    norms += layer->kind == LAYER_NORM || layer->kind == LAYER_BATCHNORM;
    if (net->layer_count + norms >= MAX_LAYERS)
      return FAIL(MINNOW_BAD_USAGE, "the net has more than the limit of %zu layers", MAX_LAYERS);
  }
  return open.depth
             ? FAIL(MINNOW_BAD_USAGE, "layer %s: the \"(\" after \"residual\" is never closed",
                    net->layers[open.forks[open.depth]].number)
             : MINNOW_OK;
}

static char *spell_pair(char *end, const char *before, int y, int x) {
  end += sprintf(end, "%s%d", before, y);
  return x == y ? end : end + sprintf(end, "x%d", x);
}

/* The fewest decimals that read back as the same float, with a point in any locale. */
static char *spell_decimal(char *end, const char *before, float number) {
  end = stpcpy(end, before);
  double whole = floorf(number), read;
  for (int places = 0;; places++) {
    double digits = round((number - whole) * pow(10, places));
    int length = sprintf(end, places ? "%.0f.%0*.0f" : "%.0f", whole, places, digits);
    if (places == 60 ||
        ((places || whole > 0) && mn_parse_real(end, &read) && (float)read == number))
      return end + length;
  }
}

void mn_layer_spell(Layer *layer) {
  Window *window = &(Window){0};
  if (layer->extent != EXTENT_GLOBAL)
    *window = layer->window;
  if (layer->extent == EXTENT_SEQUENCE) /* so that each pair is spelled as one number */
    window->size_y = window->size_x, window->stride_y = window->stride_x,
    window->pad_y = window->pad_x;
  if (layer->kind == LAYER_FORK || layer->kind == LAYER_RESIDUAL) {
    stpcpy(layer->text, layer->kind == LAYER_FORK ? "residual(" : ")");
    return;
  }
  size_t i = 0;
  while (known[i].kind != layer->kind || known[i].activation != layer->epilogue.activation ||
         known[i].formula != layer->formula || known[i].extent != layer->extent ||
         known[i].frozen != layer->frozen)
    i++;
  char *bare = stpcpy(layer->text, known[i].name), *end = bare;
  bool conv = layer->kind == LAYER_CONV;
  if (is_matmul(layer) && !layer->frozen)
    end += sprintf(end, "(%zu", layer->out.channels);
  if (window->size_y) {
    end = spell_pair(end, end > bare ? "," : "(", window->size_y, window->size_x);
    if (window->stride_y != (conv ? 1 : window->size_y) ||
        window->stride_x != (conv ? 1 : window->size_x))
      end = spell_pair(end, ",stride=", window->stride_y, window->stride_x);
    if (layer->same)
      end = stpcpy(end, ",pad=same");
    else if (window->pad_y || window->pad_x)
      end = spell_pair(end, ",pad=", window->pad_y, window->pad_x);
  }
  if (layer->kind == LAYER_DROPOUT)
    end = spell_decimal(end, "(", layer->epilogue.dropout);
  if (layer->kind == LAYER_BATCHNORM && layer->momentum != DEFAULT_MOMENTUM)
    end = spell_decimal(end, "(momentum=", layer->momentum);
  if (layer->epilogue.slope != default_slope(layer->epilogue.activation))
    end = spell_decimal(end, "(", layer->epilogue.slope);
  stpcpy(end, end > bare ? ")" : "");
}

char *mn_layers_join(const Layer *layers, size_t count, char *text) {
  for (size_t i = 0; i < count; i++) {
    bool apart = i && layers[i - 1].kind != LAYER_FORK && layers[i].kind != LAYER_RESIDUAL;
    text = stpcpy(stpcpy(text, apart ? " " : ""), layers[i].text);
  }
  return text;
}
