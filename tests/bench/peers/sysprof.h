/* sysprof-capture: a zone is a mark. A writer is for one thread, so each has a file of its own, named
 * N.syscap. */
#pragma once

#include <stdio.h>
#include <sysprof-capture.h>
#include <unistd.h>

typedef struct
{
  const char *name;
  int64_t start_ns;
} Scope;

static __thread SysprofCaptureWriter *writer;
static __thread int pid;

static inline void
add_mark (const Scope *scope)
{
  sysprof_capture_writer_add_mark (writer, scope->start_ns, -1, pid,
                                   SYSPROF_CAPTURE_CURRENT_TIME - scope->start_ns, "bench", scope->name, "");
}

static void
open_writer (int index)
{
  char path[32];

  snprintf (path, sizeof path, "%d.syscap", index);
  sysprof_clock_init ();
  writer = sysprof_capture_writer_new (path, 0);
  pid = getpid ();
}

static int
close_writer (void)
{
  int is_written = sysprof_capture_writer_flush (writer);

  sysprof_capture_writer_unref (writer);
  return is_written;
}

#define ZONE(name)                                                                                           \
  const Scope scope __attribute__ ((cleanup (add_mark))) = { name, SYSPROF_CAPTURE_CURRENT_TIME }
#define BEGIN_THREAD(index) open_writer (index)
#define END_THREAD(n_zones) close_writer ()

/* Compiled by itself with this defined, it is a program that counts the marks in the files that it is given.
 */
#ifdef COUNT_MARKS
int
main (int argc, char **argv)
{
  long n_marks = 0;

  for (int i = 1; i < argc; i++)
    {
      SysprofCaptureReader *reader = sysprof_capture_reader_new (argv[i]);
      SysprofCaptureFrameType type;

      if (reader == NULL)
        return 1;
      while (sysprof_capture_reader_peek_type (reader, &type) && sysprof_capture_reader_skip (reader))
        n_marks += type == SYSPROF_CAPTURE_FRAME_MARK;
      sysprof_capture_reader_unref (reader);
    }

  return printf ("%ld\n", n_marks) > 0 ? 0 : 1;
}
#endif
