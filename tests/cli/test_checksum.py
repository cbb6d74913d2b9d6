"""Every kind of file has the documented checksum, which shows damage and no change of layout."""

import zlib
from pathlib import Path

from support import TRAIN, Case, read_model, read_tensors, write_model

KEY = "minnow_crc32"
SWEEP = ("sweep", *TRAIN[1:], "--folds", "2")
READERS = {  # commands that take each file as their last word
    "model": [("show",), (*TRAIN, "--init")],
    "checkpoint": [("show",), (*TRAIN, "--resume")],
    "ensemble": [("show",)],
    "sweep": [(*SWEEP, "--resume")],
}


class Checksum(Case):
    def setUp(self):
        super().setUp()
        self.minnow(*TRAIN, "-o", "model", "--checkpoint", "checkpoint")
        self.minnow(*SWEEP, "-o", "ensemble", "--checkpoint", "sweep")

    def assert_damaged(self, name, path="other"):
        for words in READERS[name]:
            self.refused(3, f"{path}: .*checksum.*again.*without the key .{KEY}", *words, path)

    def assert_opens(self, name):
        for words in READERS[name]:
            self.minnow(*words, "other")

    def test_it_is_as_documented(self):
        self.minnow(*TRAIN, "--epochs", 0, "--checkpoint", "with an empty tensor")
        for name in *READERS, "with an empty tensor":
            metadata = read_model(name)[0]["__metadata__"]
            crc = zlib.crc32(metadata["minnow"].encode())
            for key, (_, content) in sorted(read_tensors(name).items()):
                crc = zlib.crc32(key.encode() + content, crc)
            self.assertEqual(metadata[KEY], f"{crc:08x}")

    def test_zeroed_bytes_in_any_tensor(self):
        for name in READERS:
            header, body = read_model(name)
            for key in header.keys() - {"__metadata__"}:
                begin, end = header[key]["data_offsets"]
                if begin < end:
                    write_model("other", header, body[:begin] + bytes(end - begin) + body[end:])
                    self.assert_damaged(name)

    def test_the_weights_of_a_net_that_layers_describes(self):
        header, body = read_model("model")
        write_model("other", header, bytes(64) + body[64:])
        layers = ("--layers", "dense(16) relu dense(3)")
        self.refused(3, "checksum", "predict", "other", "data", *layers)

    def test_a_changed_digit(self):
        for name in READERS:
            content = Path(name).read_bytes()
            Path("other").write_bytes(content.replace(b'batch\\":16', b'batch\\":17', 1))
            self.assert_damaged(name)

    def test_two_tensors_that_have_changed_places(self):
        header, body = read_model("ensemble")
        one, other = "members.0.2.bias", "members.1.2.bias"
        write_model("other", header | {one: header[other], other: header[one]}, body)
        self.assert_damaged("ensemble")

    def test_another_writers_layout(self):
        for name in READERS:
            header, body = {}, b""
            for key, (_, content) in reversed(read_tensors(name).items()):
                offsets = {"data_offsets": [len(body), len(body) + len(content)]}
                header[key] = read_model(name)[0][key] | offsets
                body += content
            metadata = {"format": "pt"} | read_model(name)[0]["__metadata__"]
            write_model("other", header | {"__metadata__": metadata}, body)
            self.assert_opens(name)

    def test_an_edited_file_opens_without_it(self):
        for name in READERS:
            header, body = read_model(name)
            del header["__metadata__"][KEY]
            write_model("other", header, body[:-4] + bytes(4))
            self.assert_opens(name)
