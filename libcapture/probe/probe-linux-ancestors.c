/* Implements capture_platform_identify_ancestor() with /proc. Not thread-safe: the buffer is static, because
 * a forked child may start in a signal handler. */
#include "probe-linux-private.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "capture-path-buffer.h"

#define MAX_ANCESTORS 64

/* Of /proc/PID/stat, counted from 1. */
#define NAME_FIELD 2
#define PARENT_FIELD 4
#define START_TIME_FIELD 22

typedef struct
{
  uint32_t pid;
  uint32_t parent_pid;
  uint64_t start_time;
} Process;

static char text[4096];

int
capture_linux_open_process_file (uint32_t pid, const char *name)
{
  char path[48];
  CapturePathBuffer buffer = { path, sizeof path };

  capture_path_buffer_append (&buffer, pid != 0 ? "/proc/" : "/proc/self");
  if (pid != 0)
    capture_path_buffer_append_number (&buffer, pid);
  capture_path_buffer_append (&buffer, name);

  return open (path, O_RDONLY | O_CLOEXEC);
}

static uint64_t
parse_number (const char *digits)
{
  uint64_t number = 0;

  for (; *digits >= '0' && *digits <= '9'; digits++)
    number = number * 10 + (uint64_t) (*digits - '0');

  return number;
}

static bool
read_process (uint32_t pid, Process *process)
{
  int fd = capture_linux_open_process_file (pid, "/stat");
  const char *field;
  ssize_t length;

  if (fd < 0)
    return false;

  length = read (fd, text, sizeof text - 1);
  close (fd);
  text[length > 0 ? length : 0] = '\0';

  /* The name may contain spaces and parentheses. */
  field = strrchr (text, ')');
  for (int number = NAME_FIELD + 1; field != NULL && (field = strchr (field, ' ')) != NULL; number++)
    {
      field++;
      if (number == PARENT_FIELD)
        process->parent_pid = (uint32_t) parse_number (field);
      else if (number == START_TIME_FIELD)
        {
          process->pid = (uint32_t) parse_number (text);
          process->start_time = parse_number (field);
          return true;
        }
    }

  return false;
}

/* Whether an entry of the initial environment of @pid is @variable, with a value that is not empty. */
static bool
has_variable (uint32_t pid, const char *variable)
{
  const size_t name_length = strlen (variable);
  int fd = capture_linux_open_process_file (pid, "/environ");
  size_t position = 0; /* in the current entry */
  bool is_match = true;
  bool is_found = false;
  ssize_t length;

  if (fd < 0)
    return false;

  while (!is_found && (length = read (fd, text, sizeof text)) > 0)
    for (ssize_t i = 0; i < length && !is_found; i++)
      if (text[i] == '\0')
        {
          position = 0;
          is_match = true;
        }
      else if (is_match && position > name_length)
        is_found = true;
      else if (is_match)
        {
          is_match = text[i] == (position < name_length ? variable[position] : '=');
          position++;
        }

  close (fd);
  return is_found;
}

uint64_t
capture_platform_identify_ancestor (const char *variable)
{
  Process process;
  Process parent;

  if (!read_process (0, &process))
    return 0;

  for (int i = 0; i < MAX_ANCESTORS && process.parent_pid != 0 &&
                  has_variable (process.parent_pid, variable) && read_process (process.parent_pid, &parent);
       i++)
    process = parent;

  /* A pid has at most 22 bits. */
  return process.start_time << 22 | process.pid;
}
