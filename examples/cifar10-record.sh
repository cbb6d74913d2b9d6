#!/bin/sh
# CIFAR-10 to 94% in under two seconds of an H200, with the net of airbench (arXiv 2404.00498).
# It takes about a quarter of an hour on two cores. `make cifar10` downloads the images.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
if [ $# -eq 0 ]; then
  echo "usage: $0 CIFAR10_FOLDER [more options for minnow train]" >&2
  exit 2
fi
norm="batchnorm(momentum=0.4) gelu"
block() { echo "conv($1,3,pad=same) maxpool(2) $norm conv($1,3,pad=same) $norm"; }
exec "${MINNOW:-$(dirname "$0")/../build/minnow}" train \
  --layers "whiten(2) gelu $(block 64) $(block 256) $(block 256) maxpool(3) dense" \
  --no-bias --init identity --precision bfloat16 \
  --optimizer muon --muon-lr 0.08 --momentum 0.6 --lr 0.007 --beta1 0.85 --beta2 0.93 \
  --weight-decay 0.4 --schedule linear --label-smoothing 0.2 \
  --augment "flip shift(2)" --tta --batch 2000 --epochs 14 --eval-every 0 "$@"
