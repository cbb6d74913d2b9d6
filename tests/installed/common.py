"""These tests run outside the checkout, in a fresh environment that has the wheel."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import exported  # noqa: E402
import test_combinations  # noqa: E402
from support import DEVICE, MINNOW, ROOT, Case  # noqa: E402

__all__ = ["BIN", "DEVICE", "MINNOW", "ROOT", "Case", "exported", "test_combinations"]
BIN = Path(sys.executable).parent
