"""`meson install` from a clone of a local Git URL. The clone is gone before anything is tried."""

import shutil
import tempfile
from pathlib import Path

import installed
from consuming import run_build_step
from harness import SOURCE, main


def install(scratch):
    # A repository of its own, so that what is tested is the tree as it stands, committed or not.
    git = ["git", f"--git-dir={scratch}/origin", f"--work-tree={SOURCE}"]
    run_build_step("git", "init", "--bare", scratch / "origin")
    run_build_step(*git, "add", "--all", cwd=SOURCE)
    run_build_step(*git, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false",
                   "commit", "--no-verify", "-m", "The tree under test")

    clone = scratch / "clone"
    run_build_step("git", "clone", (scratch / "origin").as_uri(), clone)
    run_build_step("meson", "setup", "build", f"--prefix={scratch}/prefix", "-Dtests=false", cwd=clone)
    run_build_step("meson", "install", "-C", "build", cwd=clone)
    shutil.rmtree(clone)
    return scratch / "prefix"


class Clone(installed.Installed):
    pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="prof-viewer-clone-") as directory:
        Clone.prefix = install(Path(directory))
        main()
