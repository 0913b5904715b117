/* Implements the process and memory parts of probe-platform.h for x86-64 Windows 8 or later. Windows has no
 * fork(), no system call filters and no collector, so the functions for those have nothing to do. */
#include "probe-windows-private.h"

#include <cpuid.h>
#include <locale.h>
#include <wchar.h>

#include "capture-clock-impl.h"

#define MARKER_VARIABLE L"CAPTURE_RUN_MARKER"
#define MARKER_LENGTH 16
#define MAX_VARIABLE_NAME 64
#define PAGE_SIZE 4096

/* From 1601 to 1970, in units of 100 ns. */
#define UNIX_EPOCH_FILE_TIME UINT64_C (116444736000000000)

#define CPUID_POWER_MANAGEMENT 0x80000007
#define CPUID_INVARIANT_TSC (1U << 8)

ProbeSandboxKind
capture_platform_inspect_sandbox (void)
{
  return PROBE_SANDBOX_PERMISSIVE;
}

uint32_t
capture_platform_test_calls (void)
{
  return 0;
}

bool
capture_platform_init_wrappers (void)
{
  return true;
}

void
capture_platform_set_fork_handlers (void (*before) (void), void (*in_parent) (void), void (*in_child) (void))
{
}

bool
capture_probe_session_register (ProbeSegment *segment, bool uses_marker)
{
  return false;
}

void
capture_probe_session_report_failure (int error_number, bool uses_marker)
{
}

void
capture_probe_session_notify_parent (int error_number)
{
}

bool
capture_platform_process_has_exited (pid_t pid)
{
  return false;
}

bool
capture_windows_encode_text (const wchar_t *text, int length, char *out, size_t size)
{
  int n_bytes = WideCharToMultiByte (CP_UTF8, 0, text, length, out, (int) size - 1, NULL, NULL);

  out[n_bytes] = '\0';
  return capture_windows_check (n_bytes > 0);
}

/* The C runtime's environment is in the ANSI code page. The library reads each variable a few times, at its
 * start, so the copies are never freed. */
const char *
capture_platform_getenv (const char *name)
{
  DWORD last_error = GetLastError ();
  wchar_t wide_name[MAX_VARIABLE_NAME];
  DWORD size = MultiByteToWideChar (CP_UTF8, 0, name, -1, wide_name, MAX_VARIABLE_NAME) > 0
                   ? GetEnvironmentVariableW (wide_name, NULL, 0)
                   : 0;
  size_t encoded_size = 3 * (size_t) size + 1;
  wchar_t *value = size > 0 ? capture_platform_map_private (size * sizeof *value + encoded_size) : NULL;
  char *encoded = value != NULL ? (char *) (value + size) : NULL;

  if (value != NULL && GetEnvironmentVariableW (wide_name, value, size) < size)
    capture_windows_encode_text (value, -1, encoded, encoded_size);

  SetLastError (last_error);
  return encoded;
}

/* The environment is all that a Windows process inherits by default. */
uint64_t
capture_platform_get_marker (void)
{
  wchar_t digits[MARKER_LENGTH + 1];
  uint64_t marker = 0;

  if (GetEnvironmentVariableW (MARKER_VARIABLE, digits, MARKER_LENGTH + 1) != MARKER_LENGTH)
    return 0;

  for (int i = 0; i < MARKER_LENGTH; i++)
    marker = marker << 4 | ((digits[i] <= L'9' ? digits[i] - L'0' : digits[i] - L'a' + 10) & 15);

  return marker;
}

void
capture_platform_set_marker (uint64_t marker)
{
  wchar_t digits[MARKER_LENGTH + 1] = L"";

  for (int i = MARKER_LENGTH; i-- > 0; marker >>= 4)
    digits[i] = L"0123456789abcdef"[marker & 15];
  if (capture_platform_get_marker () == 0)
    SetEnvironmentVariableW (MARKER_VARIABLE, digits);
}

/* No documented call reads another process's environment. */
uint64_t
capture_platform_identify_ancestor (const char *variable)
{
  return 0;
}

bool
capture_platform_run_program (const char *const *argv, const char *const *unset_variables)
{
  errno = ENOSYS;
  return false;
}

pid_t
capture_platform_get_pid (void)
{
  return GetCurrentProcessId ();
}

