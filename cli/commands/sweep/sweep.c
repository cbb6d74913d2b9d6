/* minnow sweep: trains many nets at once, ranks them, and saves the best as one model. */
#include "commands/sweep/sweep.h"
#include "commands/commands.h"
#include "files/files.h"

#include <stdio_ext.h>

static void abandon_steps(void *job) {
  save_unfinished(job);
}

static int observe_sweep(const minnow_event *event, void *context) {
  Sweep *sweep = context;
  Job *job = sweep->job;
  watchdog_hold();
  if (event->kind == MINNOW_EVENT_START && !sweep->started) {
    sweep->started = true;
    history_begin(&sweep->columns, job, event);
    if (!job->ranks.rank) /* another's exit would have rank 0 killed before it had saved */
      watchdog_start(abandon_steps, job);
  } else if (event->kind == MINNOW_EVENT_MEMBER) {
    history_note(&sweep->columns, SCORES(event->member));
    if (job->json)
      emit_member(sweep, event->member);
  } else if (event->kind == MINNOW_EVENT_PROGRESS) {
    flush_results();
  }
  int stop = job_observe(event, job);
  watchdog_release(false); /* a stop still has to wait for the steps that are under way */
  return stop;
}

static minnow_status check_model_size(const Job *job) {
  minnow_status status = job->output_path ? minnow_sweep_check_model(job->sweep) : MINNOW_OK;
  return status ? fail(status, "%s, or leave -o out", minnow_error()) : MINNOW_OK;
}

static minnow_status create(Sweep *sweep) {
  Job *job = sweep->job;
  const Ranks *ranks = &job->ranks;
  if (job->log_path)
    CALL(minnow_options_set(job->options, "curves", "true"));
  TRY(prepare_training(job));
  CALL(minnow_sweep_create(job->options, job->data, minnow_data_test(job->data), &job->sweep));
  sweep->handle = job->sweep;
  CALL(minnow_cursor_create(job->sweep, &sweep->cursor));
  sweep->info = minnow_sweep_describe(job->sweep);
  TRY(check_model_size(job));
  while (minnow_sweep_name(job->sweep, sweep->names))
    sweep->names++;
  TRY(check_log_names(sweep));
  if (ranks->ranks > 1)
    CALL(minnow_sweep_share(job->sweep, ranks->rank, ranks->ranks, ranks->place, ranks->places,
                            ranks->send, ranks->receive, ranks->context));
  if (ranks->get_ready)
    TRY(ranks->get_ready());
  if (ranks->rank)
    return MINNOW_OK;
  note_missing_output(job);
  if (!job->log_path && was_typed(job, "eval-every") &&
      parse_number(minnow_options_get(job->options, "eval-every")) > 0)
    say(stderr, "Note:   --eval-every is for the curves of --log; without it, each member is "
                "evaluated only at its end");
  return MINNOW_OK;
}

/* The leaderboard scores each net alone, and an ensemble does better than its nets. */
static void test_ensemble(const Sweep *sweep) {
  const minnow_data *test = minnow_data_test(sweep->job->data);
  const minnow_model *model = test ? model_of(sweep) : NULL;
  if (!model || !minnow_model_member(model, 0))
    return;
  minnow_evaluation *evaluation = NULL;
  minnow_status status = minnow_evaluate(model, test, &evaluation);
  progress_clear();
  if (status)
    say(stderr, "Note:   the ensemble has no test score: %s", minnow_error());
  else if (sweep->job->json)
    emit_test_score(minnow_evaluation_score(evaluation));
  else
    print_test_score(sweep, minnow_evaluation_score(evaluation));
  minnow_evaluation_free(evaluation);
  flush_results();
}

/* Takes the status of a run that finished every member, and returns that of the command. */
static minnow_status conclude(Sweep *sweep, minnow_status ran) {
  Job *job = sweep->job;
  Label fault = label_of("%s", minnow_error());
  if (!count_candidates(sweep))
    return save_unfinished(job);
  if (job->json)
    emit_candidates(sweep);
  else
    print_leaderboard(sweep);
  minnow_status status = save_model(job, ran);
  if (status == MINNOW_STOPPED)
    return status;
  minnow_status log = save_file(job->log_path, write_members, sweep);
  minnow_status plot = save_file(job->plot_path, draw_scores, sweep);
  if (log == MINNOW_STOPPED || plot == MINNOW_STOPPED)
    return save_unfinished(job);
  if (sweep->undiverged) {
    test_ensemble(sweep);
    advise(sweep);
  }
  if (ran)
    fail(ran, "%s", fault.text);
  return status ? status : log ? log : plot;
}

static minnow_status run(Sweep *sweep) {
  Job *job = sweep->job;
  __fsetlocking(stdout, FSETLOCKING_BYCALLER);
  minnow_options_observe(job->options, observe_sweep, sweep);
  TRY(create(sweep));
  minnow_status ran = minnow_sweep_run(job->sweep);
  watchdog_hold();
  watchdog_release(true);
  signals_defer();
  if (!job->announced)
    return reported(ran);
  bool finished = sweep->info->finished == sweep->info->members;
  if (ran && !(finished && (ran == MINNOW_DIVERGED || ran == MINNOW_WRITE_FAILED)))
    return save_model(job, reported(ran));
  TRY(conclude(sweep, ran));
  job->train_seconds = sweep->info->train_seconds;
  job_done(job);
  return MINNOW_OK;
}

static minnow_status run_sweep(Job *job) {
  Sweep sweep = {.job = job};
  minnow_status status = run(&sweep);
  minnow_cursor_free(sweep.cursor);
  return status;
}

const Command sweep_command = {
    .name = "sweep",
    .summary = "Train many nets at once, rank them, and save the best",
    .example = "minnow sweep sales.csv --grid lr=0.001,0.003,0.01 --folds 5 -o model",
    .more_examples =
        "  minnow sweep sales.csv --search 64 -o model\n"
        "  minnow sweep sales.csv --layers \"dense({width}) relu dense\" \\\n"
        "      --grid width=16,64 --random 50 --range lr=1e-4:1e-1:log \\\n"
        "      --folds 5 --top 3 --plot sweep.svg -o ensemble\n"
        "  minnow sweep xor.csv --seeds 1000 --epochs 2000 --validation 0\n"
        "\nA candidate is one configuration and seed, and a member is one fold of it. Rows\n"
        "are held out to rank them by, also under --epochs, unless --validation is 0.\n",
    .takes_data = true,
    .groups = GROUP_PROFILE | MINNOW_GROUP_SWEEP | MINNOW_GROUP_DATA | MINNOW_GROUP_TEST |
              MINNOW_GROUP_NET | MINNOW_GROUP_TRAINING | MINNOW_GROUP_CHECKPOINT |
              MINNOW_GROUP_DEVICE | GROUP_SWEEP_OUTPUT,
    .without = (const char *const[]){"keep", "fold", "curves", "tta", NULL},
    .run = run_sweep,
};
