/* The zones that every profiler is measured on. bench-zones.c is compiled once for each, with BENCH_PEER
 * naming a header in peers/, or with none for libcapture's macros. */
#pragma once

#ifdef __cplusplus
extern "C"
{
#endif

/* Makes the compiler produce @value, and keeps it from moving anything across this point. */
#define BENCH_USE(value) __asm__ __volatile__ ("" : : "r"(value) : "memory")

  void bench_run_empty_zones (long n_zones);

  /* As empty, but four deep. */
  void bench_run_nested_zones (long n_zones);

  /* An outer zone around three inner ones, each with some work; and that work alone. */
  void bench_run_jittered_zones (long n_zones);
  void bench_run_jittered_work (long n_zones);

  /* Around each thread's zones. The second returns 0 if the profiler is seen not to have all @n_zones. */
  void bench_begin_thread (int index);
  int bench_end_thread (long n_zones);

#ifdef __cplusplus
}
#endif
