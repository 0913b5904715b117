/* Code is named from the file that was mapped, wherever its symbols are, and never from another file. */
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "target.h"

#define INLINED_STACK "wait_for_input call_inlined run_inlined main _start"
#define STRIPPED_COPY "cp $TARGET full && objcopy --strip-all full target"

typedef struct
{
  const char *script; /* creates ./target */
  const char *expected_stack;
} Variant;

/* Runs @script in the test's directory, which $DIRECTORY names. */
static bool
run_script (const char *script)
{
  const char *arguments[] = { "sh", "-c", script, nullptr };
  int status;

  g_assert_cmpint (g_mkdir_with_parents (g_get_user_cache_dir (), 0700), ==, 0);
  g_setenv ("DIRECTORY", g_get_user_cache_dir (), true);
  g_assert_true (g_spawn_sync (g_get_user_cache_dir (), (char **) arguments, nullptr, G_SPAWN_SEARCH_PATH,
                               nullptr, nullptr, nullptr, nullptr, &status, nullptr));
  return status == 0;
}

static Target *
start_copy (const char *script, const char *scenario)
{
  g_autofree char *command = g_strdup_printf ("sh -c 'cd \"$DIRECTORY\" && exec ./target %s'", scenario);

  if (run_script (script))
    return target_start (command);

  g_test_skip ("A tool that prepares the executable is missing");
  return nullptr;
}

static void
assert_source_line (const char *path, guint line, const char *expected)
{
  g_autofree char *text = nullptr;
  g_auto (GStrv) lines = nullptr;

  g_assert_true (g_file_get_contents (path, &text, nullptr, nullptr));
  lines = g_strsplit (text, "\n", 0);
  g_assert_cmpuint (line - 1, <, g_strv_length (lines));
  g_assert_nonnull (strstr (lines[line - 1], expected));
}

static void
test_inlined_function (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " inlined outlined");
  const CaptureStackFrame *inlined;
  const CaptureStackFrame *outer;
  const CaptureStackFrame *outlined;

  if (target == nullptr)
    return;

  assert_stack (target, target_unwind (target), INLINED_STACK);
  inlined = target_find_frame (target, "call_inlined");
  outer = target_find_frame (target, "run_inlined");
  assert_source_line (inlined->file, inlined->line, "line: inner");
  assert_source_line (inlined->function_file, inlined->function_line, "call_inlined (void)");
  assert_source_line (outer->file, outer->line, "line: outer");
  g_assert_cmpuint (inlined->function_address, ==, 0);

  assert_stack (target, target_unwind (target), INLINED_STACK);
  g_assert_true (target_find_frame (target, "call_inlined") == inlined);

  target_run_to_next_stop (target);
  assert_stack (target, target_unwind (target), "wait_for_input call_inlined run_outlined main _start");
  outlined = target_find_frame (target, "call_inlined");
  g_assert_cmpstr (outlined->function_file, ==, inlined->function_file);
  g_assert_cmpuint (outlined->function_line, ==, inlined->function_line);
  g_assert_cmpuint (outlined->function_address, !=, 0);
}

static void
test_variant (gconstpointer data)
{
  const Variant *variant = data;
  g_autoptr (Target) target = start_copy (variant->script, "inlined");

  if (target != nullptr)
    assert_stack (target, target_unwind (target), variant->expected_stack);
}

/* Compares the names in a copy that @script strips with the functions' addresses in the original. */
static void
test_unnamed_functions (gconstpointer script)
{
  static const char *const functions[] = { "wait_for_input", "run_inlined", "main", "_start" };
  g_autoptr (Target) original = target_start (TARGET_PATH " inlined");
  g_autoptr (Target) target = original != nullptr ? start_copy (script, "inlined") : nullptr;
  g_autoptr (GString) expected = g_string_new (nullptr);

  if (target == nullptr)
    return;

  assert_stack (original, target_unwind (original), INLINED_STACK);
  for (size_t i = 0; i < G_N_ELEMENTS (functions); i++)
    g_string_append_printf (expected, "%starget+0x%" PRIx64, i > 0 ? " " : "",
                            target_find_frame (original, functions[i])->function_address);
  assert_stack (target, target_unwind (target), expected->str);
}

