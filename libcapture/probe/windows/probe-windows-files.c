/* Implements the file part of probe-platform.h for Windows. Every handle shares reading, writing and
 * deleting, so that a growing file can be read and renamed. Files inherit their directory's ACL, and modes
 * are ignored. */
#include "probe-windows-private.h"

#include <wchar.h>

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* The longest path that CreateDirectoryW() accepts without a prefix. */
#define MAX_PLAIN_PATH (MAX_PATH - 13)
#define MAX_PREFIX_LENGTH 8

/* Windows enforces its locks, so those that exclude other writers are on bytes that no file has. */
#define LOCK_OFFSET (UINT64_C (1) << 62)

typedef struct
{
  wchar_t *text; /* in @buffer */
  wchar_t buffer[MAX_PREFIX_LENGTH + PROBE_PATH_MAX];
} NativePath;

/* Each chunk takes several of these calls. Unlike their Win32 wrappers, they need no request to Wine's
 * server. No header declares them. */
typedef NTSTATUS NTAPI TransferFunction (HANDLE file,
                                         HANDLE event,
                                         PIO_APC_ROUTINE routine,
                                         void *context,
                                         IO_STATUS_BLOCK *result,
                                         void *data,
                                         ULONG size,
                                         LARGE_INTEGER *offset,
                                         ULONG *key);
/* NOLINTBEGIN(readability-identifier-naming): Windows chose these names */
__declspec (dllimport) TransferFunction NtReadFile;
__declspec (dllimport) TransferFunction NtWriteFile;
/* NOLINTEND(readability-identifier-naming) */

/* The result of capture_platform_create_shared(), which a process without fork() calls once. */
static int section_fd = -1;

static bool
is_device (const NativePath *path)
{
  return wcsncmp (path->text, L"\\\\.\\", 4) == 0;
}

/* Makes @path absolute, and exempt from MAX_PATH. A path that is not valid UTF-8 is taken to be in the ANSI
 * code page, as those of main()'s arguments are. */
static bool
convert_path (const char *path, NativePath *out)
{
  wchar_t decoded[PROBE_PATH_MAX];
  const wchar_t *prefix;
  DWORD length;
  bool is_share;

  out->text = out->buffer + MAX_PREFIX_LENGTH;
  if (!capture_windows_check (
          MultiByteToWideChar (CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, decoded, PROBE_PATH_MAX) > 0 ||
          MultiByteToWideChar (CP_ACP, MB_ERR_INVALID_CHARS, path, -1, decoded, PROBE_PATH_MAX) > 0) ||
      !capture_windows_check ((length = GetFullPathNameW (decoded, PROBE_PATH_MAX, out->text, NULL)) > 0))
    return false;

  if (length >= PROBE_PATH_MAX)
    {
      errno = ENAMETOOLONG;
      return false;
    }
  if (length <= MAX_PLAIN_PATH || is_device (out) || wcsncmp (out->text, L"\\\\?\\", 4) == 0)
    return true;

  /* The prefix of a share replaces the first of its two backslashes. */
  is_share = out->text[0] == L'\\';
  prefix = is_share ? L"\\\\?\\UNC" : L"\\\\?\\";
  out->text -= wcslen (prefix) - is_share;
  memcpy (out->text, prefix, wcslen (prefix) * sizeof *prefix);
  return true;
}

static int
open_native (const NativePath *path, DWORD access, DWORD disposition, DWORD flags)
{
  HANDLE file = CreateFileW (path->text, access, SHARE_ALL, NULL, disposition, flags, NULL);

  return capture_windows_check (file != INVALID_HANDLE_VALUE) ? (int) (intptr_t) file : -1;
}

static int
open_file (const char *path, DWORD access, DWORD disposition, DWORD flags)
{
  NativePath native;

  return convert_path (path, &native) ? open_native (&native, access, disposition, flags) : -1;
}

int
capture_platform_open (const char *path, bool is_writable)
{
  return open_file (path, GENERIC_READ | (is_writable ? GENERIC_WRITE : 0), OPEN_EXISTING,
                    FILE_FLAG_OPEN_REPARSE_POINT);
}

int
capture_platform_create (const char *path, bool is_readable, mode_t mode)
{
  return open_file (path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL);
}

/* Pages of the section count against the commit limit only once they are mapped. No collector opens it. */
int
capture_platform_create_shared (const char *name, uint64_t size)
{
  HANDLE section = CreateFileMappingW (INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE | SEC_RESERVE,
                                       (DWORD) (size >> 32), (DWORD) size, NULL);

  section_fd = capture_windows_check (section != NULL) ? (int) (intptr_t) section : -1;
  return section_fd;
}

