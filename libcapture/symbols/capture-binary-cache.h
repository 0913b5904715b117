/* The executables and libraries that observed processes have mapped. Each is opened once, however many
 * processes map it, and stays readable after they exit and after its file is deleted. Thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureBinaryCache CaptureBinaryCache;
typedef struct _CaptureBinary CaptureBinary;

/* An address that is independent of its process. It is valid for as long as the cache exists. */
typedef struct
{
  CaptureBinary *binary; /* never nullptr */
  uint64_t address;      /* as the binary counts addresses; for a return address, the byte before it */
} CaptureLocation;

CaptureBinaryCache *capture_binary_cache_new (void);
/* Free the cache after the address spaces and the symbolizer that use it. */
void capture_binary_cache_free (CaptureBinaryCache *self);

/* The location of an entry in a kernel call chain. All entries but the first are return addresses. */
CaptureLocation
capture_binary_cache_locate_kernel (CaptureBinaryCache *self, uint64_t address, bool is_return_address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureBinaryCache, capture_binary_cache_free)
