/* Precompiled, because parsing it takes half of the compile time. Files keep their own includes. */
#include <adwaita.h>
