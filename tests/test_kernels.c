/* What can be tried of the CUDA backend without a card: its kernels compile for several generations
 * and shapes, and the cache survives damage. Skipped where there is no NVRTC. */
#include "backend/cuda/modules.h"
#include "backend/cuda/tiles/format.h"
#include "backend/gpu/cache.h"
#include "support/files.h"
#include "support/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

enum { NEWEST_DRIVER = 13 };

static char folder[] = "/tmp/minnow-cache-XXXXXX";

static void assert_compiles(int generation, const char *source) {
  Compiler compiler;
  void *cubin = NULL;
  assert_ok(mn_compiler_find(NEWEST_DRIVER, generation, &compiler));
  assert_ok(mn_compile(&compiler, 1, &source, &cubin));
  assert_memory_equal(cubin, "\177ELF", 4);
  free(cubin);
}

/* Every kernel's source is made, but a sampled run compiles only some. */
static void try_kernel(int generation, const char *source) {
  static size_t number;
  Sample sample = sample_asked();
  if (number++ % sample.every == sample.first % sample.every)
    assert_compiles(generation, source);
}

static const Device cards[] = {
    {.generation = 90,
     .multiprocessors = 132,
     .block_memory = 232448,
     .largest_cluster = LARGEST_CLUSTER,
     .group = {256, 232448}},
    {.generation = 75, .multiprocessors = 100, .block_memory = 65536, .group = {256, 0}}};

static const Device generations[] = {
    {.generation = 75, .multiprocessors = 40, .block_memory = 65536},
    {.generation = 80, .multiprocessors = 108, .block_memory = 166912},
    {.generation = 86, .multiprocessors = 84, .block_memory = 101376},
    {.generation = 89, .multiprocessors = 128, .block_memory = 101376},
    {.generation = 90, .multiprocessors = 132, .block_memory = 232448, .has_wgmma = true},
    {.generation = 120, .multiprocessors = 170, .block_memory = 101376}};

static void the_walk_compiles(void **state) {
  (void)state;
  Trial trial;
  trial_make(&trial, (Recipe){"conv(32,3) relu maxpool(2) conv(5,2x3,pad=same) relu maxpool(2) "
                              "conv(4,1) gelu avgpool(2) "
                              "conv(3,2,stride=2) dense(2)",
                              .image = {3, 20, 21}, .rows = 9, .batch = 9});
  for (const Device *card = cards; card < cards + COUNT(cards); card++) {
    bool used[ALL_KERNELS] = {false};
    memset(used, true, KERNEL_COUNT);
    mn_gpu_mark_kernels(&trial.job, card->group, 0, &trial.graph.step, used);
    for (size_t i = 0; i < ALL_KERNELS; i++)
      if (used[i]) {
        Source source = mn_graph_kernel_source(&trial.job, card->group, i);
        assert_true(source.shared_bytes <= card->block_memory);
        if (card == cards || i % 3 == 0) /* most are the same source on either card */
          try_kernel(card->generation, source.text);
      }
  }
  trial_release(&trial);
}

