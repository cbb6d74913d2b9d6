#!/bin/sh
# A small convolutional net on MNIST: it ends at a test error under 0.01, half a two-layer net's.
# It takes seconds on a GPU and minutes on two cores.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
if [ $# -eq 0 ]; then
  echo "usage: $0 MNIST_FOLDER [more options for minnow train]" >&2
  exit 2
fi
exec "${MINNOW:-$(dirname "$0")/../build/minnow}" train \
  --layers "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) dropout(0.5) dense(10)" \
  --optimizer adam --batch 128 --epochs 15 "$@"
