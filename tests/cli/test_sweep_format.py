"""A checkpoint in format 1, of a sweep that was stopped part-way, can still be resumed."""

import json
import struct
from pathlib import Path

from support import Case, floats, read_model, read_tensors, write_model

CHECKPOINT = Path(__file__).resolve().with_name("sweep-format-1.safetensors")
TABLE = "x,kind,y\n" + "".join(f"{i % 7},{'ab'[i % 2]},{i % 7 * 0.5 + i % 2}\n" for i in range(24))
SWEEP = ("sweep", "table.csv", "--layers", "dense", "--grid", "lr=0.01,0.03,0.1,0.3")
SWEEP += ("--folds", "2", "--epochs", "2", "--batch", "4", "--top", "2", "--log", "log.csv")


class Format(Case):
    def test_it_leads_to_the_results_of_an_unbroken_sweep(self):
        Path("table.csv").write_text(TABLE)
        self.minnow(*SWEEP, "--checkpoint", "whole")
        events = self.events(*SWEEP, "--resume", CHECKPOINT, "--checkpoint", "resumed")
        members = [event for event in events if event["event"] == "member"]
        self.assertEqual({each["id"] for each in members if not each.get("resumed")}, {5, 7})
        # Member 1: two epochs, of which it keeps the last; two points; three weights and a bias.
        counts = read_tensors(CHECKPOINT)["sweep.int.members"][1]
        self.assertEqual(struct.unpack_from("<6i", counts, 24), (1, 2, 1, 0, 2, 4))

        whole, resumed = read_tensors("whole"), read_tensors("resumed")
        self.assertEqual(list(resumed), list(whole))
        for name, (shape, content) in whole.items():
            self.assertEqual(resumed[name][0], shape)
            if name.startswith("sweep.int."):
                self.assertEqual(resumed[name][1], content)
            else:  # another processor may round in another way
                found, wanted = (
                    [value for value in floats(each) if value == value]
                    for each in (resumed[name][1], content)
                )
                self.assert_close(found, wanted)

    def test_options_that_its_release_did_not_have_count_as_their_defaults(self):
        Path("table.csv").write_text(TABLE)
        header, body = read_model(CHECKPOINT)
        terms = json.loads(header["__metadata__"]["minnow"])
        for name in "schedule", "momentum", "weight-decay", "seed", "seeds", "no-shuffle":
            del terms["sweep"][name]
        header["__metadata__"]["minnow"] = json.dumps(terms)
        write_model("older", header, body)
        words = (*SWEEP, "--resume", "older")
        self.assertIn("6 of 8 members", self.minnow(*words, "--momentum", "0.0").stderr)
        self.refused(2, "made without --schedule", *words, "--schedule", "cosine")