static void
test_debuginfod (void)
{
  g_autoptr (Target) target = start_copy (
      STRIPPED_COPY
      " && command -v debuginfod-find >/dev/null && "
      "id=$(LC_ALL=C readelf -n full | sed -n 's/.*Build ID: //p') && mkdir -p server/buildid/$id && "
      "objcopy --only-keep-debug full server/buildid/$id/debuginfo",
      "inlined");
  g_autofree char *url = g_strdup_printf ("file://%s/server", g_get_user_cache_dir ());
  g_autofree char *cache = g_build_filename (g_get_user_cache_dir (), "client", nullptr);

  if (target == nullptr)
    return;

  g_setenv ("DEBUGINFOD_URLS", url, true);
  g_setenv ("DEBUGINFOD_CACHE_PATH", cache, true);
  assert_stack (target, target_unwind (target), INLINED_STACK);
  g_unsetenv ("DEBUGINFOD_URLS");
}

static void
test_deleted_file (void)
{
  g_autoptr (Target) target = start_copy ("cp $TARGET target", "inlined");
  CaptureUnwindResult stack;

  if (target == nullptr)
    return;

  g_assert_true (run_script ("rm target && cp $LIBRARY target"));
  stack = target_unwind (target);
  target_kill (target);
  assert_stack (target, stack, INLINED_STACK);
}

static void
test_overwritten_file (void)
{
  g_autoptr (Target) target = start_copy ("cp $TARGET target", "inlined");
  g_autofree char *text = nullptr;
  CaptureUnwindResult stack;

  if (target == nullptr)
    return;

  stack = target_unwind (target);
  target_kill (target);
  g_assert_true (run_script ("cat $LIBRARY > target"));
  text = target_format_stack (target, stack);
  g_assert_true (g_regex_match_simple ("^(target\\+0x[0-9a-f]+ ?){4}$", text, 0, 0));
}

/* Only a privileged user can open the file. For others it is rebuilt from memory, without its symbols. */
static void
test_deleted_library (void)
{
  g_autoptr (Target) target = start_copy ("cp $TARGET target && cp $LIBRARY library", "library");
  g_autofree char *text = nullptr;

  if (target == nullptr)
    return;

  g_assert_true (run_script ("rm library && cp $TARGET library"));
  text = target_format_stack (target, target_unwind (target));
  if (!g_regex_match_simple ("^(library\\+0x[0-9a-f]+ ){2}run_library main _start$", text, 0, 0))
    g_assert_cmpstr (text, ==, "wait_for_input call_exported run_library main _start");
}

static void
test_mount_namespace (void)
{
  g_autoptr (Target) target = nullptr;

  if (!run_script (
          "mkdir inner outer && " STRIPPED_COPY " && objcopy --only-keep-debug full inner/target.debug && "
          "objcopy --add-gnu-debuglink=inner/target.debug target inner/target && cp $LIBRARY outer/target && "
          "unshare -rm mount --bind inner outer 2>/dev/null"))
    {
      g_test_skip ("Mount namespaces are not available");
      return;
    }

  target = target_start (
      "unshare -rm sh -c 'cd \"$DIRECTORY\" && mount --bind inner outer && exec outer/target inlined'");
  if (target != nullptr)
    assert_stack (target, target_unwind (target), INLINED_STACK);
}

static void
test_variable (void)
{
  g_autoptr (Target) target = target_start (TARGET_PATH " inlined");
  CaptureLocation location;

  if (target == nullptr)
    return;

  location = capture_address_space_locate_data (target->space, target->lock_address);
  g_assert_cmpstr (capture_symbolizer_find_variable (target->symbolizer, location), ==, "lock_table+0x28");
  location = capture_address_space_locate_data (target->space, target->registers.sp);
  g_assert_null (capture_symbolizer_find_variable (target->symbolizer, location));
}

