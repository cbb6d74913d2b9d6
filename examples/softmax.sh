#!/bin/sh
# Softmax regression on MNIST, as in the course CSC4005: it ends at a test error of 0.0797.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
if [ $# -eq 0 ]; then
  echo "usage: $0 MNIST_FOLDER [more options for minnow train]" >&2
  exit 2
fi
exec "${MINNOW:-$(dirname "$0")/../build/minnow}" train \
  --layers "dense(10)" --no-bias --init zeros \
  --optimizer sgd --lr 0.2 --batch 100 --epochs 10 --no-shuffle "$@"
