"""Lists the public names that the build provides, one a line. Run it to see them."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import views
from harness import BUILD, SOURCE

INCLUDE = SOURCE / "libcapture/include"
HEADERS = ["capture.h", "capture-timer.h", "capture-trace.h"]
VIEWER = BUILD / "viewer/prof-viewer"
PYTHON_PACKAGE = BUILD / "libcapture/python"

# The fields of this one are private, but users' programs allocate it, and pass it between object files.
FIXED_SIZES = ["CaptureTimer", "CaptureTimerFigures"]

DESCRIBE_PYTHON = """
import capture, inspect
for name in capture.__all__:
    print("capture." + name)
    thing = getattr(capture, name)
    if inspect.isclass(thing) and not issubclass(thing, Exception):
        for member in dir(thing):
            if not member.startswith("_") or member in ("__enter__", "__aenter__", "__call__"):
                print(f"capture.{name}.{member}")
"""


def get_output(*argv, **options):
    return subprocess.run(argv, stdout=subprocess.PIPE, encoding="utf-8", check=True, **options).stdout


def read_headers():
    return re.sub(r"/\*.*?\*/", "", "".join((INCLUDE / name).read_text() for name in HEADERS), flags=re.S)


def get_flags():
    return [f"-I{INCLUDE}", *get_output("pkg-config", "--cflags", "gio-2.0").split()]


def list_macros():
    includes = "".join(f"#include <{name}>\n" for name in HEADERS)
    defined = get_output("cc", *get_flags(), "-dM", "-E", "-xc", "-", input=includes)
    for name, parameters in re.findall(r"(?mi)^#define (capture_\w+)(\(.*?\))?", defined):
        if "IMPL" not in name and not name.endswith(("_H", "_API")):
            yield name + re.sub(r"\w+", "_", parameters)


def list_functions():
    """With their types, but not the names of their parameters."""
    text = " ".join(read_headers().split())
    for result, name, parameters in re.findall(r"CAPTURE_\w+_API ([\w *]+?)(capture_\w+) \((.*?)\);", text):
        types = re.sub(r"(?<=[ *])\w+(?=,|$)|(?<=\(\*)\w+", "", parameters).replace(" ,", ",")
        yield f"{result.strip()} {name} ({types.strip()})"


def list_fields():
    for tag, body, name in re.findall(r"struct(?: _(\w+))?\s*\{(.*?)\}\s*(\w*);", read_headers(), re.S):
        for kind, field in re.findall(r"\s*([\w *]+?)(\w+);", body) if name != "CaptureTimer" else []:
            yield name or tag, field, kind.strip()


def evaluate(lines):
    """Each is a line's start, and the C for the number that ends it."""
    source = "".join(f"#include <{name}>\n" for name in HEADERS) + "int main (void) {"
    source += "".join(f'printf ("{start} %lld\\n", (long long) ({value}));' for start, value in lines) + "}"
    with tempfile.TemporaryDirectory() as directory:
        get_output("cc", *get_flags(), "-o", f"{directory}/numbers", "-xc", "-", input=source)
        return get_output(f"{directory}/numbers").splitlines()


def list_types():
    yield from set(re.findall(r"\bCapture(?!Impl)[A-Z]\w+", read_headers()))
    yield from (f"{struct}.{field} is {kind}" for struct, field, kind in list_fields())
    constants = re.findall(r"(?m)^  (CAPTURE_\w+),?\s*$", read_headers())
    yield from evaluate((f"{name} =", name) for name in constants + ["CAPTURE_TIMER_TEXT_SIZE"])


def list_layouts():
    return evaluate([(f"{struct}.{field} at", f"offsetof ({struct}, {field})")
                     for struct, field, _ in list_fields()]
                    + [(f"{struct} takes", f"sizeof ({struct})") for struct in FIXED_SIZES])


def walk_cpp(node, scope):
    is_public = node.get("tagUsed") != "class"
    for child in node.get("inner", []):
        kind, name = child.get("kind"), child.get("name", "")
        if kind == "AccessSpecDecl":
            is_public = child["access"] == "public"
        elif not is_public or child.get("isImplicit") or name.startswith("impl_"):
            continue
        elif kind in ("NamespaceDecl", "ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl"):
            yield from walk_cpp(child, scope)
        elif kind in ("CXXRecordDecl", "TypeAliasDecl", "FunctionDecl", "CXXMethodDecl"):
            yield f"{scope}::{name}"
            yield from walk_cpp(child, f"{scope}::{name}") if kind == "CXXRecordDecl" else []


