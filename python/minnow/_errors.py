"""What the library's statuses and notes become."""


class MinnowWarning(UserWarning):
    """Something that the user should know, such as a category that the model has never seen."""


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used, or failed."""


class DivergedError(ArithmeticError):
    """The loss or the weights stopped being finite."""


for _public in MinnowWarning, DeviceError, DivergedError:
    _public.__module__ = "minnow"

# By minnow_status.
FAILURES: dict[int, type[Exception]] = {
    2: ValueError,
    3: ValueError,
    4: DeviceError,
    5: DivergedError,
    6: MemoryError,
    7: OSError,
    8: DeviceError,
}
