"""minnow.h, as ctypes sees it: the structs, the calls in use, and handles that free themselves."""

import ctypes
import itertools
import re
import weakref
from collections.abc import Callable, Iterable, Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from minnow._errors import FAILURES

Texts = POINTER(c_char_p)
Out = POINTER(c_void_p)


class Option(ctypes.Structure):
    _fields_ = [
        *[(name, c_char_p) for name in ("name", "argument", "initial", "help")],
        ("group", c_int),
    ]


class Column(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("position", c_size_t), ("categorical", c_bool)]


class Score(ctypes.Structure):
    _fields_ = [("rows", c_size_t), ("loss", c_double), ("error", c_double), ("rmse", c_double)]


class Event(ctypes.Structure):
    _fields_ = [
        ("kind", c_int),
        ("message", c_char_p),
        ("topic", c_char_p),
        ("count", c_size_t),
        *[(name, c_char_p) for name in ("device", "device_id", "device_name")],
        ("on_host", c_bool),
        ("plan", c_char_p),
        ("held_out", c_size_t),
        ("patience", c_int64),
        ("epoch", c_int64),
        ("fraction", c_double),
        ("seconds", c_double),
        *[(name, POINTER(Score)) for name in ("train", "validation", "test")],
        ("member", c_void_p),
        *[(name, c_char_p) for name in ("finding", "tensor")],
        ("gap", c_double),
        ("timing", c_void_p),
        ("trained_on", c_size_t),
        ("precision", c_char_p),
    ]


class Candidate(ctypes.Structure):
    _fields_ = [
        ("id", c_size_t),
        ("configuration", c_size_t),
        ("seed", c_uint64),
        ("values", Texts),
        ("members", c_size_t),
        ("diverged", c_bool),
        ("mean", c_double),
        ("spread", c_double),
        *[(name, POINTER(Score)) for name in ("train", "validation", "test")],
        ("in_model", c_bool),
    ]


class SweepInfo(ctypes.Structure):
    _fields_ = [
        *[(name, c_size_t) for name in ("configurations", "seeds", "folds", "members", "shapes")],
        ("measure", c_char_p),
        ("first_model", c_void_p),
        ("finished", c_size_t),
        ("diverged", c_size_t),
        ("train_seconds", c_double),
        ("dropped", c_size_t),
        ("estimate", POINTER(Score)),
    ]


class ExportReport(ctypes.Structure):
    _fields_ = [
        *[(name, c_size_t) for name in ("flash_bytes", "ram_bytes", "multiply_adds", "rows")],
        *[(name, c_double) for name in ("agreement", "rms_difference", "max_difference")],
    ]


Observer = ctypes.CFUNCTYPE(c_int, POINTER(Event), c_void_p)
STOPPED = 1
FLOAT32, UINT8, FLOAT64 = 0, 1, 2
EVENT_NOTE, EVENT_START, EVENT_EPOCH, EVENT_PAST_EPOCH, EVENT_BEST = 0, 1, 3, 4, 5
GROUP_NET, GROUP_TRAINING, GROUP_CHECKPOINT, GROUP_SWEEP = 4, 8, 32, 64
OUTPUT_MODEL, OUTPUT_EXPORT = 1, 3
_STATUS = c_int
# The options about a file's columns that apply to a data frame too.
COLUMN_OPTIONS = ("drop", "text", "numbers", "missing", "decimal", "dates", "group", "time")

# Each call's result, and then its arguments.
_CALLS: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "version": (c_char_p,),
    "option_at": (POINTER(Option), c_size_t),
    "options_create": (_STATUS, Out),
    "options_set": (_STATUS, c_void_p, c_char_p, c_char_p),
    "options_get": (c_char_p, c_void_p, c_char_p),
    "options_observe": (None, c_void_p, Observer, c_void_p),
    "options_free": (None, c_void_p),
    "data_wrap": (_STATUS, c_void_p, c_int, c_size_t, c_size_t, Out),
    "data_create_table": (_STATUS, c_size_t, c_size_t, Out),
    "data_set_column": (_STATUS, c_void_p, c_size_t, c_char_p, c_void_p, Texts, c_size_t),
    "data_keep_categories": (_STATUS, c_void_p, c_size_t),
    "data_set_classes": (_STATUS, c_void_p, c_void_p, Texts, c_size_t),
    "data_set_targets": (_STATUS, c_void_p, c_void_p, c_int, c_size_t),
    "data_name_targets": (_STATUS, c_void_p, Texts, c_size_t),
    "data_set_row_weights": (_STATUS, c_void_p, c_void_p),
    "data_set_groups": (_STATUS, c_void_p, c_void_p),
    "data_set_times": (_STATUS, c_void_p, c_void_p),
    "data_set_validation": (_STATUS, c_void_p, c_void_p),
    "data_interpret": (_STATUS, c_void_p, c_void_p, c_void_p, Out),
    "data_input": (POINTER(Column), c_void_p, c_size_t),
    "data_free": (None, c_void_p),
    "find_sentinel": (c_size_t, c_void_p, c_size_t, c_bool, POINTER(c_double)),
    "model_create": (_STATUS, c_void_p, c_void_p, Out),
    "model_import": (_STATUS, c_char_p, c_void_p, Out),
    "model_load": (_STATUS, c_char_p, Out),
    "model_load_bytes": (_STATUS, c_char_p, c_size_t, Out),
    "model_save": (_STATUS, c_void_p, c_char_p),
    "model_save_checkpoint": (_STATUS, c_void_p, c_char_p),
    "export": (_STATUS, c_void_p, c_void_p, c_char_p, Out),
    "export_report_free": (None, c_void_p),
    "model_combine": (_STATUS, Out, c_size_t, Out),
    "model_member": (c_void_p, c_void_p, c_size_t),
    "model_options": (c_void_p, c_void_p),
    "model_metadata": (_STATUS, c_void_p, Texts),
    "model_features": (c_size_t, c_void_p),
    "model_outputs": (c_size_t, c_void_p),
    "model_is_autoencoder": (c_bool, c_void_p),
    "model_quantile": (POINTER(c_double), c_void_p, c_size_t),
    "model_class": (c_char_p, c_void_p, c_size_t),
    "model_input": (POINTER(Column), c_void_p, c_size_t),
    "model_target": (POINTER(Column), c_void_p, c_size_t),
    "model_columns": (c_size_t, c_void_p),
    "model_free": (None, c_void_p),
    "train": (_STATUS, c_void_p, c_void_p, c_void_p),
    "scheduled_rate": (_STATUS, c_void_p, c_uint64, POINTER(c_double)),
    "predict_double": (_STATUS, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p),
    "predict_spread": (_STATUS, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p),
    "predict_derivatives": (_STATUS, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p),
    "predict_errors": (_STATUS, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p),
    "sweep_create": (_STATUS, c_void_p, c_void_p, c_void_p, Out),
    "sweep_check_model": (_STATUS, c_void_p),
    "sweep_run": (_STATUS, c_void_p),
    "sweep_describe": (POINTER(SweepInfo), c_void_p),
    "sweep_name": (c_char_p, c_void_p, c_size_t),
    "sweep_model": (_STATUS, c_void_p, Out),
    "sweep_free": (None, c_void_p),
    "cursor_create": (_STATUS, c_void_p, Out),
    "cursor_candidate": (POINTER(Candidate), c_void_p, c_size_t),
    "cursor_free": (None, c_void_p),
    "output_check": (_STATUS, c_char_p, c_int, c_void_p),
}


