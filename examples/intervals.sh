#!/bin/sh
# Prediction intervals by quantile regression. The noise on y grows tenfold from left to right, so no
# one error bar fits. The net learns the 5% and 95% quantiles, which should hold 90% of new rows
# everywhere.
# Runs $MINNOW if that is set, and otherwise this checkout's build. Options go on to minnow train.
set -eu
minnow=${MINNOW:-$(dirname "$0")/../build/minnow}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

draw_rows() {
  awk -v seed="$1" 'BEGIN {
    srand(seed); print "x,y"
    for (row = 0; row < 20000; row++) {
      x = rand(); noise = sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand())
      print x "," sin(6 * x) + (0.05 + 0.45 * x) * noise
    }
  }'
}
draw_rows 1 >"$work/known.csv"
draw_rows 2 >"$work/new.csv"

"$minnow" train "$work/known.csv" --loss "quantile(0.05,0.5,0.95)" -o "$work/model" "$@" >/dev/null
"$minnow" predict "$work/model" "$work/new.csv" --keep x,y -o "$work/intervals.csv"
awk -F, 'NR > 1 {
  part = int(4 * $1); rows[part]++; width[part] += $5 - $3
  inside[part] += $3 <= $2 && $2 <= $5
} END {
  for (part = 0; part < 4; part++) {
    printf "x from %.2f: mean width %.2f, covers %.1f%%\n", part / 4, width[part] / rows[part],
      100 * inside[part] / rows[part]
    all += inside[part]
  }
  printf "Coverage: %.1f%%\n", 100 * all / (NR - 1)
}' "$work/intervals.csv"
