"""Other projects' build systems and compilers make Windows programs that record under Wine."""

import shutil

import wine
from harness import SOURCE
from windows import STRICT, TESTS, WindowsTestCase, run_tests

CXX = f"{wine.TRIPLE}-g++"
CLANG = [f"--target={wine.TRIPLE}", "-O2", "-static-libgcc"]
AS_MSVC = [*CLANG, "-fms-extensions", "-DNDEBUG", "-include", TESTS / "as-msvc.h"]
CXX_RUNTIME = ["-static-libgcc", "-static-libstdc++"]


class Compilers(WindowsTestCase):
    def require_clang(self):
        return shutil.which("clang-22") or self.skipTest("clang-22 is not installed")

    def test_gcc_compiles_cpp(self):
        for level in "-O0", "-O2":
            program = self.build(f"gcc{level}.exe", level, "-std=c++17", *STRICT, "-xc++", TESTS / "values.c",
                                 compiler=CXX, is_static=True)
            self.check_values(program, True)

    def test_the_headers_agree_with_windows_h_in_either_order(self):
        for language, header in ((["-xc", "-std=c11"], "capture-timer.h"),
                                 (["-xc++", "-std=c++20"], "capture.hpp")):
            for names in (header, "windows.h"), ("windows.h", header):
                self.run_process(CXX, *language, *STRICT, f"-I{self.prefix}/include", "-fsyntax-only", "-",
                                 feed="".join(f"#include <{name}>\n" for name in names).encode())

    def check_clang(self, name, flags, is_cpp):
        language = ["-xc++", "-std=c++20", *self.list_cpp_includes()] if is_cpp else ["-std=c11"]
        self.run_process(self.require_clang(), *flags, *language, "-Wall", "-Wextra", "-Werror",
                         "-Wno-unused-command-line-argument", f"-I{self.prefix}/include",
                         "-c", TESTS / "values.c")
        program = self.build(f"{name}-{is_cpp}.exe", self.directory / "values.o", *CXX_RUNTIME, compiler=CXX)
        self.check_values(program, is_cpp)

    def list_cpp_includes(self):
        """Clang does not find Debian's libstdc++ for MinGW."""
        lines = self.run_process(CXX, "-xc++", "-E", "-v", "-", feed=b"").stderr.splitlines()
        return [f"-isystem{line.strip()}" for line in lines if line.startswith(" /") and "/c++" in line]

    def test_clang(self):
        for is_cpp in False, True:
            self.check_clang("clang", CLANG, is_cpp)

    def test_the_branches_for_msvc_need_no_gnu_extension(self):
        for is_cpp in False, True:
            self.check_clang("msvc", AS_MSVC, is_cpp)

    def test_clang_cl_compiles_scopes_in_c(self):
        self.run_process(self.require_clang(), "--driver-mode=cl", "--no-default-config", "/W4", "/WX", "/c",
                         f"/I{self.prefix}/include", "--", SOURCE / "tests/probe/every-macro.c")

        self.assertIn(b"__imp_capture_impl_v1_enter", (self.directory / "every-macro.obj").read_bytes())

    def test_a_scope_in_c_is_an_error_for_msvc(self):
        for probe in 'CAPTURE_SCOPE ("a")', "CAPTURE_FUNCTION ()", 'CAPTURE_SCOPE_DYNAMIC ("a")':
            source = f"#include <capture.h>\nvoid f (void) {{ {probe}; }}"
            result = self.run_process(self.require_clang(), *AS_MSVC, f"-I{self.prefix}/include",
                                      "-fsyntax-only", "-xc", "-", feed=source.encode(), status=1)

            self.assertIn("use CAPTURE_BEGIN and CAPTURE_END", result.stderr)

    def test_the_definition_file_makes_an_import_library(self):
        self.run_process(f"{wine.TRIPLE}-dlltool", "-d", self.prefix / "lib/capture.def", "-l", "capture.lib")
        self.run_process(f"{wine.TRIPLE}-gcc", f"-I{self.prefix}/include", TESTS / "values.c", "capture.lib")

        self.check_values("a.exe", False)

    def test_level_0_needs_no_library(self):
        self.run_process(f"{wine.TRIPLE}-gcc", "-DCAPTURE_LEVEL=0", *STRICT, f"-I{self.prefix}/include",
                         SOURCE / "tests/probe/every-macro.c")

        self.assertNotRegex((self.directory / "a.exe").read_bytes(), b"capture_|innermost")


class BuildSystems(WindowsTestCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(SOURCE / "tests/install/consumer", self.directory, dirs_exist_ok=True)
        for name in "hello.c", "timers.c", "functions.c":
            shutil.copy(SOURCE / "libcapture/examples" / name, self.directory)

    def check_programs(self):
        wine.run_build_step("ninja", "-C", self.directory / "build")
        for suffix in "", "_static":
            imports = self.run_process(f"{wine.TRIPLE}-objdump", "-p", f"build/timers{suffix}.exe").stdout
            self.assertEqual("DLL Name: libcapture-1.dll" in imports, suffix == "")

            for name, expected in (("timers", {"all": 1, "solve": 10}),
                                   ("objects", {"main": 1, "request": 2, "loading": 2})):
                self.run_program(f"build/{name}{suffix}.exe")
                self.assertEqual(self.get_counts(), expected)

    def test_cmake_finds_an_installation(self):
        if not shutil.which("cmake"):
            self.skipTest("cmake is not installed")
        self.run_process("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}",
                         "-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={wine.TRIPLE}-gcc",
                         f"-DCMAKE_CXX_COMPILER={CXX}", f"-DCMAKE_EXE_LINKER_FLAGS={' '.join(CXX_RUNTIME)}")
        self.check_programs()

    def test_meson_builds_a_subproject(self):
        (self.directory / "subprojects").mkdir()
        (self.directory / "subprojects/prof-viewer").symlink_to(SOURCE)
        self.run_process("meson", "setup", f"--cross-file={wine.CROSS_FILE}",
                         f"-Dcpp_link_args={' '.join(CXX_RUNTIME)}", "build")
        self.check_programs()

    def test_asking_for_the_programs_is_refused(self):
        result = self.run_process("meson", "setup", f"--cross-file={wine.CROSS_FILE}", "-Dtrace=enabled",
                                  "probes", SOURCE, status=1)

        self.assertIn("need Linux", result.stdout)


if __name__ == "__main__":
    run_tests()
