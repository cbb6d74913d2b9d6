#!/bin/sh
# XOR by the 2-4-1 net that people write by hand: one net learning, with each epoch's error in a
# file; then 1,000 seeds at once, of which over 99% learn; then why two other versions cannot.
# Runs $MINNOW if that is set, and otherwise this checkout's build.
set -eu
if [ $# -eq 0 ]; then
  echo "usage: $0 LOG.csv [more options for minnow train, sweep and check]" >&2
  exit 2
fi
minnow=${MINNOW:-$(dirname "$0")/../build/minnow}
log=$1
shift
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

printf '%s\n' a,b,xor 0,0,-0.5 0,1,0.5 1,0,0.5 1,1,-0.5 >"$work/xor.csv"
set -- "$work/xor.csv" --scale none --loss mse --optimizer sgd --batch 1 \
  --lr 0.065 --momentum 0.0065 --weight-decay 0.000065 --epochs 2000 "$@"

"$minnow" train --layers "dense(4) tanh dense(1) tanh" --log "$log" "$@" >"$work/epochs"
awk 'NR == 1 || NR <= 202 && NR % 20 == 2 || NR == 2001' "$work/epochs"
echo
"$minnow" sweep --layers "dense(4) tanh dense(1) tanh" --seeds 1000 --validation 0 "$@"

# The status is 1 for a fault, and each of these has one.
for layers in "dense(4) tanh dense(1) sigmoid" "dense(4) identity dense(1) identity"; do
  echo
  "$minnow" check --layers "$layers" "$@" || [ $? -eq 1 ]
done
