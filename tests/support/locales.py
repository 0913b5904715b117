"""Compiles the locales that tests run in, since a machine need not have any."""

import atexit
import functools
import shutil
import subprocess
import tempfile


@functools.cache
def compile_locale(name):
    directory = tempfile.mkdtemp(prefix="prof-trace-locale-")
    atexit.register(shutil.rmtree, directory)
    result = shutil.which("localedef") and subprocess.run(
        ["localedef", "-i", name, "-f", "UTF-8", f"{directory}/{name}.UTF-8"], capture_output=True)
    return directory if result and result.returncode == 0 else None


def make(name, language=""):
    """Returns the environment variables for a locale such as de_DE, or None if it cannot be compiled."""
    directory = compile_locale(name)
    return directory and {"LOCPATH": directory, "LC_ALL": f"{name}.UTF-8", "LANGUAGE": language}
