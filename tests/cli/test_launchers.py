"""The plain tool as one of a launcher's ranks. The variables are those that each launcher sets."""

import os
import signal
import subprocess
from pathlib import Path

from support import MINNOW, Case

NET = ("data", "--layers", "dense", "--epochs", "1", "--device", "cpu")
BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
SRUN = BATCH_SCRIPT | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"}
SEVERAL = [
    SRUN,
    SRUN | {"SLURM_PROCID": "3"},
    {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0"},
    {"PMI_SIZE": "2", "PMI_RANK": "1"},
    {"PMIX_RANK": "1"},
]
ALONE = [
    BATCH_SCRIPT,
    BATCH_SCRIPT | {"SLURM_ARRAY_TASK_ID": "3", "SLURM_ARRAY_TASK_COUNT": "9"},
    SRUN | {"SLURM_STEP_NUM_TASKS": "1"},
    SRUN | {"SLURM_PROCID": "2", "PMI_SIZE": "1", "PMI_RANK": "0"},  # srun started mpiexec's proxy
]


def in_a_script(*words):
    return ("sh", "-c", '"$0" "$@"; exit $?', MINNOW, *words)


class Ranks(Case):
    def test_they_may_not_write_the_same_file(self):
        for env in SEVERAL:
            self.refused(2, "write model; start only one", "train", *NET, "-o", "model", env=env)
            for flag in "-o", "--checkpoint", "--log", "--plot":
                words = ("sweep", *NET, "--seeds", 2, flag, "run10.svg")
                self.refused(2, "whole sweep and write run10.svg; run minnow-mpi", *words, env=env)
        self.assertEqual(os.listdir(), ["data"])

    def test_one_process_of_an_allocation_is_no_rank(self):
        for env in ALONE:
            self.minnow("train", *NET, "-o", "model", env=env)

    def test_each_may_write_files_with_its_number(self):
        env = SRUN | {"SLURM_PROCID": "3"}
        os.mkdir("run3")
        words = ("train", *NET, "-o", "model-003", "--log")
        self.minnow(*words, "run3/log.csv", env=env)
        self.minnow(*words, "/dev/null", env=env)
        self.refused(2, r"write log.csv.*\$SLURM_PROCID", *words, "log.csv", env=env)
        self.assertEqual(sorted(os.listdir()), ["data", "model-003", "run3"])

    def test_a_script_is_refused_only_the_files_that_another_rank_has(self):
        second = SRUN | {"SLURM_PROCID": "1"}
        words = ("train", *NET, "-o", "model")
        with subprocess.Popen(
            in_a_script(*words, "--epochs", "1000000", "--json"),
            env=os.environ | SRUN,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as first:
            try:
                self.assertIn(b'"start"', first.stdout.readline())
                refusal = self.run_program(*in_a_script(*words), status=2, env=second)
                self.assertIn("rank 1 of several", refusal.stderr)
                self.run_program(*in_a_script(*words, "-o", "other"), env=second)
            finally:
                os.killpg(first.pid, signal.SIGKILL)
            first.stdout.read()
        self.run_program(*in_a_script(*words), env=second)
        self.assertEqual(list(Path().glob("*lock")), [])
