/* Scenarios that run the probes under edge conditions. Each prints the counts that its test expects. */
#pragma once

#include <capture.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/capture-segment.h"

#define CHECK(condition)                                                                                     \
  do                                                                                                         \
    if (!(condition))                                                                                        \
      {                                                                                                      \
        fprintf (stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                             \
        abort ();                                                                                            \
      }                                                                                                      \
  while (0)

typedef struct
{
  const char *name;
  void (*run) (void);
} Scenario;

/* Each list ends with a NULL name. */
extern const Scenario death_scenarios[];
extern const Scenario host_scenarios[];
extern const Scenario limit_scenarios[];
extern const Scenario pool_scenarios[];
extern const Scenario process_scenarios[];
extern const Scenario sandbox_scenarios[];

/* The command line's second argument, or NULL. */
extern const char *scenario_argument;

/* Prints "ready", and returns the number that then comes on standard input. */
long wait_for_test (void);

CaptureSegmentHeader *get_header (void);
void make_zones (long n_zones);
void run_threads (int n_threads, void *(*run) (void *) );
