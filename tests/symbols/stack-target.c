/* Runs the scenarios named by its arguments. Each stops in a known stack: it writes a byte to standard
 * output, and blocks until it reads one from standard input. It is optimized, and has no frame pointers. */
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* It is called through a pointer that the compiler cannot see through, so it is neither inlined nor cloned.
 */
#define CALL(function, ...)                                                                                  \
  do                                                                                                         \
    {                                                                                                        \
      typeof (function) *volatile pointer = function;                                                        \
      pointer (__VA_ARGS__);                                                                                 \
      n_calls++;                                                                                             \
    }                                                                                                        \
  while (0)

/* Clang shrinks an array whose address does not escape. */
#define KEEP_ARRAY(array) __asm__ volatile ("" : : "r"(array))

volatile int n_calls;
long lock_table[16];

static void
wait_for_input (void)
{
  char byte = '\n';

  if (write (STDOUT_FILENO, &byte, 1) != 1 || read (STDIN_FILENO, &byte, 1) != 1)
    _exit (0);
}

[[gnu::always_inline]] static inline void
call_inlined (void)
{
  CALL (wait_for_input); /* line: inner */
}

static void
run_inlined (void)
{
  call_inlined (); /* line: outer */
}

static void
run_outlined (void)
{
  CALL (call_inlined);
}

static void
recurse (int depth)
{
  volatile char padding[512];

  KEEP_ARRAY (padding);
  padding[0] = 0;
  if (depth > 1)
    CALL (recurse, depth - 1);
  else
    CALL (wait_for_input);
  n_calls += padding[0];
}

static void
run_deep (void)
{
  CALL (recurse, 200);
}

static void
run_other_deep (void)
{
  CALL (recurse, 200);
  n_calls++;
}

static void
run_large_frame (void)
{
  volatile char buffer[100000];

  KEEP_ARRAY (buffer);
  buffer[0] = 0;
  CALL (wait_for_input);
  CALL (call_inlined);
  n_calls += buffer[0];
}

static void
handle_signal (int number)
{
  CALL (wait_for_input);
}

static void
run_signal (void)
{
  signal (SIGUSR1, handle_signal);
  CALL (raise, SIGUSR1);
}

static void
run_frame_pointer (void)
{
  void *volatile frames[20];

  frames[0] = __builtin_frame_address (0);
  CALL (wait_for_input);
  n_calls += frames[0] != nullptr;
}

static void
run_alloca (void)
{
  volatile char *bytes = alloca ((size_t) n_calls + 4000);

  bytes[0] = 0;
  CALL (wait_for_input);
}

/* Generated code calls run_frame_pointer(), twice. Its perf map names it differently the second time. */
static void
run_jit (void)
{
#ifdef __x86_64__
  static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
  static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif
  char *memory = mmap (nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void (*volatile generated) (void (*) (void)) = (void *) memory;
  char path[64];
  FILE *map;

  snprintf (path, sizeof path, "/tmp/perf-%d.map", getpid ());
  unlink (path);
  if (memory == MAP_FAILED || (map = fopen (path, "wx")) == nullptr)
    abort ();

  memcpy (memory, code, sizeof code);
  if (mprotect (memory, 4096, PROT_READ | PROT_EXEC) != 0)
    abort ();
  __builtin___clear_cache (memory, memory + sizeof code);
  for (int i = 0; i < 2; i++)
    {
      fprintf (map, "%lx %zx JS:generated %d\n", (unsigned long) memory, sizeof code, i);
      fflush (map);
      generated (run_frame_pointer);
    }

  fclose (map);
}

/* The executable is also linked as a library, which $STACK_LIBRARY names. */
static void
run_library (void)
{
  const char *path = getenv ("STACK_LIBRARY");
  void *library = path != nullptr ? dlopen (path, RTLD_NOW) : nullptr;
  void (*function) (void) = library != nullptr ? dlsym (library, "call_exported") : nullptr;

  if (function == nullptr)
    abort ();
  function ();
  dlclose (library);
}

void call_exported (void);

void
call_exported (void)
{
  CALL (wait_for_input);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    void (*run) (void);
  } scenarios[] = {
    { "inlined", run_inlined },         { "outlined", run_outlined }, { "deep", run_deep },
    { "other-deep", run_other_deep },   { "signal", run_signal },     { "frame-pointer", run_frame_pointer },
    { "alloca", run_alloca },           { "jit", run_jit },           { "library", run_library },
    { "large-frame", run_large_frame },
  };

  prctl (PR_SET_PDEATHSIG, SIGKILL);
  printf ("%p\n", (void *) &lock_table[5]);
  fflush (stdout);

  for (int i = 1; i < argc; i++)
    for (size_t j = 0; j < sizeof scenarios / sizeof *scenarios; j++)
      if (strcmp (argv[i], scenarios[j].name) == 0)
        CALL (*scenarios[j].run);

  return 0;
}
