"""The example of quantile regression, whose noise has a known spread."""

import re

from support import DEVICE, MINNOW, ROOT, Case, long_training


class Intervals(Case):
    @long_training
    def test_they_cover_nine_in_ten_and_widen_with_the_noise(self):
        script = ROOT / "examples/intervals.sh"
        text = self.run_program(script, "--device", DEVICE, env={"MINNOW": MINNOW}).stdout
        self.assertAlmostEqual(float(re.search(r"Coverage: (.*)%", text)[1]), 90, delta=2)
        widths = [float(width) for width in re.findall(r"mean width (.*),", text)]
        deviations = [0.05 + 0.45 * (part + 0.5) / 4 for part in range(4)]
        self.assert_close(widths, [2 * 1.645 * deviation for deviation in deviations], 0.1)
