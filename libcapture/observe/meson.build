trace_sources += files(
  'capture-fault-budget.c',
  'capture-observation-queue.c',
  'capture-observer.c',
  'capture-perf-events.c',
  'capture-perf-rings.c',
  'capture-perf-source.c',
  'capture-perf-stack.c',
  'capture-perf-threads.c',
  'capture-perf-wakeups.c',
  'capture-state-tracker.c',
  'capture-thread-table.c',
)

# The stall inspector, and the source that polls /proc.
trace_sources += files(
  'capture-lock-files.c',
  'capture-lock-futex.c',
  'capture-lock-gil.c',
  'capture-lock-owner.c',
  'capture-polled-thread.c',
  'capture-proc-budget.c',
  'capture-proc-discovery.c',
  'capture-proc-ledger.c',
  'capture-proc-poller.c',
  'capture-proc-thread.c',
  'capture-stall-inspector.c',
  'capture-stall-operands.c',
  'capture-stall-reading.c',
  'capture-stall-sockets.c',
  'capture-stall-syscalls.c',
)
