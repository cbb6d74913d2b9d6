"""How the tool shows a residual block: as one layer, whose text may be of any length."""

from xml.etree import ElementTree

from support import TEST_IMAGES, Case, read_npy

BLOCK = "residual(" + "dense(6) residual(layernorm tanh) " * 40 + "dense(4))"
LAYERS = f"dense(4) {BLOCK} layernorm dense"


class Blocks(Case):
    def train(self, layers, *more):
        words = "--layers", layers, "--epochs", 1, "--device", "cpu", "-o", "model"
        return self.minnow("train", "data", *words, *more)

    def layer(self, number):
        self.minnow("predict", "model", TEST_IMAGES, "--layer", number, "-o", f"{number}.npy")
        return read_npy(f"{number}.npy")[1]

    def test_a_long_block_is_whole_in_text_and_cut_short_in_a_plot(self):
        self.assertIn(f"dense(4) {BLOCK} layernorm", self.train(LAYERS, "--plot", "a.svg").stderr)
        self.assertLess(max(map(len, ElementTree.parse("a.svg").getroot().itertext())), 140)
        table = self.minnow("show", "model").stdout.split("\n\n")[0].splitlines()
        (width,) = set(map(len, table))
        self.assertLessEqual(width, 101)
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table[1:]]
        self.assertEqual([row[0] for row in rows if row[0]], ["0", "1", "2", "3"])
        self.assertEqual(" ".join(row[1] for row in rows[1:-2]), BLOCK)
        parameters = 6 * 5 + 39 * 6 * 7 + 40 * 2 * 6 + 4 * 7
        self.assertEqual(rows[1][2:], ["4", "4", str(parameters)])
        self.assertEqual(rows[-2], ["2", "layernorm", "4", "4", "8"])

    def test_the_outputs_of_a_block_are_its_input_plus_its_body(self):
        self.train("conv(2,3) residual(residual(relu)) layernorm dense")
        self.assert_close(self.layer(1), [2 * x + max(x, 0) for x in self.layer(0)])
        for number in 1, 2:
            self.minnow("predict", "model", TEST_IMAGES, "--layer", number, "-o", "maps.png")
        self.refused(2, "count from 0 to 3", "predict", "model", TEST_IMAGES, "--layer", 4)
