"""Prints how many cases passed, failed and were skipped in Meson's testlog.json, and then each that failed.

Meson's own summary counts test programs. This counts the cases that they report in TAP.
"""

import json
import re
import sys
from collections import Counter
from typing import NamedTuple

TAP_CASE = re.compile(r"^(not )?ok\b *\d* *(.*?)(# *(?:SKIP|TODO).*)?$", re.MULTILINE | re.IGNORECASE)
OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


class Case(NamedTuple):
    outcome: str
    name: str


def list_cases(program: str, result: str, output: str) -> list[Case]:
    outcome = OUTCOMES.get(result, "failed")
    cases = [Case("skipped" if skipped else "failed" if failed else "passed", f"{program} {name}".strip())
             for failed, name, skipped in TAP_CASE.findall(output)]
    # A program that does not speak TAP is one case. So is a crash or a time-out between cases.
    if not cases or (outcome == "failed" and all(case.outcome != "failed" for case in cases)):
        cases.append(Case(outcome, f"{program} ({result})"))
    return cases


def main(path: str) -> None:
    with open(path, encoding="utf-8") as log:
        cases = [case for program in map(json.loads, log)
                 for case in list_cases(program["name"], program["result"], program.get("stdout") or "")]
    total = Counter(case.outcome for case in cases)

    print(total["passed"], total["failed"], total["skipped"])
    for case in cases:
        if case.outcome == "failed":
            print(case.name)


if __name__ == "__main__":
    main(sys.argv[1])
