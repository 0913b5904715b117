"""capture.h under each compiler, language and level that it promises to be clean in."""

import shutil

from harness import BUILD, SOURCE, CliTestCase, main, summarize_first_tree

PROGRAM = SOURCE / "tests/probe/every-macro.c"
LIBRARY = BUILD / "libcapture/probe"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Wconversion", "-Wundef", "-Werror",
          f"-I{SOURCE}/libcapture/include"]
SHARED = [f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lcapture"]
COMPILERS = [["gcc", "-std=c11"], ["clang-22", "-std=c11"],
             ["g++", "-std=c++17", "-xc++"], ["clang++-22", "-std=c++17", "-xc++"]]
TREE = {"work": (1, {"outer": (1, {"inner": (1, {"innermost": (1, {})}), "begun": (1, {})})}),
        "level 1": (1, {"level 2": (1, {"level 3": (1, {}), "dynamic": (1, {})})})}


class Header(CliTestCase):
    def each_compiler(self):
        present = [compiler for compiler in COMPILERS if shutil.which(compiler[0])]
        self.assertTrue(present)
        return present

    def assert_records_everything(self):
        self.run_cli("record", "-o", "out", "--", "./app")
        report = self.get_report("out")

        tree = summarize_first_tree(report)
        self.assertEqual({name.partition("(")[0]: node for name, node in tree.items()}, TREE)
        self.assertEqual({event["group"] for event in report["events"]}, {"group"})
        self.assertEqual((report["spans"], report["warnings"]), (11, []))

    def test_is_clean_and_records_the_same_everywhere(self):
        for compiler in self.each_compiler():
            for optimisation in ("-O0", "-O2"):
                with self.subTest(compiler=compiler[0], optimisation=optimisation):
                    self.run_process(*compiler, optimisation, *STRICT, PROGRAM, "-o", "app", *SHARED)
                    self.assert_records_everything()

    def test_links_statically(self):
        self.run_process("gcc", "-O2", *STRICT, "-static", PROGRAM, LIBRARY / "libcapture.a", "-o", "app")
        self.assert_records_everything()

    def test_level_0_leaves_nothing(self):
        for compiler in self.each_compiler():
            with self.subTest(compiler=compiler[0]):
                self.run_process(*compiler, "-O0", "-DCAPTURE_LEVEL=0", *STRICT, PROGRAM, "-o", "app")
                program = (self.directory / "app").read_bytes()

                self.run_process("./app")
                self.assertNotIn(b"capture_", program)
                self.assertNotIn(b"innermost", program)

    def test_a_level_leaves_out_those_above_it(self):
        for level in (1, 2, 3):
            self.run_process("gcc", f"-DCAPTURE_LEVEL={level}", *STRICT, PROGRAM, "-o", "app", *SHARED)
            self.run_cli("record", "-o", "out", "--", "./app")
            names = {event["name"] for event in self.get_report("--match=level", "out")["events"]}

            self.assertEqual(names, {f"level {kept}" for kept in range(1, level + 1)})
            self.assertNotIn(f"level {level + 1}".encode(), (self.directory / "app").read_bytes())

    def test_a_log_format_is_checked_at_every_level(self):
        for level in (0, 3):
            for argument, status in (("1", 0), ('"text"', 1)):
                source = f'#include <capture.h>\nvoid f(void) {{ CAPTURE_LOG("c", "%d", {argument}); }}\n'
                self.run_process("gcc", *STRICT, f"-DCAPTURE_LEVEL={level}", "-fsyntax-only", "-xc", "-",
                                 feed=source.encode(), status=status)

    def test_a_name_must_be_a_literal_at_every_level(self):
        for call in ("SCOPE(%s)", "BEGIN(%s)", "END(%s)", "START(%s)", "STOP(%s)", "DATA(%s, 1)",
                     "START_ID(%s, 1)", "COUNTER(%s, 1)", "MARK(%s)", "FRAME(%s)", 'LOG(%s, "x")',
                     "SCOPE_AT(2, %s)"):
            for level in (0, 3):
                for name, status in (('"literal"', 0), ("name", 1)):
                    source = f"#include <capture.h>\nconst char name[] = \"x\";\n" \
                             f"void f(void) {{ CAPTURE_{call % name}; }}\n"
                    self.run_process("gcc", *STRICT, f"-DCAPTURE_LEVEL={level}", "-fsyntax-only", "-xc", "-",
                                     feed=source.encode(), status=status)

    def test_a_scope_ends_when_an_exception_passes(self):
        source = b"""#include <capture.h>
            inline void fail() { CAPTURE_SCOPE("thrower"); throw 1; }
            int main() { try { fail(); } catch (int) { CAPTURE_SCOPE("catcher"); } }"""
        self.run_process("g++", "-O2", *STRICT, "-xc++", "-", "-o", "app", *SHARED, feed=source)
        self.run_cli("record", "-o", "out", "--", "./app")

        self.assertEqual(summarize_first_tree(self.get_report("out")),
                         {"thrower": (1, {}), "catcher": (1, {})})

    def test_is_clean_in_an_inline_function_of_c(self):
        source = b"""#include <capture.h>
            inline void work(int n) {
              CAPTURE_FUNCTION(); CAPTURE_SCOPE("scope"); CAPTURE_SCOPE_DYNAMIC("dynamic");
              CAPTURE_BEGIN("begun"); CAPTURE_END("begun"); CAPTURE_WORK(n, n); CAPTURE_COUNTER("counter", n);
              CAPTURE_START_ID("span", n); CAPTURE_STOP_ID("span", n); CAPTURE_LOG("log", "%d", n);
            }
            extern inline void work(int n);
            int main(void) { work(1); }"""
        for compiler in self.each_compiler():
            if "-xc++" not in compiler:
                self.run_process(*compiler, "-O0", *STRICT, "-xc", "-", "-o", "app", *SHARED, feed=source)
                self.run_cli("record", "-o", "out", "--", "./app")
                self.assertEqual(self.get_report("out")["spans"], 5)

    def test_static_functions_are_clean_in_an_inline_function_of_c(self):
        source = b"""#include <capture-timer.h>
            inline uint64_t measure(void) {
              CaptureTimer timer __attribute__((cleanup(capture_timer_cancel)));
              void (*start)(CaptureTimer *) = capture_timer_start;
              capture_timer_init(&timer, "timer"); start(&timer); capture_timer_stop(&timer);
              return capture_timer_get_n_samples(&timer) + capture_clock_get_ticks();
            }"""
        for compiler in self.each_compiler():
            if "-xc++" not in compiler:
                for level in (0, 1):
                    self.run_process(*compiler, *STRICT, f"-DCAPTURE_LEVEL={level}", "-fsyntax-only", "-xc",
                                     "-", feed=source)

    def test_is_clean_in_the_exported_templates_of_a_module(self):
        (self.directory / "shapes.cppm").write_text("""module;
            #include <capture.hpp>
            export module shapes;
            export template <class T> T twice(T n) {
              CAPTURE_FUNCTION(); CAPTURE_SCOPE_DYNAMIC("dynamic"); CAPTURE_COUNTER("counter", n);
              capture::Zone zone("zone"); capture::Span span("span"); capture::Timer timer("timer");
              timer.start(); timer.stop();
              return n + n;
            }
            export inline void mark() { CAPTURE_SCOPE("inline"); CAPTURE_MARK("mark"); }
            export void work() { CAPTURE_SCOPE("plain"); }
            """)
        (self.directory / "main.cpp").write_text(
            "import shapes;\nint main() { mark(); work(); return twice(0); }\n")
        for compiler, interface, user in (("g++", ["-fmodules", "-xc++"], ["-fmodules"]),
                                          ("clang++-22", ["-fmodule-output=shapes.pcm"],
                                           ["-fmodule-file=shapes=shapes.pcm"])):
            if shutil.which(compiler):
                self.run_process(compiler, "-std=c++20", *STRICT, *interface, "-c", "shapes.cppm",
                                 "-o", "shapes.o")
                self.run_process(compiler, "-std=c++20", *STRICT, *user, "main.cpp", "shapes.o",
                                 "-o", "app", *SHARED)
                self.run_cli("record", "-o", "out", "--", "./app")
                self.assertEqual(self.get_report("out")["spans"], 7)

    def test_a_function_of_cpp_has_its_qualified_name(self):
        source = b"""#include <capture.h>
            struct Audio { void update() { CAPTURE_FUNCTION(); } };
            namespace game { struct Physics {
              static const char *update(int) { CAPTURE_FUNCTION(); return ""; }
              void update(double) const { CAPTURE_FUNCTION(); }
            }; }
            int main() {
              CAPTURE_FUNCTION(); Audio().update(); game::Physics::update(1); game::Physics().update(1.0);
            }"""
        for compiler in self.each_compiler():
            if "-xc++" in compiler:
                self.run_process(*compiler, *STRICT, "-", "-o", "app", *SHARED, feed=source)
                self.run_cli("record", "-o", "out", "--", "./app")
                self.assertEqual([event["name"] for event in self.get_report("out")["events"]],
                                 ["main", "Audio::update()", "game::Physics::update(int)",
                                  "game::Physics::update(double) const"])

    def test_static_functions_stay_distinct_and_named_scopes_share_an_event(self):
        for name, n_calls in ("a", 1), ("b", 2):
            (self.directory / f"{name}.c").write_text(f"""#include <capture.h>
                static void compare(void) {{ CAPTURE_FUNCTION(); CAPTURE_DATA("compare", {n_calls}); }}
                static void flush(void) {{ CAPTURE_SCOPE("flush"); }}
                void {name}(void) {{ {"compare();" * n_calls} flush(); }}
                """)
        (self.directory / "main.cpp").write_text("""#include <capture.h>
            extern "C" { void a(); void b(); }
            struct Audio { void update() { CAPTURE_FUNCTION(); CAPTURE_DATA("update", 3); } };
            int main() { a(); b(); Audio().update(); }
            """)
        self.run_process("gcc", *STRICT, "a.c", "b.c", "main.cpp", "-o", "app", *SHARED, "-lstdc++")
        self.run_cli("record", "-o", "out", "--", "./app")
        report = self.get_report("out")

        self.assertEqual({event["name"]: event["count"] for event in report["events"]},
                         {"compare [a.c]": 1, "compare [b.c]": 2, "flush": 2, "Audio::update()": 1})
        self.assertEqual(report["warnings"], [])

    def test_thread_sanitizer_reports_only_the_races_of_the_program(self):
        source = b"""#include <capture.h>
            #include <pthread.h>
            int n_calls;
            static void *run(void *has_race) {
              for (int i = 0; i < 20000; i++) {
                CAPTURE_SCOPE("scope"); CAPTURE_SCOPE_DYNAMIC(i % 2 ? "odd" : "even");
                CAPTURE_COUNTER("counter", i); CAPTURE_MARK("mark");
                if (has_race) n_calls++;
              }
              return NULL;
            }
            int main(int argc, char **argv) {
              pthread_t threads[4];
              for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, run, argv[argc > 1 ? 1 : argc]);
              for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
            }"""
        self.run_process("gcc", "-O1", "-fsanitize=thread", *STRICT, "-xc", "-", "-o", "app", *SHARED,
                         feed=source)

        self.assertNotIn("Sanitizer", self.run_cli("record", "-o", "out", "--", "./app").stderr)
        self.assertEqual(self.get_report("out")["spans"], 160000)
        for env in ({"CAPTURE_OUTPUT": "raw"}, {"CAPTURE_FLIGHT": "1M"}):
            self.assertEqual(self.run_process("./app", env=env).stderr, "")
        result = self.run_process("./app", "race", env={"CAPTURE_FLIGHT": "1M"}, status=66)
        self.assertIn("n_calls", result.stderr)

    def test_the_library_needs_libc_alone(self):
        dynamic = self.run_process("readelf", "-d", LIBRARY / "libcapture.so").stdout
        needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "(NEEDED)" in line}

        self.assertEqual({name for name in needed if not name.startswith("ld-")}, {"libc"})


if __name__ == "__main__":
    main()
