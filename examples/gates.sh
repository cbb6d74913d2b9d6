#!/bin/sh
# AND and XNOR, each learned by a 2-2-1 net from 1,000 seeds at once. Every seed learns AND, but one
# in five sticks in a local minimum on XNOR. The best is kept, and gets all four rows right.
# Runs $MINNOW if that is set, and otherwise this checkout's build. Options go on to minnow sweep.
set -eu
minnow=${MINNOW:-$(dirname "$0")/../build/minnow}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

printf '%s\n' a,b,and 0,0,0 0,1,0 1,0,0 1,1,1 >"$work/and.csv"
printf '%s\n' a,b,xnor 0,0,1 0,1,0 1,0,0 1,1,1 >"$work/xnor.csv"
for gate in and xnor; do
  "$minnow" sweep "$work/$gate.csv" --layers "dense(2) sigmoid dense(1) sigmoid" --scale none \
    --loss mse --optimizer sgd --lr 2 --batch all --epochs 5000 \
    --seeds 1000 --validation 0 -o "$work/$gate.safetensors" "$@"
  "$minnow" predict "$work/$gate.safetensors" "$work/$gate.csv" --keep "a,b,$gate"
  "$minnow" eval "$work/$gate.safetensors" "$work/$gate.csv" >"$work/scores"
  awk '/^Error:/ { print "Accuracy: " 100 * (1 - $2) "%\n" }' "$work/scores"
done
