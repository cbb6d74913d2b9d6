#!/bin/sh
# MNIST to 99% in one epoch, which takes under 20 ms of an H200 and a few seconds of two cores.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
if [ $# -eq 0 ]; then
  echo "usage: $0 MNIST_FOLDER [more options for minnow train]" >&2
  exit 2
fi
exec "${MINNOW:-$(dirname "$0")/../build/minnow}" train \
  --layers "conv(24,5) relu maxpool(2) conv(32,3) relu maxpool(2) dense(256) relu dense" \
  --precision bfloat16 --optimizer adam --lr 0.012 --beta1 0.7 --beta2 0.88 \
  --schedule one-cycle --warmup 0.27 --label-smoothing 0.14 --batch 256 --epochs 1 "$@"
