"""minnow-mpi on ranks of this machine: the plain tool's bytes, even after a rank is killed."""

import json
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from support import MINNOW, Case, read_model
from test_encoding import write_trips
from test_search import SEARCH, SMALL

MINNOW_MPI = MINNOW + "-mpi"
# Open MPI's settings for a small container. Other launchers pass over them.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}
IMPATIENT = {**OPEN_MPI, "OMPI_MCA_odls_base_sigkill_timeout": "0"}
RANK = "${OMPI_COMM_WORLD_RANK-$PMI_RANK}"
SWEEP = ("sweep", "data", "--layers", "dense({width}) relu dense", "--grid", "width=8,40")
SWEEP += ("--grid", "lr=0.003,0.03", "--folds", "3", "--top", "2", "--device", "cpu")


def on_ranks(*words, script=""):
    """Each of three ranks runs `script` first."""
    return ("mpirun", "-n", "3", "sh", "-c", script + '\nexec "$0" "$@"', MINNOW_MPI, *words)


def files(*names):
    return [Path(name).read_bytes() for name in names]


def complaints(text):
    return [line for line in text.splitlines() if line.startswith("minnow: ")]


@unittest.skipUnless(shutil.which("mpirun") and os.path.exists(MINNOW_MPI), "built without MPI")
class Ranks(Case):
    def test_a_search_gives_the_bytes_of_the_plain_tool(self):
        write_trips()
        self.minnow(*SEARCH, *SMALL, "-o", "plain")
        self.run_program(*on_ranks(*SEARCH, *SMALL, "-o", "shared"), env=OPEN_MPI)
        self.assertEqual(*files("plain", "shared"))

    def test_three_ranks_give_the_bytes_of_the_plain_tool(self):
        outputs = ("-o", "model", "--log", "log.csv", "--checkpoint", "checkpoint")
        words = (*SWEEP, "--seeds", "2", "--epochs", "3", *outputs)
        plain = self.minnow(*words)
        wanted = files(*outputs[1::2])
        for name in outputs[1::2]:
            os.remove(name)
        shared = self.run_program(*on_ranks(*words), env={**OPEN_MPI, "MINNOW_WAVE": "2"})
        self.assertEqual(shared.stdout, plain.stdout)
        self.assertEqual(files(*outputs[1::2]), wanted)
        self.assertEqual(shared.stderr.count("Saved:"), plain.stderr.count("Saved:"))

    def test_resuming_after_a_kill_redoes_only_unfinished_members(self):
        words = (*SWEEP, "--seeds", "25", "--epochs", "40", "--json", "-o", "model")
        self.minnow(*words, "--checkpoint", "whole")
        wanted = files("model", "whole")
        os.remove("model")
        words += ("--checkpoint", "checkpoint", "--resume", "checkpoint", "--threads", "1")
        with subprocess.Popen(
            on_ranks(*words, script=f"echo $$ >pid-{RANK}"),
            env={**os.environ, **OPEN_MPI, "MINNOW_WAVE": "2"},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as job:
            next(line for line in job.stdout if json.loads(line)["event"] == "member")
            os.kill(int(Path("pid-2").read_text()), signal.SIGKILL)
            job.communicate(timeout=60)
        self.assertNotEqual(job.returncode, 0)
        self.assertFalse(os.path.exists("model"))
        finished = read_model("checkpoint")[0]["sweep.int.members"]["shape"][0]
        self.assertTrue(0 < finished < 300)

        resumed = self.run_program(*on_ranks(*words), env=OPEN_MPI)
        events = [json.loads(line) for line in resumed.stdout.splitlines()]
        members = [event for event in events if event["event"] == "member"]
        self.assertEqual(len(members), 300)
        self.assertEqual(sum(member.get("resumed", False) for member in members), finished)
        self.assertEqual(files("model", "checkpoint"), wanted)

    def test_an_error_is_said_once_whichever_ranks_meet_it(self):
        elsewhere = f"mkdir -p empty; [ {RANK} != 2 ] || cd empty"
        for status, message, words in [
            (2, "cannot read stdin", on_ranks("sweep", "-")),
            (3, "rank 2: data", on_ranks(*SWEEP, script=elsewhere)),
        ]:
            result = self.run_program(*words, status=status, env=IMPATIENT)
            (complaint,) = complaints(result.stderr)
            self.assertIn(message, complaint)

    def test_it_is_refused_under_a_launcher_that_its_mpi_does_not_know(self):
        words = (MINNOW_MPI, *SWEEP, "--epochs", "1", "-o", "model")
        for foreign in {"MV2_COMM_WORLD_SIZE": "2"}, {"SLURM_STEP_NUM_TASKS": "2"}:
            refusal = self.run_program(*words, status=2, env=OPEN_MPI | foreign)
            self.assertIn("sees only this one", refusal.stderr)
        self.assertFalse(os.path.exists("model"))
        self.run_program(*words, env=OPEN_MPI | {"SLURM_NTASKS": "2", "SLURM_PROCID": "0"})

    def test_the_plain_tool_is_refused_under_mpirun(self):
        words = ("mpirun", "-n", "2", MINNOW, *SWEEP, "-o", "model")
        self.assertIn("run minnow-mpi", self.run_program(*words, status=2, env=IMPATIENT).stderr)

    def test_it_is_one_rank_without_mpirun_and_only_sweeps(self):
        words = (*SWEEP, "--epochs", "1")
        alone = self.run_program(MINNOW_MPI, *words, env=OPEN_MPI)
        self.assertEqual(alone.stdout, self.minnow(*words).stdout)
        refusal = self.run_program(MINNOW_MPI, "train", "data", status=2, env=OPEN_MPI)
        self.assertIn("only sweeps", refusal.stderr)
