"""What has been released keeps working. `make record-api` adds to the record; nothing takes from it."""

import ctypes
import os
import re
from pathlib import Path

import pytest

from released_api import RECORD, c_facts, facts, python_facts

API = '#include "muster/export.h"\n'
HEADER = """enum { MUSTER_A, MUSTER_B };
typedef struct muster_s { size_t size; int a; char b; } muster_s;
typedef struct muster_pair { int x; int y; } muster_pair;
MUSTER_API int muster_f(const char* key, void (*then)(void* context), int sizes[2]);"""


def test_the_record_is_whole_and_still_true():
    recorded, now = set(RECORD.read_text().splitlines()), facts()
    assert sorted(recorded - now) == [], "this would break programs written against a release"
    assert sorted(now - recorded) == [], "new names are for good once released; if they are right, run make record-api"


def test_the_library_has_every_recorded_function():
    library = ctypes.CDLL(
        Path(os.environ["MUSTER_COMMAND"]).resolve().parents[1] / "lib/libmuster_image.so"
    )  # and what it links
    functions = re.findall(r"^c: (?!typedef)[\w *]*\b(muster_\w+)\(", RECORD.read_text(), re.MULTILINE)
    assert "muster_conv2d" in functions
    assert [name for name in functions if not hasattr(library, name)] == []


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("MUSTER_A,", "MUSTER_A, MUSTER_C,", True),
        ("MUSTER_B", "MUSTER_B, MUSTER_C", False),
        ("int a;", "int a; int c;", True),
        ("char b;", "char b; int c;", False),
        ("int y;", "int y; int z;", True),
        ("int sizes", "long sizes", True),
        ("muster_f", "muster_g", True),
        ("key", "name", False),
    ],
)
def test_a_break_in_c_is_told_from_an_addition(old, new, breaks):
    assert bool(set(c_facts(API + HEADER)) - set(c_facts(API + HEADER.replace(old, new)))) == breaks


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a, c=2, b=1: 0, True),
        (lambda a, b=2: 0, True),
        (lambda x, b=1: 0, True),
        (lambda a, b=1, *, c: 0, True),
        (lambda a, *, b=1: 0, True),
    ],
)
def test_a_break_in_python_is_told_from_an_addition(changed, breaks):
    assert bool(set(python_facts("f", lambda a, b=1: 0)) - set(python_facts("f", changed))) == breaks


def test_a_required_parameter_may_not_become_keyword_only():
    assert set(python_facts("f", lambda a, b: 0)) - set(python_facts("f", lambda a, *, b: 0))
