/* Uses every probe but CAPTURE_SCOPE in C, and those and the classes in C++. It prints each line that it
 * logs. */
#include <limits.h>
#include <stdio.h>
#include <windows.h>

#include <capture-timer.h>
#ifdef __cplusplus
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

static void
record_probes (void)
{
  static CaptureTimer timer = CAPTURE_TIMER_INIT ("timer");
  const char *name = "dynamic";

  CAPTURE_BEGIN ("zone");
  CAPTURE_ATTRIBUTE ("long", LONG_MIN);
  CAPTURE_ATTRIBUTE ("unsigned long", ULONG_MAX);
  CAPTURE_ATTRIBUTE ("huge", UINT64_MAX);
  CAPTURE_ATTRIBUTE ("real", 0.25F);
  CAPTURE_ATTRIBUTE ("text", name);
  CAPTURE_DATA ("zone", -3L);
  CAPTURE_WORK (3, 1);
  CAPTURE_FLOW_OUT (7);
  CAPTURE_END ("zone");

  CAPTURE_BEGIN_DYNAMIC (name);
  CAPTURE_FLOW_IN (7);
  CAPTURE_END_DYNAMIC (name);

  CAPTURE_START ("async");
  CAPTURE_STOP ("async");
  CAPTURE_START_ID ("request", 1);
  CAPTURE_DATA_ID ("request", 1, 1.5);
  CAPTURE_ATTRIBUTE_ID ("request", 1, "url", "/index");
  CAPTURE_STOP_ID ("request", 1);
  CAPTURE_COUNTER ("counter", 2);
  CAPTURE_MARK ("mark");
  CAPTURE_FRAME ("frame");
  capture_timer_start (&timer);
  capture_timer_stop (&timer);

  LOG ("long %ld %lu %lx %lld %zu", LONG_MIN, ULONG_MAX, ULONG_MAX, LLONG_MIN, SIZE_MAX);
  LOG ("real %.2f %e %g %s", 1.5, 1e10, 1e-7, name);
  LOG ("pointer %p", CAPTURE_IMPL_CAST (void *, &timer));
  LOG ("wide %ls %Lf", L"text", 0.5L);
  LOG ("padded %9000d", 1);
}

#ifdef __cplusplus
static void
record_objects (int depth)
{
  CAPTURE_FUNCTION ();
  CAPTURE_SCOPE_DYNAMIC (std::string ("scope"));
  const capture::Zone zone ("object");
  capture::Span span ("span");

  zone.attribute ("depth", depth);
  try
  {
    CAPTURE_SCOPE ("thrown");
    throw depth;
  }
  catch (int) { span.stop (); }
}
#endif

int
main (void)
{
  /* The second pass takes the inline paths. */
  for (int i = 0; i < 2; i++)
    {
      record_probes ();
#ifdef __cplusplus
      record_objects (1);
#endif
    }

  return 0;
}
