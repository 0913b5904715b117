/* The tables of blocking system calls, and of the kernel functions in which threads sleep. */
#include "config.h"

#include "capture-stall-syscalls-private.h"

#include <string.h>
#include <sys/syscall.h>

#define ROW(name, kind, operand)                                                                             \
  {                                                                                                          \
    SYS_##name, { #name, CAPTURE_CAUSE_##kind, CAPTURE_SYSCALL_OPERAND_##operand }                           \
  }

static const struct
{
  long number;
  CaptureSyscallClass class;
} syscall_rows[] = {
  ROW (futex, WAIT, FUTEX),
  ROW (restart_syscall, UNKNOWN, RESTART),
  ROW (nanosleep, SLEEP, NONE),
  ROW (clock_nanosleep, SLEEP, NONE),
  ROW (ppoll, WAIT, PPOLL),
  ROW (pselect6, WAIT, SELECT),
  ROW (epoll_pwait, WAIT, NONE),
  ROW (wait4, WAIT, NONE),
  ROW (waitid, WAIT, NONE),
  ROW (rt_sigsuspend, WAIT, NONE),
  ROW (rt_sigtimedwait, WAIT, NONE),
  ROW (flock, LOCK, FLOCK),
  ROW (fcntl, IO, FCNTL),
  ROW (read, IO, FD),
  ROW (write, IO, FD),
  ROW (readv, IO, FD),
  ROW (writev, IO, FD),
  ROW (pread64, IO, FD),
  ROW (pwrite64, IO, FD),
  ROW (preadv, IO, FD),
  ROW (pwritev, IO, FD),
  ROW (preadv2, IO, FD),
  ROW (pwritev2, IO, FD),
  ROW (fsync, IO, FD),
  ROW (fdatasync, IO, FD),
  ROW (syncfs, IO, FD),
  ROW (fallocate, IO, FD),
  ROW (ftruncate, IO, FD),
  ROW (readahead, IO, FD),
  ROW (getdents64, IO, FD),
  ROW (fstat, IO, FD),
  ROW (fstatfs, IO, FD),
  ROW (fchmod, IO, FD),
  ROW (fchown, IO, FD),
  ROW (fgetxattr, IO, FD),
  ROW (fsetxattr, IO, FD),
  ROW (ioctl, IO, FD),
  ROW (vmsplice, IO, FD),
  ROW (accept4, IO, FD),
  ROW (recvfrom, IO, FD),
  ROW (recvmsg, IO, FD),
  ROW (recvmmsg, IO, FD),
  ROW (sendto, IO, FD),
  ROW (sendmsg, IO, FD),
  ROW (sendmmsg, IO, FD),
  ROW (mq_timedsend, IO, FD),
  ROW (mq_timedreceive, IO, FD),
  ROW (connect, IO, CONNECT),
  ROW (openat, IO, AT_PATH),
  ROW (statx, IO, AT_PATH),
  ROW (faccessat, IO, AT_PATH),
  ROW (readlinkat, IO, AT_PATH),
  ROW (mkdirat, IO, AT_PATH),
  ROW (mknodat, IO, AT_PATH),
  ROW (unlinkat, IO, AT_PATH),
  ROW (renameat2, IO, AT_PATH),
  ROW (linkat, IO, AT_PATH),
  ROW (fchmodat, IO, AT_PATH),
  ROW (fchownat, IO, AT_PATH),
  ROW (utimensat, IO, AT_PATH),
  ROW (truncate, IO, PATH),
  ROW (statfs, IO, PATH),
  ROW (chdir, IO, PATH),
  ROW (getxattr, IO, PATH),
  ROW (lgetxattr, IO, PATH),
  ROW (setxattr, IO, PATH),
  ROW (listxattr, IO, PATH),
  /* These have no descriptor, or one that is already closed, or two of which either may block. */
  ROW (sync, IO, NONE),
  ROW (msync, IO, NONE),
  ROW (close, IO, NONE),
  ROW (splice, IO, NONE),
  ROW (tee, IO, NONE),
  ROW (copy_file_range, IO, NONE),
  ROW (symlinkat, IO, NONE),
  ROW (io_submit, IO, NONE),
  ROW (io_getevents, IO, NONE),
  ROW (clone, UNKNOWN, NONE),
  ROW (execve, UNKNOWN, NONE),
  ROW (execveat, UNKNOWN, NONE),
  ROW (munmap, UNKNOWN, NONE),
  ROW (mremap, UNKNOWN, NONE),
  ROW (mprotect, UNKNOWN, NONE),
  ROW (madvise, UNKNOWN, NONE),
  ROW (brk, UNKNOWN, NONE),
  ROW (mlock, UNKNOWN, NONE),
  ROW (mlockall, UNKNOWN, NONE),
  ROW (getrandom, UNKNOWN, NONE),
  ROW (membarrier, UNKNOWN, NONE),
  ROW (sched_setaffinity, UNKNOWN, NONE),

/* Newer architectures have only the variants above. */
#ifdef SYS_open
  ROW (open, IO, PATH),
  ROW (creat, IO, PATH),
  ROW (stat, IO, PATH),
  ROW (lstat, IO, PATH),
  ROW (access, IO, PATH),
  ROW (readlink, IO, PATH),
  ROW (mkdir, IO, PATH),
  ROW (rmdir, IO, PATH),
  ROW (unlink, IO, PATH),
  ROW (rename, IO, PATH),
  ROW (link, IO, PATH),
  ROW (chmod, IO, PATH),
  ROW (chown, IO, PATH),
  ROW (getdents, IO, FD),
  ROW (poll, WAIT, POLL),
  ROW (epoll_wait, WAIT, NONE),
  ROW (pause, WAIT, NONE),
#endif
#ifdef SYS_select
  ROW (select, WAIT, SELECT),
#endif
#ifdef SYS__newselect
  ROW (_newselect, WAIT, SELECT),
#endif
#ifdef SYS_vfork
  ROW (vfork, WAIT, NONE),
#endif
#ifdef SYS_waitpid
  ROW (waitpid, WAIT, NONE),
#endif
#ifdef SYS_accept
  ROW (accept, IO, FD),
#endif
#ifdef SYS_sync_file_range
  ROW (sync_file_range, IO, FD),
#endif
#ifdef SYS_sync_file_range2
  ROW (sync_file_range2, IO, FD),
#endif
#ifdef SYS_renameat
  ROW (renameat, IO, AT_PATH),
#endif
#ifdef SYS_newfstatat
  ROW (newfstatat, IO, AT_PATH),
#endif
#ifdef SYS_sendfile
  ROW (sendfile, IO, NONE),
#endif
#ifdef SYS_mmap
  ROW (mmap, UNKNOWN, NONE),
#endif
#ifdef SYS_semtimedop
  ROW (semtimedop, WAIT, NONE),
#endif
#ifdef SYS_semop
  ROW (semop, WAIT, NONE),
#endif
#ifdef SYS_msgrcv
  ROW (msgrcv, IO, NONE),
  ROW (msgsnd, IO, NONE),
#endif
#ifdef SYS_recv
  ROW (recv, IO, FD),
  ROW (send, IO, FD),
#endif

/* 32-bit architectures. */
#ifdef SYS_fcntl64
  ROW (fcntl64, IO, FCNTL),
  ROW (fstat64, IO, FD),
  ROW (ftruncate64, IO, FD),
  ROW (fstatat64, IO, AT_PATH),
  ROW (sendfile64, IO, NONE),
  ROW (mmap2, UNKNOWN, NONE),
#endif
#ifdef SYS_stat64
  ROW (stat64, IO, PATH),
  ROW (lstat64, IO, PATH),
#endif
#ifdef SYS_futex_time64
  ROW (futex_time64, WAIT, FUTEX),
  ROW (clock_nanosleep_time64, SLEEP, NONE),
  ROW (ppoll_time64, WAIT, PPOLL),
  ROW (pselect6_time64, WAIT, SELECT),
  ROW (rt_sigtimedwait_time64, WAIT, NONE),
  ROW (semtimedop_time64, WAIT, NONE),
  ROW (recvmmsg_time64, IO, FD),
  ROW (mq_timedsend_time64, IO, FD),
  ROW (mq_timedreceive_time64, IO, FD),
#endif

/* Older kernel headers lack these. */
#ifdef SYS_io_pgetevents
  ROW (io_pgetevents, IO, NONE),
#endif
#ifdef SYS_io_uring_enter
  ROW (io_uring_enter, WAIT, NONE),
#endif
#ifdef SYS_epoll_pwait2
  ROW (epoll_pwait2, WAIT, NONE),
#endif
#ifdef SYS_futex_waitv
  ROW (futex_waitv, WAIT, NONE),
#endif
#ifdef SYS_futex_wait
  ROW (futex_wait, WAIT, NONE),
#endif
#ifdef SYS_openat2
  ROW (openat2, IO, AT_PATH),
#endif
#ifdef SYS_faccessat2
  ROW (faccessat2, IO, AT_PATH),
#endif
#ifdef SYS_clone3
  ROW (clone3, UNKNOWN, NONE),
#endif
};

