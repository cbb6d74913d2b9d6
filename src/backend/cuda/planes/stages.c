/* Finds where a net's trunk ends, and fuses its operations into stages. */
#include "backend/cuda/planes/trunk.h"

static bool is_rowwise(const Op *op, int formula) {
  return op->kind == OP_ROWWISE && op->formula == formula;
}

static bool is_windowed(const Op *op) {
  return op->kind == OP_CONV || op->kind == OP_POOL;
}

static bool reads_nchw(const Op *op) {
  return op->in == 0 && (op->kind == OP_TRANSPOSE || op->kind == OP_AUGMENT);
}

/* The shape of the net's input, from the first window over it; or NULL. */
static const Window *first_window(const OpList *list) {
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    if (is_windowed(op))
      return &op->window;
  return NULL;
}

/* A trunk has a convolution, and ends neither inside a residual block nor before a fused pool. */
size_t mn_trunk_end(const OpList *list, size_t limit) {
  const Window *window = first_window(list);
  size_t end = 0, open = 0, channels = window ? (size_t)window->channels : 0;
  bool convolves = false;
  for (const Op *op = list->ops + 1; op->out == (size_t)(op - list->ops) && op->out < limit; op++) {
    if (is_windowed(op))
      channels = (size_t)op->window.out_channels;
    else if (is_rowwise(op, ROWWISE_FORK))
      open++;
    else if (is_rowwise(op, ROWWISE_ADD))
      open--;
    else if (op->kind == OP_BATCHNORM ? op->units != channels
                                      : op->kind != OP_ACTIVATE && !reads_nchw(op))
      break;
    convolves |= op->kind == OP_CONV;
    if (convolves && !open && !(op->kind == OP_CONV && op->fused))
      end = op->out;
  }
  return end;
}

static bool does_nothing(Epilogue epilogue) {
  return epilogue.activation == ACTIVATION_IDENTITY && !(epilogue.dropout > 0);
}

static TrunkStage *add_stage(Trunk *trunk, int kind, size_t value) {
  TrunkStage *stage = &trunk->stages[trunk->stage_count++];
  *stage = (TrunkStage){
      .shape = {.kind = kind, .channels = stage[-1].shape.channels}, .first = value, .last = value};
  stage->shape.places = stage[-1].shape.places;
  return stage;
}

/* Makes an operation the last of a stage. A ReLU before a fused pool moves to after it. */
static void end_with(TrunkStage *stage, const Op *op) {
  const int activation = stage->memory.epilogue.activation;
  stage->last = op->out;
  stage->memory.epilogue = op->epilogue;
  if (activation)
    stage->memory.epilogue.activation = activation;
  if (is_windowed(op)) {
    stage->shape.channels = op->window.out_channels;
    stage->shape.places = op->window.out_height * op->window.out_width;
  }
}

static bool fuses_pool(const TrunkStage *conv, const Op *pool) {
  const int activation = conv->memory.epilogue.activation;
  return pool->fused && !pool->average && pool->window.size_y == 2 && pool->window.size_x == 2 &&
         (!activation || (activation == ACTIVATION_RELU && !pool->epilogue.activation));
}

static TrunkStage *add_layer(Trunk *trunk, const Op *op) {
  TrunkStage *stage = add_stage(trunk,
                                op->kind == OP_CONV        ? STAGE_CONV
                                : op->kind == OP_POOL      ? STAGE_POOL
                                : op->kind == OP_BATCHNORM ? STAGE_BATCHNORM
                                                           : STAGE_COPY,
                                op->out);
  stage->shape.window = op->window;
  stage->shape.averages = op->average;
  stage->shape.biased = op->kind == OP_CONV && op->bias != NO_TENSOR;
  stage->shape.by_batch = stage[-1].shape.measured = op->by_batch;
  return stage;
}

static void set_input(StageShape *input, const Window *image, int taps, int stride, int pad,
                      int width) {
  input->window = (Window){.channels = image->channels,
                           .height = image->height,
                           .width = image->width,
                           .out_width = width,
                           .stride_x = stride,
                           .pad_x = pad};
  input->channels = taps * image->channels;
  input->places = image->height * width;
}

/* A few channels would leave most of an octet empty. So the first stage does im2col along each
 * row, and the first convolution is left with one column of taps. Its weights keep their order. */
static void fold_input(TrunkStage *input) {
  Window *conv = &input[1].shape.window;
  if (input[1].shape.kind != STAGE_CONV || input->shape.joined ||
      !does_nothing(input->memory.epilogue) ||
      octets_in(conv->size_x * conv->channels) >= conv->size_x)
    return;
  set_input(&input->shape, conv, conv->size_x, conv->stride_x, conv->pad_x, conv->out_width);
  conv->channels = input->shape.channels;
  conv->width = conv->out_width;
  conv->size_x = conv->stride_x = 1;
  conv->pad_x = 0;
}

/* A fork has no stage of its own, unless it has an epilogue or follows another. */
void mn_trunk_find_stages(const OpList *list, Trunk *trunk) {
  const Window *input = first_window(list);
  TrunkStage *stage = trunk->stages;
  size_t forked[MAX_NESTING] = {0}, open = 0; /* the stages that the open blocks began at */
  *stage = (TrunkStage){.shape.kind = STAGE_INPUT};
  set_input(&stage->shape, input, 1, 1, 0, input->width);
  trunk->stage_count = 1;
  for (const Op *op = list->ops + 1; op <= list->ops + trunk->last; op++) {
    if (reads_nchw(op)) {
      stage->shape.augments = op->kind == OP_AUGMENT;
    } else if (op->kind == OP_POOL && fuses_pool(stage, op)) {
      stage->shape.pooled = true;
    } else if (is_rowwise(op, ROWWISE_FORK)) {
      if (stage->shape.joined)
        stage = add_stage(trunk, STAGE_COPY, op->out - 1);
      stage->shape.joined = true;
      forked[open++] = (size_t)(stage - trunk->stages);
      if (does_nothing(op->epilogue))
        continue;
      stage = add_layer(trunk, op);
    } else if (is_rowwise(op, ROWWISE_ADD)) {
      const StageShape *last = &stage->shape;
      if (last->adds || last->joined || last->pooled || !does_nothing(stage->memory.epilogue))
        stage = add_layer(trunk, op);
      stage->shape.adds = true;
      stage->skip = forked[--open];
      trunk->stages[stage->skip].adder = (size_t)(stage - trunk->stages);
    } else {
      stage = add_layer(trunk, op);
    }
    end_with(stage, op);
  }
  stage->shape.is_last = true;
  fold_input(trunk->stages);
  stage[1] = (TrunkStage){.shape.kind = STAGE_EXIT, .first = trunk->last};
  for (stage = trunk->stages; stage->shape.kind != STAGE_EXIT; stage++) {
    stage->shape.activation = stage->memory.epilogue.activation;
    stage->shape.drops = stage->memory.epilogue.dropout > 0;
    stage->shape.trained = list->ops[stage->last].keeps_derivatives;
  }
}