/* A program expects no particular handle. */
int
capture_platform_move_fd (int fd)
{
  return fd;
}

bool
capture_platform_is_standard_stream (int fd)
{
  return false;
}

bool
capture_platform_close (int fd)
{
  if (fd == section_fd)
    section_fd = -1;
  return capture_windows_check (CloseHandle (probe_get_handle (fd)));
}

static bool
check_status (NTSTATUS status)
{
  if (!NT_SUCCESS (status))
    SetLastError (RtlNtStatusToDosError (status));

  return capture_windows_check (NT_SUCCESS (status));
}

static int64_t
transfer_bytes (TransferFunction *function, int fd, void *data, size_t size, uint64_t offset)
{
  LARGE_INTEGER position = { .QuadPart = (LONGLONG) offset };
  IO_STATUS_BLOCK result;

  if (check_status (function (probe_get_handle (fd), NULL, NULL, NULL, &result, data,
                              size < INT32_MAX ? (ULONG) size : INT32_MAX, &position, NULL)))
    return (int64_t) result.Information;

  return GetLastError () == ERROR_HANDLE_EOF ? 0 : -1;
}

int64_t
capture_platform_read_at (int fd, void *data, size_t size, uint64_t offset)
{
  return transfer_bytes (NtReadFile, fd, data, size, offset);
}

int64_t
capture_platform_write_at (int fd, const void *data, size_t size, uint64_t offset)
{
  return transfer_bytes (NtWriteFile, fd, (void *) data, size, offset);
}

