"""Fuzzes the readers with libFuzzer. The build directory has the corpus in corpus/, failures in finds/."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
N_CHECK_RUNS = 3000

# An input of a few kilobytes must not exceed these limits.
LIMITS = ["-max_len=16384", "-timeout=60", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]


def run_fuzzer(build, target, corpus, *flags, **options):
    artifacts = build / "finds" / target
    for directory in (corpus, artifacts):
        directory.mkdir(parents=True, exist_ok=True)

    regressions = [directory for directory in [HERE / "regressions" / target] if directory.exists()]
    return subprocess.run(
        [build / f"tests/fuzz/fuzz-{target}", *LIMITS, f"-artifact_prefix={artifacts}/",
         *flags, corpus, *regressions],
        env={**os.environ, "FUZZ_SEEDS": str(corpus), "G_SLICE": "always-malloc", "DEBUGINFOD_URLS": "",
             "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
             "UBSAN_OPTIONS": "print_stacktrace=1"}, **options)


def run_check(build, target):
    with tempfile.TemporaryDirectory(prefix="fuzz-") as corpus:
        result = run_fuzzer(build, target, Path(corpus), "-seed=1", f"-runs={N_CHECK_RUNS}",
                            capture_output=True, text=True, errors="replace")

    print(result.stderr[-8000:], file=sys.stderr)
    has_passed = result.returncode == 0 and f"\nDone {N_CHECK_RUNS} runs" in result.stderr
    print(f"1..1\n{'ok' if has_passed else 'not ok'} 1 /fuzz/{target}/a-seeded-run-finds-nothing")
    return result.returncode


def main():
    build = Path(sys.argv[1]).resolve()
    if "--tap" not in sys.argv:
        subprocess.run(["ninja", "-C", build, "build.ninja"], check=True)
    tests = (build / "meson-info/intro-tests.json").read_text()
    targets = re.findall(r'"name": "fuzz-([^"]+)"', tests)

    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: %(default)s)")
    parser.add_argument("--check", action="store_true", help="a short run from a fixed seed")
    parser.add_argument("--tap", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(targets)}; by default all")
    arguments = parser.parse_args(sys.argv[2:])
    chosen = arguments.targets or targets

    if set(chosen) - set(targets):
        parser.error(f"the targets are {', '.join(targets)}")
    if arguments.tap:
        return run_check(build, chosen[0])
    if arguments.check:
        return subprocess.call(["meson", "test", "-C", build, "--print-errorlogs",
                                *(f"fuzz-{target}" for target in chosen)])
    if subprocess.call(["ninja", "-C", build, "tests/fuzz/every-record",
                        *(f"tests/fuzz/fuzz-{target}" for target in chosen)]) != 0:
        return 1

    duration = f"-max_total_time={arguments.seconds}"
    failed = [name for name in chosen
              if run_fuzzer(build, name, build / "corpus" / name, duration).returncode]
    for target in failed:
        print(f"{target}: see {build}/finds/{target}. Once the bug is fixed, move the input to "
              f"tests/fuzz/regressions/{target}/, under a descriptive name.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
