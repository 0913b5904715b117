/* The workloads of probe-kinds.py, in C and in C++. Each runs the events with an index from @first to @end.
 */
#pragma once

#include <stdint.h>

#define KINDS_N_NAMES 100000
#define KINDS_N_OPEN_SPANS 100000
#define KINDS_NAME_SIZE 32

typedef struct
{
  const char *name;
  void (*run) (uint64_t first, uint64_t end);
} KindsWorkload;

#ifdef __cplusplus
extern "C"
{
#endif

  /* Each ends with an entry that has no name. */
  extern const KindsWorkload kinds_c_workloads[];
  extern const KindsWorkload kinds_cpp_workloads[];

  /* Both are 0 if values and ids step regularly. The multiplier is even. */
  extern uint64_t kinds_multiplier;
  extern unsigned kinds_shift;
  extern char kinds_names[KINDS_N_NAMES][KINDS_NAME_SIZE];

#ifdef __cplusplus
}
#endif

/* Distinct for each index. */
static inline uint64_t
kinds_get_id (uint64_t index)
{
  return index * (index * kinds_multiplier + 1);
}

static inline int64_t
kinds_get_value (uint64_t index)
{
  return (int64_t) (kinds_get_id (index) >> kinds_shift);
}

#define KINDS_DEFINE(function, ...)                                                                          \
  static void function (uint64_t first, uint64_t end)                                                        \
  {                                                                                                          \
    for (uint64_t i = first; i < end; i++)                                                                   \
      {                                                                                                      \
        __VA_ARGS__;                                                                                         \
      }                                                                                                      \
  }