static void
add_mapping (CaptureAddressSpace *space, uint64_t start, uint64_t size, const char *name, int64_t time_ns)
{
  g_autofree char *path = g_build_filename (g_get_user_cache_dir (), name, nullptr);
  struct stat status;

  g_assert_cmpint (stat (path, &status), ==, 0);
  capture_address_space_add_mapping (space, &(CaptureMapping){ start, size, 0, major (status.st_dev),
                                                               minor (status.st_dev), status.st_ino, true,
                                                               path, time_ns });
}

static const CaptureStackFrame *
symbolize_address (CaptureSymbolizer *symbolizer, CaptureAddressSpace *space, uint64_t address)
{
  g_autoptr (GPtrArray) frames = g_ptr_array_new ();
  CaptureLocation location = capture_address_space_locate_code (space, address);

  capture_symbolizer_append_frames (symbolizer, &location, 1, frames);
  return frames->pdata[0];
}

static void
test_mapping_changes (void)
{
  g_autoptr (CaptureBinaryCache) cache = capture_binary_cache_new ();
  g_autoptr (CaptureSymbolizer) symbolizer = capture_symbolizer_new ();
  g_autoptr (CaptureAddressSpace) parent = capture_address_space_new (cache, G_MAXINT);
  g_autoptr (CaptureAddressSpace) child = nullptr;
  int64_t start_ns = g_get_monotonic_time () * 1000;

  g_assert_true (run_script ("cp $LIBRARY first && cp $LIBRARY second && cp $LIBRARY rebuilt"));
  add_mapping (parent, 0x10000, 0x3000, "first", 0);
  child = capture_address_space_fork (parent, G_MAXINT);
  add_mapping (parent, 0x11000, 0x1000, "second", g_get_monotonic_time () * 1000);

  g_assert_true (g_str_has_suffix (symbolize_address (symbolizer, parent, 0x10fff)->module, "/first"));
  g_assert_true (g_str_has_suffix (symbolize_address (symbolizer, parent, 0x11000)->module, "/second"));
  g_assert_true (g_str_has_suffix (symbolize_address (symbolizer, parent, 0x12000)->module, "/first"));
  g_assert_true (g_str_has_suffix (symbolize_address (symbolizer, child, 0x11000)->module, "/first"));
  g_assert_cmpstr (symbolize_address (symbolizer, parent, 0x11000)->build_id, !=, "");

  capture_address_space_clear (child);
  g_assert_cmpstr (symbolize_address (symbolizer, child, 0x11000)->function, ==, "[unknown]");

  add_mapping (child, 0x10000, 0x3000, "rebuilt", start_ns - 1000000000);
  g_assert_cmpstr (symbolize_address (symbolizer, child, 0x11000)->function, ==, "rebuilt+0x1000");
  g_assert_cmpstr (symbolize_address (symbolizer, child, 0x11000)->build_id, ==, "");
}

static void
test_descriptor_limit (void)
{
  g_autoptr (CaptureBinaryCache) cache = nullptr;
  g_autoptr (CaptureSymbolizer) symbolizer = capture_symbolizer_new ();
  g_autoptr (CaptureAddressSpace) space = nullptr;
  struct rlimit limit;

  g_assert_true (run_script ("tee $(seq 100) < $LIBRARY > /dev/null"));
  g_assert_cmpint (getrlimit (RLIMIT_NOFILE, &limit), ==, 0);
  g_assert_cmpint (setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 64, limit.rlim_max }), ==, 0);
  cache = capture_binary_cache_new ();
  space = capture_address_space_new (cache, G_MAXINT);

  for (uint64_t i = 1; i <= 100; i++)
    {
      g_autofree char *name = g_strdup_printf ("%" PRIu64, i);

      add_mapping (space, i << 16, 0x1000, name, 0);
    }
  for (uint64_t i = 1; i <= 100; i++)
    g_assert_cmpstr (symbolize_address (symbolizer, space, i << 16)->build_id, !=, "");

  g_assert_cmpint (setrlimit (RLIMIT_NOFILE, &limit), ==, 0);
}

