"""Checks this machine's cards, times them beside PyTorch, and writes one report."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import report
from .report import Finding


class Checker:
    """Every job has a process of its own and a deadline, so that a crash or a hang costs only that job."""

    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given
        self.start = time.monotonic()

    def run(self, words: list[object], device: str, until: float) -> tuple[str, str]:
        """Its output, and what went wrong if anything did. `until` is a part of the whole time."""
        # A card is listed only under the first API that has it.
        environment = os.environ | {"MUSTER_DRIVERS": device.partition(":")[0]}
        seconds = max(self.start + until * self.given.seconds - time.monotonic(), 1)
        command = [str(word) for word in words]
        try:
            ended = subprocess.run(command, capture_output=True, env=environment, timeout=seconds, check=False)
        except subprocess.TimeoutExpired as late:
            return (late.stdout or b"").decode(errors="replace"), f"it was stopped after {seconds:.0f} s"
        trouble = (
            f"status {ended.returncode}: {ended.stderr.decode(errors='replace')[-600:]}" if ended.returncode else ""
        )
        return ended.stdout.decode(errors="replace"), trouble

    def first_cards(self) -> list[str]:
        """Of CUDA or else HIP, and of Vulkan."""
        code = "import muster; print(*(each.key for each in muster.devices()[1:2]))"
        keys = [self.run([sys.executable, "-c", code], family, 0.3)[0].strip() for family in ("cuda", "hip", "vulkan")]
        return [key for key in (keys[0] or keys[1], keys[2]) if key]

    def job(self, name: str, device: str, until: float) -> list[Finding]:
        size = ["small"] if self.given.small else []
        output, trouble = self.run(
            [sys.executable, "-B", "-m", f"{__package__}.job", name, device, self.given.models, *size], device, until
        )
        findings = [
            json.loads(line) for line in output.splitlines() if line.startswith('{"kind"') and line.endswith("}")
        ]
        if trouble:
            findings.append({"kind": "check", "name": name, "passed": False, "text": trouble})
        return [finding | {"device": device} for finding in findings]

    def self_test(self, device: str, part: str, until: float) -> list[Finding]:
        words = [self.given.command, "selftest", "--devices", device, "--part", part, "--json"]
        output, text = self.run(words + (["--quick"] if self.given.quick else []), device, until)
        passed = not text
        if output:
            (found,) = json.loads(output)["devices"]
            counts = f"{found['passed']} passed, {len(found['unsupported'])} unsupported, in {found['seconds']:.0f} s"
            text = "; ".join([counts, *(f"{each['case']}: {each['reason'][:300]}" for each in found["failed"][:10])])
        return [{"kind": "check", "device": device, "name": f"self-test, part {part}", "passed": passed, "text": text}]

    def check_and_time(self, devices: list[str]) -> list[Finding]:
        # Compiling takes most of the checks' time, so they share the cores. The timing then has the machine to itself.
        parts = min(max(len(os.sched_getaffinity(0)) // len(devices) - 2, 1), 6)
        checks: list[Callable[[], list[Finding]]] = []
        for device in devices:
            checks += [partial(self.self_test, device, f"{part + 1}/{parts}", 0.5) for part in range(parts)]
            checks += [partial(self.job, name, device, 0.5) for name in ("models.check", "sharing.check")]
        with ThreadPoolExecutor(len(checks)) as pool:
            findings = [finding for found in pool.map(lambda check: check(), checks) for finding in found]

        timings = [("models.measure", device) for device in devices]
        if importlib.util.find_spec("torch") is not None and devices[0].startswith(("cuda", "hip")):
            timings.insert(1, ("rival.measure", devices[0]))
        for done, (name, device) in enumerate(timings, 1):
            findings += self.job(name, device, 0.5 + 0.5 * done / len(timings))
        return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="the folder of the bundle's networks")
    parser.add_argument("--command", type=Path, required=True, help="the command `muster`")
    parser.add_argument("--report", type=Path, default=Path("muster-gpu-report.md"), help="the file to write")
    parser.add_argument("--devices", help="keys joined by commas; by default the first of CUDA or HIP, and of Vulkan")
    parser.add_argument("--seconds", type=float, default=560, help="after which whatever still runs is stopped")
    parser.add_argument("--small", action="store_true", help="tiny networks, for a mock card")
    parser.add_argument("--quick", action="store_true", help="only a sample of the self-test")
    given = parser.parse_args()

    checker = Checker(given)
    doctor = "".join(checker.run([given.command, "doctor"], "", 0.2))
    devices = given.devices.split(",") if given.devices else checker.first_cards()
    if not devices:
        print(f"{doctor}\nThere is no card to check.")
        return 1
    findings = checker.check_and_time(devices)
    page = report.page(findings, doctor, time.monotonic() - checker.start)
    given.report.write_text(page, encoding="utf-8")
    print(page.partition("## Kernels")[0], f"The whole report is {given.report}.", sep="")
    return 1 if report.failures(findings) else 0


if __name__ == "__main__":
    sys.exit(main())
