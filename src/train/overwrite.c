/* Tells from a file's contents whether an output may replace it without "overwrite". */
#include "train/train.h"

#include "base/writer.h"
#include "model/producer.h"
#include "prepare/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
  FILE_OTHER,
  FILE_WEIGHTS,
  FILE_MODEL,
  FILE_FINISHED,
  FILE_UNFINISHED,
  FILE_UNKNOWN_CHECKPOINT,
} FileKind;

static const char *const descriptions[] = {
    [FILE_OTHER] = "a file of another kind",
    [FILE_WEIGHTS] = "a safetensors file that minnow did not write",
    [FILE_MODEL] = "a model",
    [FILE_FINISHED] = "a checkpoint",
    [FILE_UNFINISHED] = "the checkpoint of an unfinished run, which --resume goes on from",
    [FILE_UNKNOWN_CHECKPOINT] = "the checkpoint of a run that may be unfinished"};

/* Passes over any failure but a lack of memory: a file that cannot be read still has a kind. */
static Status unless_unsound(Status status) {
  return status == MINNOW_NO_MEMORY ? status : MINNOW_OK;
}

static bool leads_to(const Run *saved, const Run *run) {
  return run && run->state && saved->data_hash == run->data_hash &&
         saved->steps_before + saved->steps <= run->steps_before + run->steps;
}

static Status identify_net_checkpoint(const char *path, const Run *run, FileKind *kind) {
  minnow_model *saved;
  Status status = minnow_model_load(path, &saved);
  if (status)
    return unless_unsound(status);
  EarlyStopping stopping = mn_stopping(&saved->options, 1, saved->run.held_out, saved->net.loss, 1);
  stopping.patience = saved->run.patience;
  *kind = should_stop(stopping, saved->run.stop_state) || leads_to(&saved->run, run)
              ? FILE_FINISHED
              : FILE_UNFINISHED;
  minnow_model_free(saved);
  return MINNOW_OK;
}

/* Format 1 does not say whether a sweep is finished. */
static Status identify_sweep_checkpoint(const char *path, FileKind *kind) {
  json_t *root;
  Status status = mn_safetensors_metadata(path, &root);
  json_t *finished = json_object_get(root, "finished");
  if (finished)
    *kind = json_is_true(finished) ? FILE_FINISHED : FILE_UNFINISHED;
  json_decref(root);
  return unless_unsound(status);
}

/* Searches the header's text for keys, since parsing a large ensemble's takes a gigabyte, and a
 * damaged model is still a model. No name in the metadata can match, as its quotes are escaped. */
static Status identify(const char *path, const Run *run, FileKind *kind) {
  char *header = NULL;
  Status status = mn_safetensors_header_text(path, &header);
  bool of_net = !status && strstr(header, "\"" CHECKPOINT_PREFIX "history\":");
  bool of_sweep = !status && strstr(header, "\"" SWEEP_INTEGERS "members\":");
  *kind = status                          ? FILE_OTHER
          : of_net || of_sweep            ? FILE_UNKNOWN_CHECKPOINT
          : strstr(header, "\"minnow\":") ? FILE_MODEL
                                          : FILE_WEIGHTS;
  free(header);
  return of_net     ? identify_net_checkpoint(path, run, kind)
         : of_sweep ? identify_sweep_checkpoint(path, kind)
                    : unless_unsound(status);
}

/* ONNX starts with two bytes for the field ir_version, then a key, a length and the producer. */
static bool is_export(const char *path, bool onnx) {
  char start[sizeof C_MARK] = "";
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return false;
  bool whole = read(descriptor, start, sizeof start - 1) == sizeof start - 1;
  close(descriptor);
  return whole && (onnx ? *start == '\x08' && starts_with(start + 2, "\x12\x06" PRODUCER)
                        : !strcmp(start, C_MARK));
}

static bool is_resumed(const char *path, const minnow_options *options) {
  const char *resumed = mn_option_text(options, OPTION_RESUME);
  struct stat one, other;
  return resumed && !stat(path, &one) && !stat(resumed, &other) && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

static bool ends_in(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && !strcmp(dot, extension);
}

static Status check_file(const char *path, minnow_output output, const minnow_options *options,
                         const Run *run) {
  bool replaces;
  TRY(mn_writer_would_replace(path, &replaces));
  if (!replaces || mn_option_flag(options, OPTION_OVERWRITE) ||
      (output == MINNOW_OUTPUT_CHECKPOINT && is_resumed(path, options)) ||
      (output == MINNOW_OUTPUT_EXPORT &&
       is_export(path, !ends_in(path, ".c") && !ends_in(path, ".h"))))
    return MINNOW_OK;
  FileKind kind;
  TRY(identify(path, run, &kind));
  if ((output == MINNOW_OUTPUT_MODEL && kind == FILE_MODEL) ||
      (output == MINNOW_OUTPUT_CHECKPOINT && kind == FILE_FINISHED))
    return MINNOW_OK;
  return FAIL(
      MINNOW_BAD_USAGE,
      "%s is there already, and is %s; choose another name, or add --overwrite to replace it", path,
      descriptions[kind]);
}

minnow_status minnow_output_check(const char *path, minnow_output output,
                                  const minnow_options *options) {
  TRY(check_file(path, output, options, NULL));
  if (output != MINNOW_OUTPUT_EXPORT || !ends_in(path, ".c"))
    return MINNOW_OK;
  char *header;
  TRY(mn_format(&header, "%.*sh", (int)strlen(path) - 1, path));
  Status status = check_file(header, output, options, NULL);
  free(header);
  return status;
}

Status mn_check_checkpoint(const minnow_options *options, const Run *run) {
  const char *path = mn_option_text(options, OPTION_CHECKPOINT);
  if (!path)
    return MINNOW_OK;
  TRY(minnow_writer_check(path));
  return check_file(path, MINNOW_OUTPUT_CHECKPOINT, options, run);
}
