#!/bin/sh
# Where does a GPU start to pay? Times the prediction of a 64-256-32 perceptron, and of narrower and
# wider ones, on every device here, and draws the times in perceptron.svg.
# Runs $MINNOW if that is set, and otherwise this checkout's build. Options go on to minnow bench.
set -eu
minnow=${MINNOW:-$(dirname "$0")/../build/minnow}

exec "$minnow" bench --mode predict --shape 64 --batch 1 \
  --layers "dense({width}) {activation} dense(32) {activation}" \
  --grid "width=${WIDTHS:-16,64,256,1024,4096,16384}" --grid activation=identity,sigmoid \
  --steps 300 --runs 10 --plot perceptron.svg "$@"
