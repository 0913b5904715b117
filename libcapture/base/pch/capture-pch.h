/* Precompiled, because parsing it takes a quarter of the compile time. Files keep their own includes. */
#include <gio/gio.h>
