"""A base for tests of the package. It is not in common.py, as importing minnow takes a while."""

import warnings

import minnow
from common import Case


class Quiet(Case):
    """Hides minnow's warnings, unless a test asks for one."""

    def setUp(self):
        super().setUp()
        self.addCleanup(warnings.resetwarnings)
        warnings.simplefilter("ignore", minnow.MinnowWarning)