#undef ROW
#define ROW(substring, name, kind, operand)                                                                  \
  {                                                                                                          \
    substring, { name, CAPTURE_CAUSE_##kind, CAPTURE_SYSCALL_OPERAND_##operand }                             \
  }

/* Inlining and renaming vary between kernels, so these are substrings, of which the first match counts. A
 * futex may be a lock or a wait. */
static const struct
{
  const char *substring;
  CaptureSyscallClass class;
} wchan_rows[] = {
  ROW ("nanosleep", "nanosleep", SLEEP, NONE),
  ROW ("futex_lock_pi", "futex", LOCK, NONE),
  ROW ("futex", "futex", UNKNOWN, FUTEX),
  ROW ("ep_poll", "epoll_wait", WAIT, NONE),
  ROW ("epoll_wait", "epoll_wait", WAIT, NONE),
  ROW ("do_poll", "poll", WAIT, POLL),
  ROW ("do_sys_poll", "poll", WAIT, POLL),
  ROW ("poll_schedule_timeout", nullptr, WAIT, POLL),
  ROW ("do_select", "select", WAIT, NONE),
  ROW ("core_sys_select", "select", WAIT, NONE),
  ROW ("do_wait", nullptr, WAIT, NONE),
  ROW ("sigsuspend", nullptr, WAIT, NONE),
  ROW ("sigtimedwait", nullptr, WAIT, NONE),
  ROW ("sys_pause", nullptr, WAIT, NONE),
  ROW ("semtimedop", nullptr, WAIT, NONE),
  ROW ("kernel_clone", nullptr, WAIT, NONE),
  ROW ("vfork", nullptr, WAIT, NONE),
  ROW ("io_cqring_wait", nullptr, WAIT, NONE),
  ROW ("eventfd_read", nullptr, WAIT, NONE),
  ROW ("signalfd_", nullptr, WAIT, NONE),
  ROW ("timerfd_read", nullptr, SLEEP, NONE),
  ROW ("locks_lock_inode_wait", nullptr, LOCK, NONE),
  ROW ("flock_lock_inode_wait", nullptr, LOCK, NONE),
  ROW ("fcntl_setlk", nullptr, LOCK, NONE),
  ROW ("do_lock_file_wait", nullptr, LOCK, NONE),
  ROW ("pipe_read", nullptr, IO, NONE),
  ROW ("pipe_write", nullptr, IO, NONE),
  ROW ("pipe_wait", nullptr, IO, NONE),
  ROW ("wait_for_partner", nullptr, IO, NONE),
  ROW ("unix_stream_", nullptr, IO, NONE),
  ROW ("unix_wait_for_peer", nullptr, IO, NONE),
  ROW ("sk_wait_data", nullptr, IO, NONE),
  ROW ("sk_stream_wait_", nullptr, IO, NONE),
  ROW ("skb_wait_for_more_packets", nullptr, IO, NONE),
  ROW ("sock_alloc_send", nullptr, IO, NONE),
  ROW ("inet_csk_accept", nullptr, IO, NONE),
  ROW ("inet_stream_connect", nullptr, IO, NONE),
  ROW ("n_tty_", nullptr, IO, NONE),
  ROW ("wait_woken", nullptr, IO, NONE),
  ROW ("inotify_read", nullptr, IO, NONE),
  ROW ("jbd2_", nullptr, IO, NONE),
  ROW ("xlog_", nullptr, IO, NONE),
  ROW ("xfs_log_", nullptr, IO, NONE),
  ROW ("btrfs_sync_", nullptr, IO, NONE),
  ROW ("folio_wait_", nullptr, IO, NONE),
  ROW ("wait_on_page_", nullptr, IO, NONE),
  ROW ("wait_on_buffer", nullptr, IO, NONE),
  ROW ("submit_bio_wait", nullptr, IO, NONE),
  ROW ("blk_io_schedule", nullptr, IO, NONE),
  ROW ("rq_qos_wait", nullptr, IO, NONE),
  ROW ("balance_dirty_pages", nullptr, IO, NONE),
  ROW ("iomap_dio_", nullptr, IO, NONE),
  ROW ("read_events", nullptr, IO, NONE),
  ROW ("rpc_wait_", nullptr, IO, NONE),
  ROW ("request_wait_answer", nullptr, IO, NONE),
};

const CaptureSyscallClass *
capture_syscall_class_find (long number)
{
  for (size_t i = 0; i < G_N_ELEMENTS (syscall_rows); i++)
    if (syscall_rows[i].number == number)
      return &syscall_rows[i].class;

  return nullptr;
}

const CaptureSyscallClass *
capture_syscall_class_find_by_wchan (const char *wchan)
{
  for (size_t i = 0; i < G_N_ELEMENTS (wchan_rows); i++)
    if (strstr (wchan, wchan_rows[i].substring) != nullptr)
      return &wchan_rows[i].class;

  return nullptr;
}
