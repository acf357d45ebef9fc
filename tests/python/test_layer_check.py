import subprocess
import sys

import pytest

import check_layers

HEADERS = ["src/base/a.hpp", "src/ops/a.hpp", "src/plan/a.hpp", "src/drivers/cpu/a.hpp", "include/muster/a.hpp"]


def check(root, source, line):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"// A comment.\n{line}\n" if name == source else "")
    return subprocess.run([sys.executable, check_layers.__file__, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/plan/b.cpp", '#include "ops/a.hpp"'),
        ("src/plan/b.cpp", '#include "plan/a.hpp"'),
        ("src/base/b.cpp", '#include "muster/a.hpp"'),
        ("src/base/b.cpp", "#include <fmt/core.h>"),
        ("src/runtime/b.cpp", '#include "drivers/cpu/a.hpp"'),
        ("include/muster/b.h", "#include <stdint.h>"),
        ("python/src/b.cpp", '#include "muster/a.hpp"'),
    ],
)
def test_includes_of_lower_layers_pass(tmp_path, source, line):
    assert check(tmp_path, source, line).returncode == 0


@pytest.mark.parametrize(
    ("source", "line", "complaint"),
    [
        ("src/ops/b.cpp", '#include "plan/a.hpp"', "b.cpp:2: includes plan/a.hpp, but plan is not below ops"),
        ("src/ops/b.cpp", " #  include <plan/a.hpp>", "plan is not below ops"),
        ("src/ops/deep/b.hpp", '#include "../../plan/a.hpp"', "plan is not below ops"),
        ("src/runtime/b.cpp", '#include "ops/a.hpp"', "ops is not below runtime"),
        ("src/drivers/opencl/b.cpp", '#include "drivers/cpu/a.hpp"', "drivers/cpu is not below drivers/opencl"),
        ("src/misc/b.cpp", "", "in no row"),
        ("include/muster/b.hpp", '#include "base/a.hpp"', "only the standard library"),
        ("include/muster/b.hpp", "#include <fmt/core.h>", "only the standard library"),
        ("python/src/b.cpp", '#include "base/a.hpp"', "only the public headers"),
    ],
)
def test_other_includes_fail_with_the_reason(tmp_path, source, line, complaint):
    result = check(tmp_path, source, line)
    assert result.returncode == 1
    assert complaint in result.stdout