static void the_resident_kernels_compile(void **state) {
  (void)state;
  static const struct {
    Fit *fit;
    Recipe recipe;
  } cases[] = {
      {mn_fit_by_units, {"dense(10)", .features = 784, .rows = 100, .batch = 100, .no_bias = true}},
      {mn_fit_by_units,
       {"dense(400) relu dense(10)", .features = 784, .rows = 100, .batch = 100, .no_bias = true}},
      {mn_fit_by_units,
       {"dropout(0.1) dense(200) gelu dropout(0.2) dense(100) relu dense(10)", .features = 784,
        .rows = 77, .batch = 77, .optimizer = OPTIMIZER_MOMENTUM}},
      {mn_fit_by_units,
       {"dense(5) dense(200) tanh dense(3) dense(40) softmax", .features = 301, .rows = 300,
        .batch = 300, .floats = true, .standardised = true, .weighted = true, .loss = LOSS_MSE,
        .optimizer = OPTIMIZER_ADAM}},
      {mn_fit_by_rows,
       {"dense(64) tanh dense(64) tanh dense(4)", .features = 32, .rows = 256, .batch = 256,
        .floats = true, .standardised = true, .loss = LOSS_MSE, .optimizer = OPTIMIZER_ADAM}},
      {mn_fit_by_rows,
       {"relu dense(9) dropout(0.5) silu dense(3)", .features = 5, .rows = 999, .batch = 999,
        .weighted = true}},
      {mn_fit_by_rows,
       {"conv(6,3) gelu avgpool(2) conv(9,3,pad=1) relu maxpool(2) dense(3)", .image = {3, 12, 12},
        .rows = 9, .batch = 9}},
      {mn_fit_per_thread,
       {"dense(4) tanh dense(1) sigmoid", .features = 2, .rows = 4, .batch = 4, .floats = true,
        .standardised = true, .loss = LOSS_MSE}},
      {mn_fit_per_block,
       {"dense(32) relu dropout(0.2) dense(10)", .features = 784, .rows = 300, .batch = 300,
        .optimizer = OPTIMIZER_ADAM}},
      {mn_fit_by_rows,
       {"dense(9) residual(layernorm sin(2) dense(9)) layernorm", .features = 5, .rows = 40,
        .batch = 40, .loss = LOSS_HUBER}},
      {mn_fit_per_block,
       {"layernorm residual(dense(20) mish dense(7)) dense(3)", .features = 7, .rows = 40,
        .batch = 40, .loss = LOSS_QUANTILE, .optimizer = OPTIMIZER_NESTEROV}},
  };
  for (size_t i = 0; i < COUNT(cases) * COUNT(cards); i++) {
    const Device *card = &cards[i % COUNT(cards)];
    Trial trial;
    Resident resident;
    Fit *fit = cases[i / COUNT(cards)].fit;
    if (fit == mn_fit_per_block && !card->group.tensor_memory)
      continue;
    trial_make(&trial, cases[i / COUNT(cards)].recipe);
    const char *misfit = fit(card, &trial.job, &resident);
    if (misfit)
      fail_msg("%s on sm_%d: %s", trial.recipe.layers, card->generation, misfit);
    assert_true(resident.blocks <= (size_t)card->multiprocessors);
    try_kernel(card->generation, resident.source);
    trial_release(&trial);
  }
}

/* Each card takes each plan, at either precision, within its shared memory; or has too old a core.
 */
static void the_tiles_kernel_compiles_for_each_card(void **state) {
  (void)state;
  static const struct {
    Fit *fit;
    Recipe recipe;
  } cases[] = {
      {mn_fit_fused, {"dense(32) relu dense(3)", .features = 20, .rows = 9000, .batch = 9000}},
      {mn_fit_streamed,
       {"dense(200) gelu dropout(0.1) dense(130) relu dense(2)", .features = 9, .rows = 99,
        .batch = 99, .weighted = true}},
      {mn_fit_tiled,
       {"dense(600) relu dense(1)", .features = 99, .rows = 4000, .batch = 4000, .floats = true,
        .loss = LOSS_MAE, .optimizer = OPTIMIZER_ADAM}},
      {mn_fit_fused_pass,
       {"dense(128) sigmoid dense(32)", .features = 64, .rows = 999, .batch = 999}},
      {mn_fit_tiled_pass, {"dense(300) tanh dense(60)", .features = 5, .rows = 99, .batch = 99}}};
  for (size_t number = 0; number < COUNT(cases); number++) {
    Trial trial;
    trial_make(&trial, cases[number].recipe);
    for (size_t i = 0; i < 2 * COUNT(generations); i++) {
      const Device *card = &generations[i / 2];
      Resident resident;
      trial.job.precision = i % 2 ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
      const char *misfit = cases[number].fit(card, &trial.job, &resident);
      if (!misfit != (card->generation >= TENSOR_GENERATION))
        fail_msg("%s on sm_%d: %s", trial.recipe.layers, card->generation,
                 misfit ? misfit : "fits");
      assert_true(misfit || resident.shared_bytes + sizeof(TiledState) <= card->block_memory);
      size_t turn = i / 2 + number; /* compiling them all would take minutes */
      if (!misfit && turn % 2 == i % 2 && (card->generation == 90 || turn % 3 == 0))
        try_kernel(card->generation, resident.source);
    }
    trial_release(&trial);
  }
}

/* Returns a letter for each of a trunk's kernels: its kind's, in lower case backward, or u for an
 * update. It compiles one in `every`. */
static Phrase try_trunk(const Device *card, const Trunk *trunk, size_t every) {
  static size_t turn;
  Phrase initials = {""};
  for (size_t i = 0; i < trunk->kernel_count; i++) {
    const KernelShape *shape = &trunk->kernels[i].shape;
    initials.text[i] = (shape->pass == FORWARD  ? "ICPBYE"
                        : shape->pass == UPDATE ? ".u"
                                                : "icpbye")[shape->own.kind];
    assert_true(mn_trunk_shared_bytes(shape) < card->block_memory);
    char *source;
    assert_ok(mn_trunk_source(trunk, &trunk->kernels[i], &source));
    if (turn++ % every == 0)
      try_kernel(card->generation, source);
    free(source);
  }
  return initials;
}

