/* plug-in-host STEP…: has no probes itself. For each step, loads and calls the DLL after a "+", or unloads
 * that after a "-". */
#include <windows.h>

int
main (int argc, char **argv)
{
  for (int i = 1; i < argc; i++)
    {
      const char *path = argv[i] + 1;
      HMODULE module = argv[i][0] == '+' ? LoadLibraryA (path) : GetModuleHandleA (path);

      if (module == NULL)
        return 1;

      if (argv[i][0] == '+')
        ((void (*) (void)) GetProcAddress (module, "plug_in_work")) ();
      else
        FreeLibrary (module);
    }

  return 0;
}
