/* scenarios NAME [ARGUMENT…]: the Windows programs that test_recording.py records. Exits with 1 if a check
 * fails. */
#include <capture.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define N_ZONES 100000
#define N_THREADS 4
#define MARKED_ERROR 4242

#define CHECK(condition) check_condition (condition, #condition)

static volatile LONG n_busy_threads;
static void *main_fiber;

static void
check_condition (int condition, const char *text)
{
  if (condition)
    return;

  fprintf (stderr, "failed: %s\n", text);
  exit (1);
}

/* Enough for several chunks. */
static void
record_zones (void)
{
  errno = MARKED_ERROR;
  SetLastError (MARKED_ERROR);
  for (int i = 0; i < N_ZONES; i++)
    {
      CAPTURE_SCOPE ("zone");
    }
  CAPTURE_LOG ("errors", "%p %5000d", (void *) &main_fiber, 1);
  CHECK (GetLastError () == MARKED_ERROR && errno == MARKED_ERROR);
}

static DWORD WINAPI
run_named_thread (void *argument)
{
  typedef HRESULT (WINAPI * SetDescription) (HANDLE, const wchar_t *);
  SetDescription set_description = (SetDescription) (void (*) (void)) GetProcAddress (
      GetModuleHandleW (L"kernelbase"), "SetThreadDescription");

  if (argument != NULL)
    capture_set_thread_name (argument);
  else
    set_description (GetCurrentThread (), L"described \u7ebf\u7a0b");

  record_zones ();
  return 0;
}

static void
run_threads (void)
{
  HANDLE threads[] = { CreateThread (NULL, 0, run_named_thread, "named", 0, NULL),
                       CreateThread (NULL, 0, run_named_thread, NULL, 0, NULL) };

  record_zones ();
  WaitForMultipleObjects (ARRAYSIZE (threads), threads, TRUE, INFINITE);
  CAPTURE_BEGIN ("joined");
  CAPTURE_END ("joined");
}

/* Each new name takes the output's lock. */
static DWORD WINAPI
run_busy_thread (void *argument)
{
  for (unsigned i = 0;; i++)
    {
      char name[32];

      snprintf (name, sizeof name, "busy %u", i);
      CAPTURE_SCOPE_DYNAMIC (name);
      if (i == 10)
        InterlockedIncrement (&n_busy_threads);
    }

  return 0;
}

static void
start_busy_threads (void)
{
  record_zones ();
  for (int i = 0; i < N_THREADS; i++)
    CreateThread (NULL, 0, run_busy_thread, NULL, 0, NULL);
  while (n_busy_threads < N_THREADS)
    Sleep (1);
}

static void WINAPI
run_fiber (void *argument)
{
  {
    CAPTURE_SCOPE ("in task");
    CAPTURE_ATTRIBUTE ("fiber", (const char *) argument);
    SwitchToFiber (main_fiber);
  }
  SwitchToFiber (main_fiber);
}

static void
run_fibers (void)
{
  void *fibers[] = { CreateFiber (0, run_fiber, "first"), CreateFiber (0, run_fiber, "second") };

  main_fiber = ConvertThreadToFiber (NULL);
  for (unsigned step = 0; step < 4; step++)
    {
      capture_task_enter_named (step % 2, "fiber");
      SwitchToFiber (fibers[step % 2]);
      capture_task_leave ();
    }
  capture_task_end (0);
  capture_task_end (1);
}

static DWORD WINAPI
call_plug_in (void *module)
{
  ((void (*) (void)) GetProcAddress (module, "plug_in_work")) ();
  return 0;
}

static void
run_plug_ins (char **paths)
{
  CAPTURE_SCOPE ("host");

  for (; *paths != NULL; paths++)
    {
      HMODULE module = LoadLibraryA (*paths);

      CHECK (module != NULL);
      call_plug_in (module);
      WaitForSingleObject (CreateThread (NULL, 0, call_plug_in, module, 0, NULL), INFINITE);
      CHECK (FreeLibrary (module) && GetModuleHandleA (*paths) == NULL);
    }
}

static void
take_snapshots (void)
{
  for (int i = 0; i < 10; i++)
    record_zones ();
  CAPTURE_MARK ("last");

  CHECK (capture_snapshot ("absent\\snapshot") == -1 && errno == ENOENT);
  for (int i = 0; i < 2; i++)
    CHECK (capture_snapshot ("\u5feb\u7167.pvtrace") == 0);
  CHECK (GetLastError () == MARKED_ERROR);
}

static void
wait_for_line (void)
{
  puts ("ready");
  fflush (stdout);
  getchar ();
}

int
main (int argc, char **argv)
{
  const char *name = argc > 1 ? argv[1] : "";

  if (strcmp (name, "threads") == 0)
    run_threads ();
  else if (strcmp (name, "fibers") == 0)
    run_fibers ();
  else if (strcmp (name, "plug-ins") == 0)
    run_plug_ins (argv + 2);
  else if (strcmp (name, "snapshot") == 0)
    take_snapshots ();
  else if (strcmp (name, "busy") == 0)
    start_busy_threads ();
  else
    record_zones ();

  if (strcmp (name, "terminate") == 0)
    {
      CAPTURE_BEGIN ("open");
      TerminateProcess (GetCurrentProcess (), 9);
    }
  else if (strcmp (name, "exit-process") == 0)
    ExitProcess (0);
  else if (strcmp (name, "wait") == 0)
    {
      wait_for_line ();
      record_zones ();
    }

  return 0;
}