/* Activations, skip connections and max-pools of 2 take no kernels of their own, and the trunk ends
 * before a window that does not fit. */
static void a_trunk_is_fused_and_compiles_for_each_card(void **state) {
  (void)state;
  Trial trial;
  trial_make(&trial,
             (Recipe){"conv(24,3) relu maxpool(2) residual(conv(24,3,pad=1) batchnorm) gelu "
                      "dropout(0.1) avgpool(1) conv(3,9) dense(2)",
                      .image = {3, 22, 22}, .rows = 50, .batch = 50});
  for (size_t i = 0; i < 2 * COUNT(generations); i++) {
    const Device *card = &generations[i / 2];
    Trunks trunks = {0};
    const char *misfit;
    trial.job.precision = i % 2 ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
    assert_ok(mn_planes_fit(card, &trial.job, &trunks, &misfit));
    assert_int_equal(!misfit, card->generation >= TENSOR_GENERATION);
    if (!misfit) {
      const size_t every = card->has_wgmma ? 2 : 7; /* compiling them all would take a minute */
      assert_string_equal(try_trunk(card, &trunks.of[STEP_TRUNK], every).text, "ICCBPepbcuu");
      assert_string_equal(try_trunk(card, &trunks.of[PASS_TRUNK], 7).text, "ICCBP");
    }
    mn_planes_release(&trunks);
  }
  trial_release(&trial);
}

static void a_fault_in_a_kernel_shows_the_log(void **state) {
  (void)state;
  Compiler compiler;
  void *cubin = NULL;
  const char *source = "int x = nonsense;";
  assert_ok(mn_compiler_find(NEWEST_DRIVER, 90, &compiler));
  assert_int_equal(mn_compile(&compiler, 1, &source, &cubin), MINNOW_DEVICE_FAILED);
  assert_non_null(strstr(minnow_error(), "nonsense"));
}

static void a_damaged_or_unwritable_cache_is_only_a_miss(void **state) {
  (void)state;
  size_t size = 0;
  mn_cache_write(1, "kernel", 6);
  char *bytes = mn_cache_read(1, &size), path[64];
  assert_int_equal(size, 6);
  assert_memory_equal(bytes, "kernel", 6);
  free(bytes);
  snprintf(path, sizeof path, "%s/%016d", folder, 1);
  for (off_t length = 13; length >= 0; length--) {
    assert_int_equal(truncate(path, length), 0);
    assert_null(mn_cache_read(1, &size));
  }
  setenv("MINNOW_CACHE", "/dev/null/cache", 1);
  assert_compiles(90, "__global__ void nothing() {}");
  setenv("MINNOW_CACHE", folder, 1);
}

static void the_cache_keeps_what_was_used_last_and_files_of_others(void **state) {
  (void)state;
  enum { ENTRY_BYTES = sizeof(uint64_t) + 6 };
  char path[64];
  size_t size;
  mn_cache_prune(0);
  for (int key = 1; key <= 4; key++) {
    mn_cache_write((uint64_t)key, "kernel", 6);
    snprintf(path, sizeof path, "%s/%016d", folder, key);
    if (key == 2)
      assert_int_equal(truncate(path, 0), 0);
    assert_int_equal(utime(path, &(struct utimbuf){key, key}), 0);
  }
  free(mn_cache_read(1, &size));
  mn_cache_prune(2 * (size_t)ENTRY_BYTES);
  for (int key = 1; key <= 4; key++) {
    snprintf(path, sizeof path, "%s/%016d", folder, key);
    assert_int_equal(!access(path, F_OK), key != 3);
  }
}

int main(void) {
  if (!mkdtemp(folder))
    return EXIT_FAILURE;
  setenv("MINNOW_CACHE", folder, 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_walk_compiles),
      cmocka_unit_test(the_resident_kernels_compile),
      cmocka_unit_test(the_tiles_kernel_compiles_for_each_card),
      cmocka_unit_test(a_trunk_is_fused_and_compiles_for_each_card),
      cmocka_unit_test(a_fault_in_a_kernel_shows_the_log),
      cmocka_unit_test(a_damaged_or_unwritable_cache_is_only_a_miss),
      cmocka_unit_test(the_cache_keeps_what_was_used_last_and_files_of_others),
  };
  Compiler compiler;
  int status = SKIPPED;
  if (mn_compiler_find(NEWEST_DRIVER, 90, &compiler))
    printf("skipped: %s\n", minnow_error());
  else
    status = cmocka_run_group_tests(tests, NULL, NULL);
  nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
  return status;
}
