#!/bin/bash
# Pretrain the paper profile's backbones on 2 nodes of 4 GPUs. From a clone with its .venv:
#   sbatch examples/pretrain.sbatch /scratch/store /scratch/the_well
# Submit it again after a time limit, and it resumes. This script has not been run under Slurm.
#SBATCH --job-name=phyip-pretrain
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export PHYIP_STORE="${1:?Give the folder of the store, which every node must see}"
well="${2:?Give the folder of the data from The Well}"
export OMP_NUM_THREADS=8
first_node="$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)"

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit .venv/bin/torchrun \
    --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node=gpu \
    --rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="$first_node:29500" \
    -m phyip.pretrain --profile paper --well-path "$well"
