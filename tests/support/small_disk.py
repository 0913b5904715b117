"""A small tmpfs in a mount namespace of its own, for the tests of a full disk."""

import errno
import os
import shutil
import subprocess
from pathlib import Path


class SmallDisk:
    """A command prefixed with `enter` sees it at its mount point. The test sees it at `path`."""

    def __init__(self, namespace_process, directory):
        self.namespace_process = namespace_process
        self.path = Path(f"/proc/{namespace_process.pid}/root{directory}")
        self.enter = ["nsenter", f"--target={namespace_process.pid}", "-U", "-m", "--preserve-credentials",
                      "--wd"]

    @classmethod
    def make(cls, directory, size):
        """Commands run in the parent of `directory`. Returns None where namespaces are not allowed."""
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            return None

        os.makedirs(directory, exist_ok=True)
        script = 'mount -t tmpfs -o "size=$1" none "$0" && echo && read -r _'
        namespace_process = subprocess.Popen(["unshare", "-rm", "sh", "-c", script, directory, size],
                                             cwd=os.path.dirname(directory), stdin=subprocess.PIPE,
                                             stdout=subprocess.PIPE,
                                             stderr=subprocess.DEVNULL)
        if namespace_process.stdout.readline():
            return cls(namespace_process, os.path.realpath(directory))

        namespace_process.communicate()
        return None

    def fill(self):
        with open(self.path / "filler", "ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(65536))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def remove(self):
        self.namespace_process.communicate()
