#!/bin/sh
# A sweep on a Slurm cluster, with one rank for each GPU. Usage: sbatch sweep.slurm TABLE
# If the job is preempted or loses a node, Slurm queues it again and it goes on from its
# checkpoint. After a time limit, submit it again.
#SBATCH --job-name=minnow-sweep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

# Without --kill-on-bad-exit, the other ranks would wait for one that has died.
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  "${MINNOW_MPI:-minnow-mpi}" sweep "${1:?name a table that every node can read}" \
  --layers "dense({width}) relu dense({width}) relu dense" --grid width=32,64,128 \
  --random 200 --range lr=1e-4:1e-1:log --folds 8 --top 3 \
  --checkpoint sweep.checkpoint --resume sweep.checkpoint -o ensemble.safetensors
