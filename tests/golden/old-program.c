/* old-program [STATUS]: does what the headers of 1.0 compiled into users' programs, without any header of
 * ours.
 *
 * Those programs are never rebuilt, so nothing here may be changed to suit the library. It prints how many
 * records it wrote by itself. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define N_STEPS 5000

enum
{
  REACHED = 1,
  LEFT = 2,
};

typedef struct
{
  uint32_t tag, kind, line;
  const char *group, *name, *file, *function;
} Site;

typedef struct
{
  uint32_t epoch, limit;
  uintptr_t busy;
  uint64_t base, *words;
  uint32_t *count;
} Thread;

extern const uint32_t *capture_impl_v1_gate;
extern __thread Thread *capture_impl_v1_thread __attribute__ ((tls_model ("initial-exec")));
uint32_t capture_impl_v1_emit (Site *site, uint32_t record_kind);
void capture_impl_v1_settle (void);
int capture_impl_v1_is_recording (void);
void capture_impl_v1_emit_words (Site *site, const uint64_t *words, uint32_t n_words);
void capture_impl_v1_emit_text (Site *site, const char *text, size_t length);
void capture_impl_v1_emit_log (Site *site, const char *text, ...);
Site *capture_impl_v1_name_site (const Site *model, const char *name, size_t length);

static unsigned n_inline;

/* Without a counter, no time fits a record. */
static uint64_t
read_ticks (const Thread *thread)
{
  uint64_t ticks = thread->base - 1;

#if defined(__x86_64__) || defined(__i386__)
  ticks = __builtin_ia32_rdtsc ();
#elif defined(__aarch64__)
  __asm__ __volatile__ ("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
  return ticks;
}

static void
emit (Site *site, uint32_t record_kind)
{
  uint32_t epoch = *capture_impl_v1_gate;
  Thread *thread = capture_impl_v1_thread;
  uint64_t ticks = read_ticks (thread) - thread->base;

  if (epoch == 0)
    return;
  if (thread->epoch != epoch || site->tag == 0 || thread->busy != 0 || *thread->count >= thread->limit ||
      ticks >> 40 != 0)
    {
      capture_impl_v1_emit (site, record_kind);
      return;
    }

  thread->busy = (uintptr_t) __builtin_frame_address (0);
  thread->words[*thread->count] = ticks << 24 | (site->tag + record_kind);
  __atomic_store_n (thread->count, *thread->count + 1, __ATOMIC_RELEASE);
  thread->busy = 0;
  if (thread->limit == 0)
    capture_impl_v1_settle ();
  n_inline++;
}

static Site *
find_site (uint32_t kind, const char *name)
{
  const Site model = { 0, kind, 100 + kind, "old", "", "old.c", "main" };

  return capture_impl_v1_name_site (&model, name, SIZE_MAX);
}

static void
send (uint32_t kind, const char *name, uint32_t n_words, uint64_t first, uint64_t second)
{
  const uint64_t words[] = { first, second };

  if (capture_impl_v1_is_recording ())
    capture_impl_v1_emit_words (find_site (kind, name), words, n_words);
}

static void
use_every_kind (void)
{
  emit (find_site (2, "manual"), REACHED);
  send (13, "", 2, 300, 40);
  usleep (20000);
  emit (find_site (3, "manual"), REACHED);

  emit (find_site (4, "free"), REACHED);
  send (6, "free", 1, (uint64_t) -6, 0);
  emit (find_site (5, "free"), REACHED);

  send (7, "with id", 1, 70, 0);
  send (7, "with id", 1, 71, 0);
  send (9, "with id", 2, 70, 9);
  send (10, "with id", 1, 70, 0);
  usleep (1000);
  send (11, "with id", 1, 70, 0);
  usleep (1000);
  send (12, "with id", 1, 71, 0);
  send (8, "with id", 1, 70, 0);

  send (14, "counter", 1, UINT64_C (0x4004000000000000), 0);
  emit (find_site (15, "mark"), REACHED);
  emit (find_site (16, "frame"), REACHED);
  send (16, "frame", 1, 16000000, 0);
  capture_impl_v1_emit_text (find_site (17, "text"), "as it is, and no more", strlen ("as it is"));
  capture_impl_v1_emit_log (find_site (17, "format"), "line %d", 17);
}

int
main (int argc, char **argv)
{
  static Site step = { 0, 1, 101, "old", "step", "old.c", "main" };

  for (int i = 0; i < N_STEPS; i++)
    {
      emit (&step, REACHED);
      emit (&step, LEFT);
    }
  use_every_kind ();
  printf ("%u\n", n_inline);

  return argc > 1 ? (int) strtol (argv[1], NULL, 10) : 0;
}
