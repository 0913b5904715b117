"""describe.py PREFIX: what the build must know of the interpreter that runs this, one fact a line."""

import os
import sys
import sysconfig


def choose_site_directory(prefix: str) -> str:
    """A directory inside the prefix, from this interpreter's search path if that has one."""
    own = sysconfig.get_path("platlib")
    searched = [own] + [path for path in sys.path if path.endswith(("/site-packages", "/dist-packages"))]
    for path in searched:
        relative = os.path.relpath(path, prefix)
        if relative.split(os.sep)[0] in ("lib", "lib64"):
            return relative

    return f"lib/python{sysconfig.get_python_version()}/site-packages"


print(sysconfig.get_python_version())
print(sysconfig.get_path("include"))
print(sysconfig.get_config_var("EXT_SUFFIX").split(".")[1])
print(choose_site_directory(sys.argv[1]))
