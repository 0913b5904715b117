/* Helpers and linker wrappers that all fuzz targets share. */
#include "fuzz.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/capture-io.h"

/* The linker redirects the library's calls here. With every checksum 0 and every column uncompressed, a
 * mutated byte reaches the decoders instead of invalidating its block. */

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses these names. */
__typeof__ (libdeflate_crc32) __wrap_libdeflate_crc32;
__typeof__ (ZSTD_compress2) __wrap_ZSTD_compress2;

uint32_t
__wrap_libdeflate_crc32 (uint32_t crc, const void *data, size_t size)
{
  return 0;
}

size_t
__wrap_ZSTD_compress2 (ZSTD_CCtx *context, void *packed, size_t capacity, const void *data, size_t size)
{
  return (size_t) -1;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

int
fuzz_make_file (const void *data, size_t size)
{
  int fd = memfd_create ("fuzz", MFD_CLOEXEC | MFD_ALLOW_SEALING);

  g_assert_true (capture_write_all (fd, data, size));
  g_assert_no_errno (fcntl (fd, F_ADD_SEALS, F_SEAL_SHRINK));

  return fd;
}

CaptureTrace *
fuzz_open (const void *data, size_t size)
{
  int fd = fuzz_make_file (data, size);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);
  g_autoptr (GError) error = nullptr;
  CaptureTrace *trace = capture_trace_open (path, nullptr, &error);

  g_assert_true ((trace == nullptr) == (error != nullptr));
  close (fd);

  return trace;
}