def option_name(parameter: str) -> str:
    return "seed" if parameter == "random_state" else parameter.replace("_", "-")


def parameter_name(option: str) -> str:
    return "random_state" if option == "seed" else option.replace("-", "_")


def _spelled_for_python(found: re.Match[str]) -> str:
    """`found` is an option, and the next word, which is its value if it can be one."""
    option, word = found[1], found[2]
    if option not in OPTIONS:
        return found[0]
    arguments = {"group": "groups", "time": "time", "validation-data": "eval_set"}
    name = arguments.get(option, parameter_name(option))
    in_options = option in COLUMN_OPTIONS and option not in arguments
    if word and (word.lstrip("-")[:1].isdigit() or word in _CHOICES[option]):
        value = word if re.fullmatch(r"[-+.e\d]+", word) else f'"{word}"'
        return f'options={{"{option}": {value}}}' if in_options else f"{name}={value}"
    if option == "drop" and word in ("it", "the", "columns"):  # it serves as a verb
        return f"drop {word}"
    name = f'options["{option}"]' if in_options else f"{name}=" if option in arguments else name
    return f"{name} {word}" if word else name


def message(raw: bytes) -> str:
    """With options spelled as parameters, unless they are part of a command."""
    return re.sub(
        r"(?<![\w\"-])(?<!minnow sweep )(?<!minnow train )--([a-z-]*[a-z])"
        r"(?: (-?\w(?:[\w.+-]*\w)?))?",
        _spelled_for_python,
        raw.decode(errors="replace"),
    )


def _check(status: Any, *_: Any) -> Any:
    if status not in (0, STOPPED):
        raise FAILURES.get(status, RuntimeError)(message(lib.minnow_error()))
    return status


def _open() -> ctypes.CDLL:
    library = ctypes.CDLL(str(Path(__file__).parent / "native" / "libminnow.so"))
    for name, (result, *arguments) in _CALLS.items():
        function = getattr(library, f"minnow_{name}")
        function.restype, function.argtypes = result, arguments
        if result is _STATUS:
            function.errcheck = _check
    return library


def each(getter: Callable[..., Any], *owner: Any) -> Iterator[Any]:
    """What a call gives for the indices from 0, until that is NULL."""
    found = (getter(*owner, index) for index in itertools.count())
    return itertools.takewhile(lambda item: isinstance(item, bytes) or bool(item), found)


def text(words: str | None) -> bytes | None:
    if words is not None and "\0" in words:
        raise ValueError(f"{words!r} has a null character in it")
    return None if words is None else words.encode()


def texts(several: Iterable[str | None]) -> "ctypes.Array[c_char_p]":
    encoded = [text(words) for words in several]
    return (c_char_p * len(encoded))(*encoded)


class Handle:
    """What `create` makes, given its other arguments. It can be passed to any call."""

    def __init__(self, free: Callable[..., None], create: Callable[..., int], *arguments: Any):
        self._as_parameter_ = c_void_p()
        weakref.finalize(self, free, self._as_parameter_).atexit = False
        create(*arguments, ctypes.byref(self._as_parameter_))


def version() -> str:
    return str(lib.minnow_version().decode())


lib = _open()
OPTIONS = {option[0].name.decode(): option[0].group for option in each(lib.minnow_option_at)}
_CHOICES = {
    option[0].name.decode(): re.findall(r"[a-z][a-z-]+", (option[0].argument or b"").decode())
    for option in each(lib.minnow_option_at)
}
