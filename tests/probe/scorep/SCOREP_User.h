/* A test double of Score-P's user API, which prints each call. Like the real macros, these include their
 * semicolons, exist only with SCOREP_USER_ENABLE, and use a static variable of the header. */
#ifndef SCOREP_USER_DOUBLE_H
#define SCOREP_USER_DOUBLE_H

#include <stdio.h>

typedef struct FakeRegion
{
  const char *name;
} *SCOREP_User_RegionHandle;

#define SCOREP_USER_REGION_TYPE_COMMON "common"
#define SCOREP_USER_REGION_TYPE_FUNCTION "function"

static struct FakeRegion fake_regions[32] __attribute__ ((unused));
static int n_fake_regions __attribute__ ((unused));

#ifdef SCOREP_USER_ENABLE
#define SCOREP_USER_REGION_DEFINE(handle) static SCOREP_User_RegionHandle handle;
#define SCOREP_USER_REGION_BEGIN(handle, text, type)                                                         \
  if (!(handle))                                                                                             \
    ((handle) = &fake_regions[n_fake_regions++])->name = (text);                                             \
  printf ("begin|%s|%s|%d\n", (handle)->name, type, __LINE__);
#define SCOREP_USER_REGION_END(handle) printf ("end|%s\n", (handle)->name);
#define SCOREP_USER_REGION_BY_NAME_BEGIN(text, type) printf ("begin|%s|%s|by name\n", text, type);
#define SCOREP_USER_REGION_BY_NAME_END(text) printf ("end|%s\n", text);
#endif

#endif
