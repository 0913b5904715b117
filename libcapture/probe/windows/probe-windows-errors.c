/* Translates errors from Windows's codes to errno, and from that to text and to the numbers that a file
 * stores. */
#include "probe-windows-private.h"

#include "../capture-path-buffer.h"

#define MAX_CODES 8
#define LINUX_EIO 5

/* MinGW lacks this ERROR_ constant. */
#define DISK_QUOTA_EXCEEDED 1295

typedef struct
{
  int error_number;
  uint32_t linux_number;
  const char *text;
  DWORD codes[MAX_CODES];
} Error;

static const Error errors[] = {
  { EPERM, 1, "Operation not permitted", { ERROR_PRIVILEGE_NOT_HELD } },
  { ENOENT,
    2,
    "No such file or directory",
    { ERROR_FILE_NOT_FOUND, ERROR_PATH_NOT_FOUND, ERROR_INVALID_DRIVE, ERROR_BAD_NETPATH, ERROR_BAD_NET_NAME,
      ERROR_DELETE_PENDING } },
  { EBADF, 9, "Invalid file handle", { ERROR_INVALID_HANDLE } },
  { EAGAIN, 11, "The file is locked by another process", { ERROR_LOCK_VIOLATION } },
  { ENOMEM,
    12,
    "Cannot allocate memory",
    { ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY, ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES } },
  { EACCES,
    13,
    "Permission denied",
    { ERROR_ACCESS_DENIED, ERROR_NETWORK_ACCESS_DENIED, ERROR_LOGON_FAILURE } },
  { EBUSY, 16, "The file is in use by another process", { ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE } },
  { EEXIST, 17, "File exists", { ERROR_FILE_EXISTS, ERROR_ALREADY_EXISTS } },
  { ENODEV, 19, "No such device", { ERROR_NOT_READY, ERROR_DEV_NOT_EXIST } },
  { ENOTDIR, 20, "Not a directory", { ERROR_DIRECTORY } },
  { EISDIR, 21, "Is a directory" },
  { EINVAL, 22, "Invalid file name", { ERROR_INVALID_NAME, ERROR_BAD_PATHNAME } },
  { EMFILE, 24, "Too many open files", { ERROR_TOO_MANY_OPEN_FILES } },
  { EFBIG, 27, "File too large", { ERROR_FILE_TOO_LARGE } },
  { ENOSPC, 28, "No space left on device", { ERROR_DISK_FULL, ERROR_HANDLE_DISK_FULL } },
  { EROFS, 30, "Read-only file system", { ERROR_WRITE_PROTECT } },
  { ENAMETOOLONG, 36, "File name too long", { ERROR_FILENAME_EXCED_RANGE, ERROR_INSUFFICIENT_BUFFER } },
  { EILSEQ, 84, "Invalid character encoding", { ERROR_NO_UNICODE_TRANSLATION } },
  { EOPNOTSUPP, 95, "Operation not supported", { ERROR_NOT_SUPPORTED } },
  { ECONNRESET, 104, "The network connection was lost", { ERROR_NETNAME_DELETED, ERROR_UNEXP_NET_ERR } },
  { ESTALE, 116, "Stale file handle", { ERROR_FILE_INVALID } },
  { EDQUOT, 122, "Disk quota exceeded", { DISK_QUOTA_EXCEEDED } },
};

#define N_ERRORS (sizeof errors / sizeof *errors)

/* The calling thread's latest code that has no errno, and became EIO. */
static PROBE_TLS DWORD unlisted_code;

bool
capture_windows_check (bool has_succeeded)
{
  DWORD code = GetLastError ();

  if (has_succeeded)
    return true;

  for (size_t i = 0; i < N_ERRORS; i++)
    for (size_t j = 0; j < MAX_CODES && errors[i].codes[j] != 0; j++)
      if (errors[i].codes[j] == code)
        {
          errno = errors[i].error_number;
          return false;
        }

  PROBE_THREAD_LOCAL (unlisted_code) = code;
  errno = EIO;
  return false;
}

static const Error *
find_error (int error_number)
{
  for (size_t i = 0; i < N_ERRORS; i++)
    if (errors[i].error_number == error_number)
      return &errors[i];

  return NULL;
}

/* FormatMessage() allocates, and may load a DLL. */
const char *
capture_platform_describe_error (int error_number)
{
  static char text[32];
  CapturePathBuffer buffer = { text, sizeof text };
  const Error *error = find_error (error_number);

  if (error != NULL)
    return error->text;

  capture_path_buffer_append (&buffer, "Windows error ");
  capture_path_buffer_append_number (&buffer, PROBE_THREAD_LOCAL (unlisted_code));
  return text;
}

uint32_t
capture_platform_encode_error (int error_number)
{
  const Error *error = find_error (error_number);

  return error != NULL ? error->linux_number : LINUX_EIO;
}
