"""Runs the tests of a sanitized build: run.py address|thread BUILD [MESON-TEST-ARGUMENT…]

It is also the wrapper that Meson starts each test in. Reports go to files there, so that one from any
process fails the test: even from one that is meant to be killed, or whose standard error nobody reads.
"""

import json
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parent
SLOWDOWN = 4

# Tests kill programs with these on purpose, and any other crash fails by its status.
OPTIONS = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"


def read_exclusions(sanitizer):
    """Pairs of a test's pattern and its cases' patterns."""
    text = (DIRECTORY / "exclusions.txt").read_text()
    lines = (line.partition("#")[0].split() for line in text.splitlines())
    return [(words[1], words[2:]) for words in lines if words and words[0] in (sanitizer, "both")]


def list_tests(build):
    return json.loads((Path(build) / "meson-info/intro-tests.json").read_text())


def run_all_tests(sanitizer, build, *arguments):
    # Regenerates the list of tests.
    subprocess.run(["ninja", "-C", build, "build.ninja"], check=True)

    excluded = [test for test, cases in read_exclusions(sanitizer) if not cases]
    names = [test["name"] for test in list_tests(build)
             if not any(suite.endswith((":ui", ":slow")) for suite in test["suite"])
             and not any(fnmatchcase(test["name"], pattern) for pattern in excluded)]
    selected = [word for word in arguments if word in names]

    return subprocess.call(
        ["meson", "test", "-C", build, "--print-errorlogs",
         f"--timeout-multiplier={SLOWDOWN}",
         f"--wrapper={sys.executable} -B '{DIRECTORY / 'run.py'}' --wrap",
         *arguments, *([] if selected else names)],
        env={**os.environ, "PV_SANITIZER": sanitizer, "PV_SANITIZED_BUILD": os.path.abspath(build)})


def run_test(*command):
    name = next(test["name"] for test in list_tests(os.environ["PV_SANITIZED_BUILD"])
                if [os.path.realpath(word) for word in test["cmd"]] == list(map(os.path.realpath, command)))
    cases = [case for test, cases in read_exclusions(os.environ["PV_SANITIZER"])
             if fnmatchcase(name, test) for case in cases]
    skips = [f"-s={case}" for case in cases if case.startswith("/")]

    with tempfile.TemporaryDirectory(prefix="sanitizer-") as directory:
        # Some tests change their user.
        os.chmod(directory, 0o1777)
        options = f"{OPTIONS}:log_path={directory}/report"
        status = subprocess.call([*command, *skips], env={
            **os.environ, "G_SLICE": "always-malloc", "PV_EXCLUDED_CASES": " ".join(cases),
            "ASAN_OPTIONS": options,
            "LSAN_OPTIONS": f"suppressions='{DIRECTORY / 'leaks.supp'}':print_suppressions=0",
            "UBSAN_OPTIONS": f"{options}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{options}:suppressions='{DIRECTORY / 'threads.supp'}':atexit_sleep_ms=0"
                            ":die_after_fork=0:report_thread_leaks=0"})
        texts = [path.read_text(errors="replace") for path in sorted(Path(directory).iterdir())]

    reports = [text for text in texts if "SUMMARY: " in text]
    print(*reports[:3], sep="\n", file=sys.stderr)
    return status or bool(reports)


if __name__ == "__main__":
    sys.exit(run_test(*sys.argv[2:]) if sys.argv[1] == "--wrap" else run_all_tests(*sys.argv[1:]))
