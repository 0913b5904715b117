"""The library's wrappers leave a program's results unchanged, however it is linked."""

import shutil

from harness import BUILD, SOURCE, CliTestCase, main

PROBE = BUILD / "libcapture/probe"
STATIC_HOOKS = BUILD / "libcapture/hooks/libcapture-hooks.a"
WITH_LIBRARY = ["-Wl,--no-as-needed", f"-L{PROBE}", f"-Wl,-rpath,{PROBE}", "-lcapture"]

# Returns the result of run() in each plug-in in turn, until one is not 0.
HOST = """
#include <dlfcn.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int result = 0;
  alarm(20);
#ifdef __cplusplus
  try { if (argc == 1) throw 1; } catch (int) {}
#endif
  for (int i = 1; i < argc && result == 0; i++) {
    void *plug_in = dlopen(argv[i], RTLD_NOW | OPEN_FLAGS);
    result = ((int (*)(void)) dlsym(plug_in, "run"))();
    dlclose(plug_in);
  }
  return result;
}
"""

RETHROW = """
extern "C" int run() { try { try { throw 0; } catch (int) { throw; } } catch (int &n) { return n; } }
"""

CATCH_DURING_DLOPEN = RETHROW + """
#include <pthread.h>
__attribute__((constructor)) static void join_worker() {
  pthread_t worker;
  pthread_create(&worker, nullptr, [](void *) -> void * { run(); return nullptr; }, nullptr);
  pthread_join(worker, nullptr);
}
"""

DLERROR_IN_CATCH = """
#include <dlfcn.h>
extern "C" int run() {
  try { throw dlopen("./absent.so", RTLD_NOW); } catch (void *) { return dlerror() == nullptr; }
}
"""

JUMP = """
#include <setjmp.h>
extern "C" int run() { jmp_buf env; if (setjmp(env) == 0) longjmp(env, 1); return 0; }
"""

# Jumps in each way, and executes a program 10 ms into a zone.
JUMPS_AND_EXEC = """
#include <capture.h>
#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>
static sigjmp_buf env;
static ucontext_t context;
static volatile int step;
static void jump(void) {
  CAPTURE_FUNCTION();
  if (++step == 1) siglongjmp(env, 1);
  setcontext(&context);
}
int main(int argc, char **argv) {
  sigsetjmp(env, 1);
  getcontext(&context);
  if (step < 2) jump();
  CAPTURE_SCOPE("open");
  usleep(10000);
  if (argc > 1) _exit(0);
  execlp("true", "true", (char *) 0);
  return 1;
}
"""

POINTER_COMPARISON = """
#include <unistd.h>
void (*volatile stored)(int) = _exit;
int main(void) { _exit(stored != _exit); }
"""

INVALID_FILTERS = """
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
struct program { unsigned short length; void *instructions; };
int main(void) {
  long page_size = getpagesize();
  char *guard = (char *) mmap(0, 2 * page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page_size;
  struct program unreadable = { 1, guard }, straddling = { 2, guard - 8 };
  void *filters[] = { (void *) 1, (void *) -8, guard, guard - 8, &unreadable, &straddling };
  mprotect(guard, page_size, PROT_NONE);
  prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  for (int i = 0; i < 6; i++)
    if (prctl(PR_SET_SECCOMP, 2L, filters[i]) != -1 || errno != EFAULT ||
        syscall(SYS_seccomp, 1L, 0L, filters[i]) != -1 || errno != EFAULT)
      return 1 + i;
  return 0;
}
"""

LINKERS = [f"-fuse-ld={name}" for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]