static void
test_kernel_symbol (void)
{
  g_autoptr (CaptureBinaryCache) cache = capture_binary_cache_new ();
  g_autoptr (CaptureSymbolizer) symbolizer = capture_symbolizer_new ();
  g_autofree char *text = nullptr;
  const char *line = g_file_get_contents ("/proc/kallsyms", &text, nullptr, nullptr)
                         ? strstr (text, " T schedule\n")
                         : nullptr;
  uint64_t address;

  while (line != nullptr && line > text && line[-1] != '\n')
    line--;
  address = line != nullptr ? g_ascii_strtoull (line, nullptr, 16) : 0;

  g_assert_cmpstr (capture_symbolizer_find_function (
                       symbolizer, capture_binary_cache_locate_kernel (cache, address + 5, true)),
                   ==, address != 0 ? "schedule" : nullptr);
}

int
main (int argc, char **argv)
{
  static const Variant debug_link = {
    STRIPPED_COPY " && objcopy --only-keep-debug --compress-debug-sections=zlib full target.debug && "
                  "objcopy --add-gnu-debuglink=target.debug target",
    INLINED_STACK,
  };
  static const Variant checksum = {
    "objcopy -R .note.gnu.build-id --only-keep-debug $TARGET target.debug && "
    "objcopy -R .note.gnu.build-id --strip-all --add-gnu-debuglink=target.debug $TARGET target 2>/dev/null",
    INLINED_STACK,
  };
  static const Variant supplement = {
    "cp $TARGET target && cp $TARGET other && dwz -m common -M \"$PWD/common\" target other 2>/dev/null",
    INLINED_STACK,
  };
  static const Variant embedded = {
    STRIPPED_COPY " && objcopy --only-keep-debug full mini && objcopy --strip-debug mini && xz -0 mini && "
                  "objcopy --add-section .gnu_debugdata=mini.xz target",
    "wait_for_input run_inlined main _start",
  };

  g_setenv ("TARGET", TARGET_PATH, true);
  g_setenv ("LIBRARY", LIBRARY_PATH, true);
  g_setenv ("STACK_LIBRARY", "./library", true);
  g_unsetenv ("DEBUGINFOD_URLS");
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/symbolizer/inlined-function-has-lines-and-one-identity", test_inlined_function);
  g_test_add_data_func ("/symbolizer/reads-compressed-debug-link", &debug_link, test_variant);
  g_test_add_data_func ("/symbolizer/verifies-debug-link-by-checksum", &checksum, test_variant);
  g_test_add_data_func ("/symbolizer/reads-dwz-supplement", &supplement, test_variant);
  g_test_add_data_func ("/symbolizer/reads-mini-debug-info", &embedded, test_variant);
  g_test_add_data_func ("/symbolizer/names-stripped-function-by-start",
                        "objcopy --strip-all -K call_exported -K run_deep $TARGET target",
                        test_unnamed_functions);
  g_test_add_data_func ("/symbolizer/ignores-debug-file-of-other-build",
                        STRIPPED_COPY " && objcopy --only-keep-debug $LIBRARY target.debug && "
                                      "objcopy --add-gnu-debuglink=target.debug target",
                        test_unnamed_functions);
  g_test_add_func ("/symbolizer/uses-debuginfod", test_debuginfod);
  g_test_add_func ("/symbolizer/names-deleted-file-after-exit", test_deleted_file);
  g_test_add_func ("/symbolizer/ignores-overwritten-file", test_overwritten_file);
  g_test_add_func ("/symbolizer/unwinds-deleted-library", test_deleted_library);
  g_test_add_func ("/symbolizer/reads-files-of-mount-namespace", test_mount_namespace);
  g_test_add_func ("/symbolizer/names-variable", test_variable);
  g_test_add_func ("/symbolizer/follows-mapping-changes", test_mapping_changes);
  g_test_add_func ("/symbolizer/stays-within-descriptor-limit", test_descriptor_limit);
  g_test_add_func ("/symbolizer/names-kernel-function", test_kernel_symbol);

  return g_test_run ();
}