def list_cpp():
    dump = get_output("clang-22", "-std=c++17", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang",
                      "-ast-dump-filter=capture::v1", "-xc++", INCLUDE / "capture.hpp")
    namespace, _ = json.JSONDecoder().raw_decode(dump)
    return (name for name in walk_cpp(namespace, "capture") if "BasicZone" not in name)


def list_python():
    python = os.environ.get("PV_PYTHON", sys.executable)
    return get_output(python, "-Bc", DESCRIBE_PYTHON, cwd=PYTHON_PACKAGE).splitlines()


def list_variables():
    """Those that are one of a library's constant strings, and not just the last word of one."""
    for library in ("probe/libcapture.so", "libcapture-trace.so"):
        strings = get_output("readelf", "--string-dump=.rodata", "--string-dump=.rodata.str",
                             BUILD / "libcapture" / library,
                             errors="replace")
        pattern = r"(?m)(?<!\w )((?:CAPTURE|OMPI|PMIX?|SLURM)_[A-Z_]+)$"
        yield from re.findall(pattern, strings)


def list_options(command, text):
    for short, long, value, words in re.findall(r"(?m)^  (?:(-\w), )?(--[\w-]+)(=?)\S* *(.*)", text):
        yield from (f"{command} {option}{value}" for option in (short, long) if option)
        choices = re.search(r"(?i)one of:? (.*)|: (\w+, .*)|(text .*json)", words)
        listed = re.sub(r"\(.*?\)| or ", " ", choices[choices.lastindex]) if choices else ""
        yield from (f"{command} {long}={word}" for word in re.findall(r"[\w-]+", listed))


def list_commands():
    text = views.run("--help", directory=BUILD)
    yield from list_options("prof-trace", text)
    for command in re.findall(r"(?m)^  (\w+)  ", text):
        yield f"prof-trace {command}"
        yield from list_options(f"prof-trace {command}", views.run(command, "--help", directory=BUILD))


def list_viewer_options():
    return list_options("prof-viewer", get_output(VIEWER, "--help"))


def walk_json(value, location):
    """A tree's nodes are listed at one depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk_json(item, location if key == "children" else f"{location}.{key}")
            yield f"{location}.{key}"
    elif isinstance(value, list):
        for item in value:
            yield from walk_json(item, location.removesuffix("[]") + "[]")


def list_machine_output(release):
    """The JSON fields and the columns that show on a release's own files."""
    command_lines = [
        "report timeline.pvtrace", "report --per-process timeline.pvtrace", "report weighs-count.pvtrace",
        "report --merge-threads --percentiles timeline.pvtrace", "report --bottom-up timeline.pvtrace",
        "log timeline.pvtrace", "bookmarks timeline.pvtrace", "explain timeline.pvtrace step",
        "explain parent.raw use_every_probe", "explain parent.raw step", "explain timeline.pvtrace copy",
        "explain parent.raw frame", "diff --whole-tree --fail-above=100000000% parent.raw snapshot.raw",
        "diff timeline.pvtrace range.pvtrace"]
    with tempfile.TemporaryDirectory() as scratch:
        directory = views.unpack(release, Path(scratch, "files"))
        for command, *arguments in map(str.split, command_lines):
            yield from walk_json(json.loads(views.run(command, "--format=json", *arguments,
                                                      directory=directory)),
                                 f"json {command} ")
        for format_name in ("csv", "spans-csv"):
            heading = views.run_with_format(directory / "timeline.pvtrace", "report",
                                            format_name).partition("\n")[0]
            yield from (f"{format_name} {i} {column}" for i, column in enumerate(heading.split(","), 1))

    with subprocess.Popen([BUILD / "tests/golden/every-probe", "exit"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        yield from walk_json(json.loads(views.run("list", "--format=json", directory=BUILD)), "json list ")
        program.communicate()


def get_listers(release):
    return {"macro": list_macros, "function": list_functions, "type": list_types, "layout-64": list_layouts,
            "c++": list_cpp, "python": list_python, "variable": list_variables, "command": list_commands,
            "viewer": list_viewer_options, "output": lambda: list_machine_output(release)}


def format_list(release):
    return "".join(f"{kind}\t{name}\n" for kind, lister in get_listers(release).items()
                   for name in sorted(set(lister())))


if __name__ == "__main__":
    print(format_list(views.list_releases()[-1]), end="")
