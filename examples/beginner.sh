#!/bin/sh
# TensorFlow's net for beginners on MNIST: it ends near a test error of 0.024. Then come the first
# five test digits, each with its predicted class and the probability of every class.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
set -eu
if [ $# -eq 0 ]; then
  echo "usage: $0 MNIST_FOLDER [more options for minnow train]" >&2
  exit 2
fi
minnow=${MINNOW:-$(dirname "$0")/../build/minnow}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

"$minnow" train --layers "dense(128) relu dropout(0.2) dense(10)" \
  --optimizer adam --batch 32 --epochs 5 -o "$work/model.safetensors" "$@"
"$minnow" predict "$work/model.safetensors" "$1" --probabilities -o "$work/digits.csv"
echo
head -n 6 "$work/digits.csv"