/* The first call is at the library's start, before any other thread can use it. */
const char *
capture_platform_get_program_name (void)
{
  static wchar_t path[PROBE_PATH_MAX];
  static char name[3 * MAX_PATH];

  if (path[0] == L'\0' && GetModuleFileNameW (NULL, path, PROBE_PATH_MAX - 1) > 0)
    {
      const wchar_t *start = wcsrchr (path, L'\\') != NULL ? wcsrchr (path, L'\\') + 1 : path;
      const wchar_t *extension = wcsrchr (start, L'.');

      capture_windows_encode_text (start, extension != NULL ? (int) (extension - start) : -1, name,
                                   sizeof name);
    }

  return name;
}

void
capture_platform_get_host_name (char *name, size_t size)
{
  wchar_t host[MAX_PATH];
  DWORD length = MAX_PATH;

  if (GetComputerNameExW (ComputerNamePhysicalDnsHostname, host, &length))
    capture_windows_encode_text (host, -1, name, size);
}

uint64_t
capture_platform_read_monotonic_ns (void)
{
  return (uint64_t) capture_impl_read_system_ns ();
}

uint64_t
capture_platform_read_wall_ns (void)
{
  FILETIME now;

  GetSystemTimePreciseAsFileTime (&now);
  return (((uint64_t) now.dwHighDateTime << 32 | now.dwLowDateTime) - UNIX_EPOCH_FILE_TIME) * 100;
}

/* Windows synchronises an invariant counter between cores. */
bool
capture_platform_is_tsc_reliable (void)
{
  unsigned eax, ebx, ecx, edx;

  return __get_cpuid (CPUID_POWER_MANAGEMENT, &eax, &ebx, &ecx, &edx) && (edx & CPUID_INVARIANT_TSC) != 0;
}

/* A console shows bytes in its own code page, and a program without one has only the debugger's log. */
void
capture_platform_print_line (const char *line, size_t length)
{
  static wchar_t wide_line[1024];
  HANDLE stream = GetStdHandle (STD_ERROR_HANDLE);
  int n_characters =
      MultiByteToWideChar (CP_UTF8, 0, line, (int) length, wide_line, ARRAYSIZE (wide_line) - 1);
  DWORD unused;

  wide_line[n_characters] = L'\0';
  if (GetConsoleMode (stream, &unused)
          ? !WriteConsoleW (stream, wide_line, (DWORD) n_characters, &unused, NULL)
          : !WriteFile (stream, line, (DWORD) length, &unused, NULL))
    OutputDebugStringW (wide_line);
}

void
capture_platform_print_line_unguarded (const char *line, size_t length)
{
  capture_platform_print_line (line, length);
}

const char *
capture_platform_get_decimal_point (void)
{
  return localeconv ()->decimal_point;
}

size_t
capture_platform_get_page_size (void)
{
  return PAGE_SIZE;
}

uint64_t
capture_platform_get_address_space_limit (void)
{
  return UINT64_MAX;
}

void *
capture_platform_map_private (size_t size)
{
  void *memory = VirtualAlloc (NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);

  capture_windows_check (memory != NULL);
  return memory;
}

void
capture_platform_unmap (void *memory, size_t size)
{
  MEMORY_BASIC_INFORMATION info;

  if (VirtualQuery (memory, &info, sizeof info) == 0)
    return;

  if (info.Type == MEM_PRIVATE)
    VirtualFree (info.AllocationBase, 0, MEM_RELEASE);
  else
    UnmapViewOfFile (info.AllocationBase);
}

/* The callers then map the descriptor, which a Windows program has no reason to close. */
void *
capture_platform_duplicate_mapping (void *address, size_t size)
{
  errno = EOPNOTSUPP;
  return NULL;
}

void
capture_platform_wipe_on_fork (void *memory, size_t size)
{
}

void
capture_platform_exclude_from_fork (void *memory, size_t size)
{
}

/* A minidump omits mapped memory by default. */
void
capture_platform_exclude_from_core_dump (void *memory, size_t size)
{
}

/* Unlocking pages that are not locked removes them from the working set. */
void
capture_platform_discard (void *memory, size_t size)
{
  VirtualAlloc (memory, size, MEM_RESET, PAGE_READWRITE);
  VirtualUnlock (memory, size);
}

/* The pages are committed or allocated on disk already, so their faults do not fail. */
bool
capture_platform_populate (void *memory, size_t size)
{
  return true;
}
