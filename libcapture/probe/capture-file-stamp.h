/* A file stamp identifies the build of a module that has no build id, by its file's size and modification
 * time. The hooks store it in a function's site, and the collector compares it. Async-signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The stamp of a file that could not be examined. It matches no ELF file. */
#define CAPTURE_UNKNOWN_FILE_STAMP "0000000000000000@0000000000000000"

static inline void
capture_file_stamp_format (const struct stat *status, char stamp[sizeof CAPTURE_UNKNOWN_FILE_STAMP])
{
  uint64_t size = (uint64_t) status->st_size;
  uint64_t time_ns = (uint64_t) status->st_mtim.tv_sec * 1000000000U + (uint64_t) status->st_mtim.tv_nsec;

  for (size_t i = 0; i < 16; i++)
    {
      stamp[i] = "0123456789abcdef"[size >> (60 - 4 * i) & 15];
      stamp[17 + i] = "0123456789abcdef"[time_ns >> (60 - 4 * i) & 15];
    }
  stamp[16] = '@';
  stamp[33] = '\0';
}