/* Other reparse points, such as those of a synchronized directory, are ordinary files. */
static bool
is_link (int fd)
{
  FILE_ATTRIBUTE_TAG_INFO info;

  return GetFileInformationByHandleEx (probe_get_handle (fd), FileAttributeTagInfo, &info, sizeof info) &&
         (info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate (info.ReparseTag);
}

/* The device is always 0: only files of one directory are compared. */
bool
capture_platform_stat (int fd, ProbeFileStatus *status)
{
  FILE_STANDARD_INFORMATION info;
  FILE_INTERNAL_INFORMATION identity = { 0 };
  IO_STATUS_BLOCK result;

  /* A section has no identity but its handle. */
  if (fd == section_fd)
    {
      *status = (ProbeFileStatus){ .inode = (uint64_t) fd, .type = PROBE_TYPE_OTHER };
      return true;
    }
  if (!check_status (NtQueryInformationFile (probe_get_handle (fd), &result, &info, sizeof info,
                                             FileStandardInformation)))
    return false;

  /* On a file system without ids, all files match. */
  NtQueryInformationFile (probe_get_handle (fd), &result, &identity, sizeof identity,
                          FileInternalInformation);
  *status = (ProbeFileStatus){ .inode = (uint64_t) identity.IndexNumber.QuadPart,
                               .size = (uint64_t) info.EndOfFile.QuadPart,
                               .type = info.Directory ? PROBE_TYPE_DIRECTORY : PROBE_TYPE_REGULAR,
                               .is_deleted = info.DeletePending || info.NumberOfLinks == 0 };
  return true;
}

bool
capture_platform_stat_path (const char *path, bool follows_link, ProbeFileStatus *status)
{
  NativePath native;
  bool is_known;
  int fd;

  if (!convert_path (path, &native))
    return false;

  /* Opening a pipe would connect to it. */
  *status = (ProbeFileStatus){ .type = PROBE_TYPE_OTHER };
  if (is_device (&native))
    return true;

  fd = open_native (&native, FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                    FILE_FLAG_BACKUP_SEMANTICS | (follows_link ? 0 : FILE_FLAG_OPEN_REPARSE_POINT));
  if (fd < 0)
    return false;

  is_known = capture_platform_stat (fd, status);
  if (is_link (fd))
    status->type = PROBE_TYPE_OTHER;
  CloseHandle (probe_get_handle (fd));
  return is_known;
}

void
capture_platform_set_mode (int fd, mode_t mode)
{
}

bool
capture_platform_rename (const char *path, const char *new_path)
{
  NativePath source;
  NativePath target;

  return convert_path (path, &source) && convert_path (new_path, &target) &&
         capture_windows_check (MoveFileExW (source.text, target.text, MOVEFILE_REPLACE_EXISTING));
}

/* DeleteFileW() refuses a mapped file. */
bool
capture_platform_unlink (const char *path)
{
  int fd = open_file (path, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);

  return fd >= 0 && capture_platform_close (fd);
}

bool
capture_platform_create_hidden_directory (const char *path)
{
  NativePath native;

  if (!convert_path (path, &native) || !capture_windows_check (CreateDirectoryW (native.text, NULL)))
    return false;

  SetFileAttributesW (native.text, FILE_ATTRIBUTE_HIDDEN);
  return true;
}

static void
remove_directory (const char *path)
{
  NativePath native;

  if (convert_path (path, &native))
    RemoveDirectoryW (native.text);
}

/* A deleted file may keep its name for as long as it is mapped, so it first leaves the directory. */
void
capture_platform_unlink_with_directory (char *path, size_t directory_length)
{
  char moved_path[PROBE_PATH_MAX];

  stpcpy (moved_path, path);
  moved_path[directory_length] = '.';
  capture_platform_unlink (capture_platform_rename (path, moved_path) ? moved_path : path);
  moved_path[directory_length] = '\0';
  remove_directory (moved_path);
}

/* A path that starts with a drive or a separator cannot be appended to a directory. */
bool
capture_platform_is_relative (const char *path)
{
  return *path == '\0' || (*path != '\\' && *path != '/' && path[1] != ':');
}

bool
capture_platform_get_working_directory (char *path, size_t size)
{
  NativePath native;

  return convert_path (".", &native) && capture_windows_encode_text (native.text, -1, path, size);
}

uint64_t
capture_platform_get_file_size_limit (void)
{
  return UINT64_MAX;
}

/* A view starts at a multiple of the allocation granularity, which capture_platform_unmap() finds again. */
void *
capture_platform_map_file (int fd, uint64_t offset, size_t size)
{
  const size_t lead_size = (size_t) (offset % (64 * 1024));
  const uint64_t start = offset - lead_size;
  bool is_file = fd != section_fd;
  HANDLE section = is_file ? CreateFileMappingW (probe_get_handle (fd), NULL, PAGE_READWRITE, 0, 0, NULL)
                           : probe_get_handle (fd);
  char *view = section != NULL ? MapViewOfFile (section, FILE_MAP_WRITE, (DWORD) (start >> 32), (DWORD) start,
                                                lead_size + size)
                               : NULL;
  bool is_mapped = capture_windows_check (
      view != NULL && (is_file || VirtualAlloc (view + lead_size, size, MEM_COMMIT, PAGE_READWRITE) != NULL));

  if (is_file && section != NULL)
    CloseHandle (section);
  if (!is_mapped && view != NULL)
    UnmapViewOfFile (view);

  return is_mapped ? view + lead_size : NULL;
}

bool
capture_platform_file_starts_with (int fd, const void *bytes, size_t size)
{
  void *memory = capture_platform_map_file (fd, 0, size);
  bool is_equal = memory != NULL && memcmp (memory, bytes, size) == 0;

  if (memory != NULL)
    capture_platform_unmap (memory, size);
  return is_equal;
}

static OVERLAPPED
describe_offset (uint64_t offset)
{
  return (OVERLAPPED){ .Offset = (DWORD) offset, .OffsetHigh = (DWORD) (offset >> 32) };
}

static bool
lock_byte (int fd, uint64_t offset, DWORD flags)
{
  OVERLAPPED position = describe_offset (offset);

  return capture_windows_check (
      LockFileEx (probe_get_handle (fd), flags | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &position));
}

static void
unlock_byte (int fd, uint64_t offset)
{
  OVERLAPPED position = describe_offset (offset);

  UnlockFileEx (probe_get_handle (fd), 0, 1, 0, &position);
}

bool
capture_platform_lock (int fd, uint64_t byte)
{
  return lock_byte (fd, LOCK_OFFSET + byte, LOCKFILE_EXCLUSIVE_LOCK);
}

/* Readers test this byte. A shared lock lets them read it, and it is never written again. */
void
capture_platform_retain_lock (int fd, size_t size)
{
  lock_byte (fd, CAPTURE_LOCK_PROGRAM, 0);
}

void
capture_platform_unlock (int fd, uint64_t byte)
{
  unlock_byte (fd, byte);
  unlock_byte (fd, LOCK_OFFSET + byte);
}

int
capture_platform_is_locked (int fd, uint64_t byte)
{
  if (!lock_byte (fd, LOCK_OFFSET + byte, 0))
    return errno == EAGAIN ? 1 : -1;

  unlock_byte (fd, LOCK_OFFSET + byte);
  return 0;
}

/* The callers then write to the range, which allocates it on NTFS and on a share alike. */
bool
capture_platform_allocate (int fd, uint64_t offset, uint64_t size)
{
  errno = EOPNOTSUPP;
  return false;
}
