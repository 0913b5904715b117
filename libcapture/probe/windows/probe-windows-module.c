/* The library's life in its module, which is libcapture.dll, or a program or DLL that links the static
 * library.
 *
 * Windows does not interpose symbols, so a process can contain several copies. The first to start serves them
 * all: each later one points its module's entry points and variables at that copy, and never starts. The
 * serving module can then no longer be unloaded. */
#include "probe-windows-private.h"

#include <psapi.h>

#define SECTION_NAME ".capture"
#define MAX_MODULES 2048

/* What a copy offers to the others, which may be of other releases. A release only appends entry points. */
typedef struct
{
  uint32_t n_entry_points; /* 0 unless this copy has started */
  void *const *entry_points;
  const uint32_t *const *gate;
  const CaptureImplThreadLocation *thread_location;
  uint32_t is_pinned;
} Copy;

_Static_assert (sizeof SECTION_NAME == IMAGE_SIZEOF_SHORT_NAME + 1, "a section's name");

CaptureImplThreadLocation capture_impl_v1_thread_location;

__attribute__ ((section (SECTION_NAME))) static Copy own_copy = { 0, capture_windows_entry_points,
                                                                  &capture_impl_v1_gate,
                                                                  &capture_impl_v1_thread_location };

static Copy *
find_copy (HMODULE module)
{
  char *base = (char *) module;
  const IMAGE_NT_HEADERS *headers =
      (const IMAGE_NT_HEADERS *) (base + ((const IMAGE_DOS_HEADER *) base)->e_lfanew);
  const IMAGE_SECTION_HEADER *sections = IMAGE_FIRST_SECTION (headers);

  for (unsigned i = 0; i < headers->FileHeader.NumberOfSections; i++)
    if (memcmp (sections[i].Name, SECTION_NAME, IMAGE_SIZEOF_SHORT_NAME) == 0 &&
        sections[i].Misc.VirtualSize >= sizeof (Copy))
      return (Copy *) (base + sections[i].VirtualAddress);

  return NULL;
}

static bool
pin_copy (Copy *copy)
{
  HMODULE module;

  copy->is_pinned =
      GetModuleHandleExW (GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                          (const wchar_t *) copy, &module);
  return copy->is_pinned;
}

/* Returns NULL unless a copy has started that has all of this one's entry points. */
static Copy *
find_serving_copy (void)
{
  static HMODULE modules[MAX_MODULES];
  DWORD size = 0;

  K32EnumProcessModules (GetCurrentProcess (), modules, sizeof modules, &size);
  for (size_t i = 0; i < size / sizeof *modules && i < MAX_MODULES; i++)
    {
      Copy *copy = find_copy (modules[i]);

      if (copy != NULL &&
          __atomic_load_n (&copy->n_entry_points, __ATOMIC_ACQUIRE) >= capture_windows_entry_point_count)
        return copy;
    }

  return NULL;
}

/* A DLL's constructors run under the loader's lock, so no two copies start at once. */
bool
capture_platform_init_module (void)
{
  DWORD last_error = GetLastError ();
  Copy *serving = find_serving_copy ();
  bool is_served = serving != NULL && pin_copy (serving);

  if (is_served)
    {
      memcpy (capture_windows_entry_points, serving->entry_points,
              capture_windows_entry_point_count * sizeof (void *));
      capture_impl_v1_thread_location = *serving->thread_location;
      capture_impl_v1_gate = *serving->gate;
    }
  else
    {
#ifdef CAPTURE_IS_SHARED
      /* The recording outlives the plug-in that loaded the library. */
      pin_copy (&own_copy);
#endif
      /* Afterwards the gate never changes, so other copies can keep its value. */
      capture_probe_get_epoch ();
      __atomic_store_n (&own_copy.n_entry_points, capture_windows_entry_point_count, __ATOMIC_RELEASE);
    }

  SetLastError (last_error);
  return !is_served;
}

bool
capture_platform_can_be_unloaded (void)
{
  return !own_copy.is_pinned && find_copy (GetModuleHandleW (NULL)) != &own_copy &&
         !capture_platform_are_other_threads_terminated ();
}

void
capture_probe_exit_prepare (void)
{
  static bool is_prepared;

  if (!__atomic_exchange_n (&is_prepared, true, __ATOMIC_RELAXED) && capture_probe_output_begin_exit ())
    capture_probe_reports_write ();
}

/* The loader notifies the library of _exit() and ExitProcess() too. */
void
capture_probe_exit_redirect_calls (void)
{
}

/* Also runs when a plug-in that contains the static library is unloaded. */
__attribute__ ((destructor (101))) static void
on_process_exit (void)
{
  capture_probe_exit_prepare ();
}

/* The first notification precedes the module's constructors, and so its probes. */
static void NTAPI
on_loader_notification (void *module, DWORD reason, void *reserved)
{
  if (reason == DLL_PROCESS_ATTACH)
    capture_impl_v1_thread_location =
        (CaptureImplThreadLocation){ _tls_index,
                                     (uint32_t) probe_get_thread_local_offset (&capture_impl_v1_thread) };

  if (reason == DLL_PROCESS_ATTACH || reason == DLL_THREAD_ATTACH)
    capture_windows_on_thread_start ();
  else if (reason == DLL_THREAD_DETACH)
    capture_windows_on_thread_exit ();
  else if (module == GetModuleHandleW (NULL))
    capture_probe_exit_prepare (); /* ExitProcess() skips a program's destructors, but not a DLL's */
}

/* After the C runtime's callbacks, which destroy the module's thread_local objects. */
__attribute__ ((section (".CRT$XLY"), used)) static const PIMAGE_TLS_CALLBACK loader_callback =
    on_loader_notification;
