/* typed-values SCENARIO: passes values of every type, and log formats of every form, to the probes. It is
 * valid C11 and C++17. test_values.py compiles it, and compares the recording with what it prints. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <capture.h>

#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __cplusplus
#include <atomic>
#include <capture.hpp>
#endif

#define LOG(...)                                                                                             \
  do                                                                                                         \
    {                                                                                                        \
      CAPTURE_LOG ("lines", __VA_ARGS__);                                                                    \
      printf (__VA_ARGS__);                                                                                  \
      putchar ('\n');                                                                                        \
    }                                                                                                        \
  while (0)

enum Level
{
  LEVEL_LOW = -2,
  LEVEL_HIGH = 7,
};

struct Fields
{
  signed int negative : 4;
  unsigned int flag : 1;
  char name[8];
};

static char long_text[70001];
static int n_evaluations;

static int
count_evaluation (void)
{
  return ++n_evaluations;
}

static void
set_attributes (void)
{
  struct Fields fields = { -3, 1, "field" };
  const char *volatile absent = NULL;
  volatile uint64_t huge = UINT64_MAX;
  enum Level level = LEVEL_LOW;
  char buffer[16] = "original";
  bool is_set = true;

  CAPTURE_SCOPE ("zone");
  CAPTURE_ATTRIBUTE ("minimum", INT64_MIN);
  CAPTURE_ATTRIBUTE ("huge", huge);
  CAPTURE_ATTRIBUTE ("unsigned", UINT_MAX);
  CAPTURE_ATTRIBUTE ("bool", is_set);
  CAPTURE_ATTRIBUTE ("enum", level);
  CAPTURE_ATTRIBUTE ("bit-field", fields.negative);
  CAPTURE_ATTRIBUTE ("flag", fields.flag);
  CAPTURE_ATTRIBUTE ("float", 0.25F);
  CAPTURE_ATTRIBUTE ("long double", -1.5L);
  CAPTURE_ATTRIBUTE ("literal", "text");
  CAPTURE_ATTRIBUTE ("empty", "");
  CAPTURE_ATTRIBUTE ("array", fields.name);
  CAPTURE_ATTRIBUTE ("absent", absent);
  CAPTURE_ATTRIBUTE ("copied", buffer);
  memset (buffer, 'x', sizeof buffer - 1);
  CAPTURE_ATTRIBUTE ("call", count_evaluation ());
  CAPTURE_ATTRIBUTE ("increment", n_evaluations++);
  CAPTURE_DATA ("zone", 0.75);
  CAPTURE_DATA ("zone", fields.negative);
  CAPTURE_WORK (2.6, fields.flag);

#ifdef __SIZEOF_INT128__
  __extension__ __int128 wide = INT64_MIN;

  CAPTURE_ATTRIBUTE ("wide", wide * 1024);
#endif
}

static void
set_span_attributes (void)
{
  CAPTURE_START_ID ("request", 7);
  CAPTURE_START_ID ("request", 7.5);
  CAPTURE_ATTRIBUTE_ID ("request", 7.0, "url", "/index");
  CAPTURE_ATTRIBUTE_ID ("request", 7U, "size", UINT64_MAX - 1);
  CAPTURE_ATTRIBUTE_ID ("request", 7.5, "ratio", 0.5);
  CAPTURE_DATA_ID ("request", 7, 1.25F);
  CAPTURE_STOP_ID ("request", 7);
  CAPTURE_STOP_ID ("request", 7.5);

  CAPTURE_BEGIN_DYNAMIC (count_evaluation () > 0 ? "dynamic" : "other");
  CAPTURE_FLOW_OUT (count_evaluation ());
  CAPTURE_FLOW_IN (n_evaluations);
  CAPTURE_END_DYNAMIC ("dynamic");
}

#ifdef __cplusplus
enum class Mask : std::uint64_t
{
  top = UINT64_C (1) << 63,
};

static void
set_object_attributes ()
{
  const std::atomic<double> shared (2.5);
  capture::Timer timer ("timer");
  capture::Span span ("span");
  capture::Zone outer ("outer");
  capture::Zone inner ("inner");

  CAPTURE_ATTRIBUTE ("string", std::string (40, 's'));
  CAPTURE_ATTRIBUTE ("temporary", std::string (40, 't').c_str ());
  capture::attribute ("view", std::string_view ("viewed", 4));
  capture::attribute ("empty view", std::string_view ());
  capture::data ("inner", shared);
  outer.attribute ("mask", Mask::top);
  outer.attribute (std::string ("null"), nullptr);
  span.attribute (std::string_view ("keyed", 3), std::string ("value"));
  span.data (0.125);
  timer.start ();
  timer.attribute ("step", 3);
  timer.stop ();
}
#endif

static void
log_formats (void)
{
  const char unterminated[] = { 'a', 'b', 'c' };
  char format[] = "run-time %d";

  LOG ("plain, 100%%");
  LOG ("%d %i %u %ld %lld %zu %td %jd", INT_MIN, 0, UINT_MAX, LONG_MIN, LLONG_MAX, SIZE_MAX, PTRDIFF_MIN,
       INTMAX_MIN);
  LOG ("%hhd %hhu %hd %hx %" PRIX64, (signed char) -128, (unsigned char) 255, (short) -32768,
       (unsigned short) 65535, UINT64_MAX);
  LOG ("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%.0d] [%#x] [%#o]", 1, 2, -3, 4, 5, 6, 0, 255U, 8U);
  LOG ("[%*d] [%*d] [%.*d] [%*.*f]", 4, 1, -4, 2, -1, 3, 9, 2, 0.125);
  LOG ("[%s] [%9s] [%-9s] [%.2s] [%.*s] [%s]", "eight ch", "é", "left", "long", 3, unterminated, "");
  LOG ("[%c] [%3c] [%-3c] [%p] [%20p]", 'a', 'b', 'c', (void *) format, (void *) format);
  LOG ("%f %.0f %e %G %#g %+010.2f %lf %.300f", 0.1, 2.5, 1e-310, 1e100, 1.0, -0.0, 1e308, 0.3);
  LOG ("%f %E %p", HUGE_VAL, -HUGE_VAL, (void *) NULL);
  LOG ("%a %Lf %ls %600d", 0.1, 0.5L, L"wide", 1);
  LOG ("%*d", 3000, 1);

  fesetround (FE_UPWARD);
  LOG ("%.1f", 0.31);
  fesetround (FE_TONEAREST);

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wformat-non-iso"
#endif
  LOG ("%2$d %1$s", "first", 2);
  errno = ENOENT;
  LOG ("%m");
  for (int i = 0; i < 2; i++, format[0] = 'R')
    LOG (format, i);
#pragma GCC diagnostic pop
}

static void
log_long_lines (void)
{
  static const int lengths[] = { 1970, 1999, 2000, 2001, 4000, 4001, 65536, 70000 };

  for (size_t i = 0; i < sizeof long_text - 1; i++)
    long_text[i] = (char) ('a' + i % 23);
  for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
    LOG ("%.*s", lengths[i], long_text);

  long_text[5000] = '\0';
  CAPTURE_SCOPE ("zone");
  CAPTURE_ATTRIBUTE ("long", long_text);
}

static void
run_hot_loop (void)
{
  for (int i = 0; i < 3000; i++)
    {
      CAPTURE_BEGIN ("manual");
      {
        CAPTURE_SCOPE ("hot");
        CAPTURE_DATA ("hot", i);
        CAPTURE_WORK (i, 1);
      }
      CAPTURE_ATTRIBUTE ("index", i);
      CAPTURE_END ("manual");
    }
}

static void
log_many_long_lines (void)
{
  for (size_t i = 0; i < 30000; i++)
    long_text[i] = (char) ('a' + i % 23);
  for (int i = 0; i < 200; i++)
    CAPTURE_LOG ("lines", "%s", long_text);
  puts (long_text);
}

static void
run_slow_loop (void)
{
  for (int i = 1; i <= 300; i++)
    {
      CAPTURE_SCOPE ("slow");
      if (i % 100 == 0)
        usleep (1000);
      CAPTURE_DATA ("slow", i);
    }
}

static ucontext_t scheduler;
static ucontext_t fibers[2];

static void
run_fiber (int index)
{
  const char *name = index == 0 ? "first" : "second";

  CAPTURE_SCOPE_DYNAMIC (name);
  swapcontext (&fibers[index], &scheduler);
  CAPTURE_ATTRIBUTE ("name", name);
  CAPTURE_ATTRIBUTE ("length", strlen (name));
}

/* The first fiber resumes while the second one's scope is the innermost. */
static void
run_fibers (void)
{
  static char stacks[2][256 * 1024];

  for (volatile int i = 0; i < 2; i = i + 1)
    {
      getcontext (&fibers[i]);
      fibers[i].uc_stack.ss_sp = stacks[i];
      fibers[i].uc_stack.ss_size = sizeof stacks[i];
      fibers[i].uc_link = &scheduler;
      makecontext (&fibers[i], (void (*) (void)) run_fiber, 1, i);
    }
  for (int i = 0; i < 4; i++)
    swapcontext (&scheduler, &fibers[i % 2]);
}

int
main (int argc, char **argv)
{
  const char *scenario = argc > 1 ? argv[1] : "";

  /* A site's first record takes the slow path, and its second the inline path. */
  for (int pass = 0; pass < 2; pass++)
    if (strcmp (scenario, "attributes") == 0)
      {
        n_evaluations = 0;
        set_attributes ();
        set_span_attributes ();
#ifdef __cplusplus
        set_object_attributes ();
#endif
        printf ("%d\n", n_evaluations);
      }
    else if (strcmp (scenario, "formats") == 0)
      log_formats ();
    else if (strcmp (scenario, "long") == 0)
      log_long_lines ();
    else if (strcmp (scenario, "hot") == 0)
      run_hot_loop ();
    else if (strcmp (scenario, "slow") == 0)
      run_slow_loop ();
    else if (strcmp (scenario, "fibers") == 0)
      run_fibers ();
    else if (strcmp (scenario, "flood") == 0 && pass == 0)
      log_many_long_lines ();

  return argc > 2 && capture_snapshot (argv[2]) != 0;
}