class Wrappers(CliTestCase):
    def build_host(self, compiler, *arguments, open_flags="0"):
        (self.directory / "host.c").write_text(HOST)
        self.run_process(compiler, f"-DOPEN_FLAGS={open_flags}", "host.c", "-o", "host", *arguments)

    def build_plug_in(self, name, source, *arguments, compiler="g++"):
        (self.directory / "plug-in.cpp").write_text(source)
        self.run_process(compiler, "-shared", "-fPIC", "plug-in.cpp", "-o", name, *arguments)
        return f"./{name}"

    def run_in_c_and_cpp_hosts(self, source):
        plug_in = self.build_plug_in("plug-in.so", source)
        for compiler in ("gcc", "g++"):
            with self.subTest(compiler=compiler):
                self.build_host(compiler, *WITH_LIBRARY)
                self.run_process("./host", plug_in)

    def test_catch_does_not_wait_for_dlopen_in_another_thread(self):
        self.run_in_c_and_cpp_hosts(CATCH_DURING_DLOPEN)

    def test_catch_preserves_the_dlerror_message(self):
        self.run_in_c_and_cpp_hosts(DLERROR_IN_CATCH)

    def test_a_plug_in_rethrows_in_a_program_with_a_static_runtime(self):
        self.build_host("g++", "-static-libstdc++", *WITH_LIBRARY)
        self.run_process("./host", self.build_plug_in("plug-in.so", RETHROW))

    def test_a_cpp_program_with_the_static_hooks_catches_exceptions(self):
        if not STATIC_HOOKS.exists():
            self.skipTest("the hooks are not built")
        self.build_host("g++", "-finstrument-functions", STATIC_HOOKS, PROBE / "libcapture.a")
        self.run_process("./host", self.build_plug_in("plug-in.so", RETHROW))

    def require_libcxxabi(self):
        if "/" not in self.run_process("gcc", "-print-file-name=libc++abi.so.1").stdout:
            self.skipTest("libc++abi is not installed")

    def build_program(self, source, *arguments):
        self.run_process("gcc", f"-I{SOURCE}/libcapture/include", "-xc", "-", "-xnone", "-o", "app",
                         *arguments, feed=source.encode())

    def test_a_plug_in_of_another_runtime_catches_in_a_program_with_a_static_runtime(self):
        self.require_libcxxabi()
        plug_in = self.build_plug_in("plug-in.so", RETHROW, "-l:libc++abi.so.1", compiler="gcc")
        for linker in LINKERS:
            with self.subTest(linker):
                self.build_host("g++", linker, "-Wl,--gc-sections", "-static-libstdc++", *WITH_LIBRARY)
                self.run_process("./host", plug_in)

    def test_a_deep_bound_plug_in_uses_its_own_runtime(self):
        self.require_libcxxabi()
        self.build_host("g++", *WITH_LIBRARY, open_flags="RTLD_DEEPBIND")
        self.run_process("./host", self.build_plug_in("plug-in.so", RETHROW, *WITH_LIBRARY,
                                                      "-l:libc++abi.so.1", compiler="gcc"))

    def test_jumps_and_exits_end_zones_with_any_linkage(self):
        static = PROBE / "libcapture.a"
        for linkage in (WITH_LIBRARY, [static], *([static, "-static", linker] for linker in LINKERS)):
            self.build_program(JUMPS_AND_EXEC, "-Wl,--gc-sections", *linkage)
            for arguments in ([], ["exit"]):
                with self.subTest(linkage=linkage, arguments=arguments):
                    self.run_process("./app", *arguments, env={"CAPTURE_OUTPUT": "out"})
                    thread, = self.get_report("out")["threads"]
                    nodes = {node["name"]: node for node in thread["tree"]}

                    self.assertEqual((thread["open"], nodes["jump"]["count"]), (["open"], 2))
                    self.assertGreaterEqual(nodes["open"]["time_ns"], 9.9e6)
                    self.assertEqual(list(self.directory.glob(".pvtrace-*")), [])

    def test_pointers_to_a_redirected_function_stay_equal(self):
        for flags in ([], ["-fno-plt"]):
            self.build_program(POINTER_COMPARISON, "-fPIC", *flags, *WITH_LIBRARY)
            self.run_process("./app", env={"CAPTURE_OUTPUT": "out"})

    def test_an_unreadable_seccomp_filter_gives_efault(self):
        self.build_program(INVALID_FILTERS, *WITH_LIBRARY)

        self.assertEqual(self.run_process("./app", env={"CAPTURE_OUTPUT": "out"}).stderr, "")

    def test_plug_ins_with_different_runtimes_share_the_library(self):
        self.require_libcxxabi()
        plug_ins = [self.build_plug_in(f"{index}.so", RETHROW, *WITH_LIBRARY, runtime, compiler="gcc")
                    for index, runtime in enumerate(["-l:libc++abi.so.1", "-lstdc++"])]
        self.build_host("gcc")
        self.run_process("./host", *plug_ins, *plug_ins)

    def test_longjmp_in_a_deep_bound_plug_in_when_libc_precedes_the_library(self):
        self.build_host("gcc", "-Wl,--no-as-needed", "-lc", *WITH_LIBRARY, open_flags="RTLD_DEEPBIND")
        self.run_process("./host", self.build_plug_in("plug-in.so", JUMP, *WITH_LIBRARY))


if __name__ == "__main__":
    main()
