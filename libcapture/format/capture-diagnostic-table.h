/* The table of all diagnostics. The including file defines ROW (code, name, class, argument types, message).
 *
 * Trace files store the code and the arguments, so a released code keeps its meaning and its argument types,
 * and is never reused. Its message may be reworded. A message has one "%s" for each argument, in order, and
 * NN_() gives it a plural form. capture-diagnostic.h lists the classes and the argument types.
 * Rows are sorted by code. */
#ifdef ROW
/* clang-format off */

/* Probe usage. These codes equal the CaptureWarningKind that the writer stores with site ids. The arguments are
 * the name and the source location of the site, then those of the other site. */
ROW (1, END_CUTS, USAGE, "sdsd",
  N_ ("The end of “%s” at %s does not match “%s”, begun at %s and still open, which was truncated there. "
      "Possible causes are a longjmp or a missing end."))
ROW (2, END_MISMATCH, USAGE, "sdsd",
  N_ ("The end of “%s” at %s does not match “%s”, begun at %s, nor any other open zone, and was ignored."))
ROW (3, END_UNMATCHED, USAGE, "sd",
  N_ ("The end of “%s” at %s has no recorded begin, and is excluded from the statistics."))
ROW (4, STOP_UNMATCHED, USAGE, "sd",
  N_ ("The stop of “%s” at %s has no recorded start, and is excluded from the statistics."))
ROW (5, DATA_UNMATCHED, USAGE, "sd", N_ ("The data for “%s” at %s matches no open span of that name."))
ROW (6, TOO_DEEP, DATA_LOSS, "sd", N_ ("“%s” at %s is nested too deeply to be recorded, and counts as lost."))
ROW (7, TOO_MANY_OPEN, DATA_LOSS, "sd",
  N_ ("“%s” at %s started while too many async spans were open, and counts as lost. Is a stop missing?"))
ROW (8, TOO_MUCH_DATA, DATA_LOSS, "sd",
  N_ ("The data for “%s” at %s was dropped, because its span has reached the size limit."))
ROW (9, TOO_MANY_WARNINGS, INFO, "",
  N_ ("A warning was dropped, because the trace has reached its limit of distinct warnings."))
ROW (10, WORK_UNMATCHED, USAGE, "d",
  N_ ("The work at %s was done outside any recorded zone, and was ignored."))
ROW (11, NOT_FINITE, USAGE, "sd", N_ ("The value of “%s” at %s was not a finite number, and was ignored."))

/* Derived from a trace when its warnings are listed. */
ROW (100, END_GROUP_MISMATCH, USAGE, "sdd",
  N_ ("The end of “%s” at %s does not match the zone begun at %s, which is in another group, and was "
      "ignored."))
ROW (101, UNKNOWN_KIND, INFO, "", N_ ("The trace has a warning that only a later version can show."))
ROW (102, SPANS_LOST, DATA_LOSS, "n",
  NN_ ("%s span was lost because the buffer was full. Increase CAPTURE_BUFFER.",
       "%s spans were lost because the buffer was full. Increase CAPTURE_BUFFER."))
ROW (103, RECORDS_LOST, DATA_LOSS, "n",
  NN_ ("%s record other than a span was lost because the buffer was full. Increase CAPTURE_BUFFER.",
       "%s records other than spans were lost because the buffer was full. Increase CAPTURE_BUFFER."))

/* Wrappers, which add context to another diagnostic, and the fragments that serve as arguments. */
/* Translators: a warning, then how often it occurred. */
ROW (200, REPEATED, CONTEXT, "wn",
  NN_ ("%s (%s time)",
       "%s (%s times)"))
/* Translators: a warning, how often it occurred, and a location in a file or the name of an event. */
ROW (201, REPEATED_AT, CONTEXT, "wnd",
  NN_ ("%s (%s time; the first: %s)",
       "%s (%s times; the first: %s)"))
/* Translators: a warning, then a location in a file or the name of an event. */
ROW (202, AT, CONTEXT, "wd", N_ ("%s (%s)"))
/* Translators: where a warning comes from, such as a file's name, and then the warning. */
ROW (203, FROM_SOURCE, CONTEXT, "dw", N_ ("%s: %s"))
ROW (204, SOURCE_TRACE, CONTEXT, "", N_ ("In the original trace"))
ROW (205, BYTE_OFFSET, CONTEXT, "i", N_ ("byte %s"))
ROW (206, LINE_AND_COLUMN, CONTEXT, "ii", N_ ("line %s, column %s"))
ROW (207, QUOTED_NAME, CONTEXT, "s", N_ ("“%s”"))
ROW (208, UNKNOWN_LOCATION, CONTEXT, "", N_ ("an unknown location"))

/* Reading and writing trace files. */
ROW (300, WRITE_FAILED, DATA_LOSS, "s", N_ ("The recording ends early. %s."))
ROW (301, INDEX_WRITE_FAILED, INFO, "s",
  N_ ("The index cannot be stored, so queries are slower. No span is lost. %s."))
ROW (302, BLOCK_CHAIN_BROKEN, CORRUPTION, "sii",
  N_ ("“%s” is corrupt from byte %s to byte %s: blocks are missing, repeated or out of order there. Its "
      "statistics may be wrong."))
ROW (303, TRAILING_DATA, CORRUPTION, "si",
  N_ ("“%s” has data after the end of its trace, as if two files were concatenated. The data from byte %s"
      " is ignored."))
ROW (304, FILE_GROWING, INFO, "si",
  N_ ("“%s” is still being written. It is shown up to its last complete block, at byte %s."))
ROW (305, FILE_TRUNCATED, CORRUPTION, "si",
  N_ ("“%s” is truncated. It is shown up to its last complete block, at byte %s."))
ROW (306, FILE_CORRUPT, CORRUPTION, "sii",
  N_ ("“%s” is corrupt from byte %s to byte %s. That range is skipped."))
ROW (307, PIPE_CORRUPT, CORRUPTION, "sii",
  N_ ("“%s” is corrupt from byte %s to byte %s. That range is skipped. Another process may have written "
      "to the stream."))
ROW (308, PIPE_CHAIN_BROKEN, CORRUPTION, "s",
  N_ ("Blocks of “%s” are missing, repeated or out of order. Its statistics may be wrong."))
ROW (309, PIPE_TRAILING_DATA, CORRUPTION, "s",
  N_ ("“%s” has data after the end of its trace. That data is ignored."))
ROW (310, ATTRIBUTES_TOO_LARGE, DATA_LOSS, "",
  N_ ("A span has over 22 MB of args and flows. The rest were dropped."))

/* Reading raw files. */
ROW (400, RAW_TRUNCATED, CORRUPTION, "si",
  N_ ("“%s” is truncated at byte %s. The data before that offset is shown."))
ROW (401, RAW_RECORDS_MISSING, CORRUPTION, "si",
  N_ ("“%s” is corrupt: some of a thread’s records are missing before byte %s."))
ROW (402, RAW_HEADER_CORRUPT, CORRUPTION, "si",
  N_ ("“%s” is corrupt within its first %s bytes, so its times and its program’s name may be wrong."))
ROW (403, RAW_UNKNOWN_CLOCK, DATA_LOSS, "s",
  N_ ("“%s” uses a clock that this version does not support, so its records are skipped."))
ROW (404, RAW_WRITE_FAILED, DATA_LOSS, "ise",
  N_ ("Process %s continued unrecorded, because it could not write to “%s”: %s."))
ROW (405, RAW_GROWING, INFO, "s",
  N_ ("“%s” was still being written. Only the data written until then is shown."))
ROW (406, SHARED_RECORDING_STOPPED, DATA_LOSS, "",
  N_ ("This profile ends early, because the recording that it shared was stopped."))
ROW (407, FOLLOWING_STOPPED, DATA_LOSS, "",
  N_ ("Reading was stopped before the end of the file."))
ROW (408, RAW_SIDECAR_MISSING, DATA_LOSS, "ss",
  N_ ("“%s” lacks each thread’s latest records, because its sidecar “%s” is missing or corrupt. Copy that "
      "file too, or run “prof-trace pack” where the trace was recorded."))
ROW (409, SUSPEND_INCLUDED, INFO, "t",
  N_ ("The machine was suspended for %s. The spans that were open meanwhile include that time."))
ROW (410, CLOCK_STEPPED_BACK, USAGE, "i",
  N_ ("The clock of process %s stepped back. The spans that were open then lack the time between the two "
      "readings."))

/* Recording. */
ROW (500, NO_SYMBOLS, INFO, "s",
  N_ ("“%s” is missing, unreadable or not the build that ran, so its functions are named by their "
      "offsets."))
ROW (501, BUFFER_MAP_FAILED, DATA_LOSS, "ie",
  N_ ("Process %s records nothing, because it cannot map its buffer (%s). A smaller CAPTURE_BUFFER may "
      "help."))
ROW (502, CLOCK_UNREADABLE, DATA_LOSS, "i",
  N_ ("Process %s is not recorded, because the collector cannot read its clock. Start it with "
      "CAPTURE_CLOCK=monotonic."))
ROW (503, RECORDS_CORRUPT, CORRUPTION, "i",
  N_ ("Skipped corrupt records of process %s. It may have overwritten its own memory, so its statistics "
      "may be wrong."))
ROW (504, PROCESS_SELF_RECORDING, DATA_LOSS, "is",
  N_ ("Process %s is recording itself to “%s”. Open that file instead; it can be read while it grows."))
ROW (505, SEGMENT_TOO_NEW, DATA_LOSS, "i",
  N_ ("Process %s uses a later libcapture than this version can record. Use a newer prof-viewer."))
ROW (506, SEGMENT_CORRUPT, CORRUPTION, "i",
  N_ ("Process %s cannot be recorded: its shared memory is corrupt."))
ROW (507, PROCESS_BUSY, DATA_LOSS, "i",
  N_ ("Process %s is already being recorded. Stop that recording first."))
ROW (508, SEGMENT_MAP_FAILED, DATA_LOSS, "ie", N_ ("Cannot map the shared memory of process %s: %s"))
ROW (509, DESCRIPTOR_LIMIT, DATA_LOSS, "",
  N_ ("More processes ran at once than the limit on open files allows, so some had to wait and may be "
      "missing. Raise “ulimit -Hn”."))
ROW (510, OPEN_AT_SHUTDOWN, INFO, "",
  N_ ("Zones that were open at the last capture_shutdown() are not timed, because they may have ended "
      "before the next capture_init()."))
ROW (511, BEGAN_BEFORE_OLDEST_RECORD, INFO, "",
  N_ ("Zones that began before the flight recorder’s oldest record occupy time, but are not counted."))
ROW (512, VALUES_DROPPED, DATA_LOSS, "",
  N_ ("Some values, marks, log lines or stops were dropped because the buffer was full."))
ROW (513, UNINSTRUMENTED_DESCENDANTS, INFO, "",
  N_ ("The command left processes running that are not instrumented. Their descendants are not recorded."))
ROW (514, SNAPSHOT_INCOMPLETE, DATA_LOSS, "",
  N_ ("The buffer was full when a snapshot was taken, so the snapshot lacks some records."))
ROW (515, UNKNOWN_PROBE_KIND, DATA_LOSS, "",
  N_ ("The program has kinds of probe that this version does not support. They are ignored."))
ROW (516, TOO_MANY_DYNAMIC_NAMES, DATA_LOSS, "",
  N_ ("The program created too many names at run time, so the later ones share the event “(too many "
      "names)”."))
ROW (517, TOO_MANY_FUNCTIONS, DATA_LOSS, "",
  N_ ("The program ran too many functions, so the later ones share the event “(too many functions)”."))
ROW (518, SITE_TABLE_FULL, DATA_LOSS, "",
  N_ ("The program has more sites than its site table can hold, so some were not recorded."))
ROW (520, PROCESS_NOT_RECORDED, DATA_LOSS, "ise", N_ ("Process %s (%s) could not be recorded: %s."))
ROW (521, PROCESS_FOUND_LATE, DATA_LOSS, "is",
  N_ ("Process %s (%s) did not register with the collector, so its first records may be missing."))
ROW (522, PROCESS_NOT_REGISTERED, DATA_LOSS, "ise",
  N_ ("Records of process %s (%s) are missing, because its sandbox or its limits prevent recording: %s."))
ROW (523, MORE_CHILDREN_NOT_REGISTERED, DATA_LOSS, "ni",
  NN_ ("%s more child of process %s could not be recorded.",
       "%s more children of process %s could not be recorded."))
ROW (540, SPILL_FAILED, INFO, "e",
  N_ ("The collector cannot store its backlog in a temporary file (%s). Set TMPDIR to another file system."))

/* Inspecting stalls, and polling /proc. */
ROW (570, STALLS_DENIED, INFO, "is",
  N_ ("The stalls of process %s (%s) have no files, lock owners or stacks, because it is set-user-ID, is not "
      "dumpable or has other credentials. To enable them, run: sudo prof-trace record"))
ROW (571, STALLS_DENIED_BY_YAMA, INFO, "is",
  N_ ("The stalls of process %s (%s) have no files, lock owners or stacks, because Yama restricts ptrace "
      "access. To enable them, run: sudo sysctl kernel.yama.ptrace_scope=0"))
ROW (572, SCHEDSTAT_UNREADABLE, INFO, "i",
  N_ ("Thread states are missing, because /proc/%s/schedstat is unreadable. The kernel needs "
      "CONFIG_SCHED_INFO."))

/* Observing processes with perf events. */
ROW (580, PERF_DENIED_BY_SYSCTL, INFO, "i",
  N_ ("Stack samples and page fault times are missing, and thread states are approximate, because "
      "kernel.perf_event_paranoid is %s. To enable them, run: sudo sysctl kernel.perf_event_paranoid=2"))
ROW (581, PERF_DENIED_BY_SECCOMP, INFO, "",
  N_ ("Stack samples and page fault times are missing, and thread states are approximate, because a seccomp filter "
      "denies perf_event_open. To enable them in a container, start it with: docker run --cap-add=PERFMON"))
ROW (582, PERF_DENIED_FOR_PROCESS, INFO, "i",
  N_ ("Stack samples and page fault times of process %s are missing, and its thread states are approximate, because "
      "it is set-user-ID or has other credentials. To enable them, run: sudo prof-trace record"))
ROW (583, PERF_MEMORY_LIMIT, INFO, "",
  N_ ("Stack samples and page fault times are missing, and thread states are approximate, because the limit on "
      "locked memory is reached. To enable them, run: sudo sysctl kernel.perf_event_mlock_kb=8192"))
ROW (584, PERF_DESCRIPTOR_LIMIT, INFO, "i",
  N_ ("Stack samples and page fault times of process %s are missing, and its thread states are approximate, because "
      "its threads need too many file descriptors. To enable them, raise the limit that “ulimit -Hn” prints."))
ROW (585, PERF_UNAVAILABLE, INFO, "e",
  N_ ("Stack samples and page fault times are missing, and thread states are approximate, because perf_event_open "
      "failed: %s."))
ROW (586, PAGE_FAULTS_NOT_OBSERVED, INFO, "i",
  N_ ("Page faults of process %s are missing, because it has too many threads to attach to. To record them, "
      "launch it with: prof-trace record -- COMMAND"))
ROW (587, PERF_RING_OVERFLOW, DATA_LOSS, "nt",
  NN_ ("The kernel's event buffers overflowed %s time, so samples are missing and thread states are unknown "
       "for %s.",
       "The kernel's event buffers overflowed %s times, so samples are missing and thread states are unknown "
       "for %s."))
ROW (588, OBSERVATIONS_DROPPED, DATA_LOSS, "n",
  NN_ ("%s stack sample or thread state was dropped, because the collector fell behind.",
       "%s stack samples and thread states were dropped, because the collector fell behind."))

/* Range saves, triggers and merges. */
ROW (600, BEGAN_BEFORE_RANGE, INFO, "n",
  NN_ ("%s span began before this part of the trace: it occupies time, but is not counted.",
       "%s spans began before this part of the trace: they occupy time, but are not counted."))
ROW (601, TRIGGER_NAME_UNKNOWN, USAGE, "s", N_ ("The program ran no zone, async span or frame named “%s”."))
/* Translators: as in "Only the ranges around 3 slow spans were kept: 12 s of 3,600 s." */
ROW (602, TRIGGER_SUMMARY, INFO, "ntt",
  NN_ ("Only the range around %s slow span was kept: %s of %s.",
       "Only the ranges around %s slow spans were kept: %s of %s."))
ROW (603, TRIGGER_SPANS_LOST, DATA_LOSS, "n",
  NN_ ("%s span was lost in the whole recording, so a slow one may have been missed.",
       "%s spans were lost in the whole recording, so slow ones may have been missed."))
ROW (604, HOLE_PUNCH_FAILED, INFO, "",
  N_ ("Cannot release unused space in the temporary file. Set TMPDIR to another file system."))
ROW (605, ALIGNED_AT_ONE_MARK, INFO, "s",
  N_ ("Clocks are aligned at one mark, “%s”, so their drift and the error are not known."))
ROW (606, ALIGNED_BY_MARKS, INFO, "st", N_ ("Clocks are aligned by the mark “%s”, to within %s."))
ROW (607, ALIGNED_BY_WALL_CLOCKS, INFO, "",
  N_ ("Hosts are aligned by their wall clocks, which may be milliseconds apart or more. A mark after a "
      "barrier, named with --align, is more exact."))
ROW (608, NO_START_TIME, INFO, "", N_ ("Files without a recording date start at time 0."))
ROW (609, MARK_COUNTS_DIFFER, USAGE, "",
  N_ ("The files have different numbers of that mark. The marks were paired in order, from the first."))
ROW (610, PROCESS_OVERLAP, USAGE, "ss",
  N_ ("“%s” and “%s” have processes with the same host, name and pid but different spans. Both were kept."))
ROW (612, TRIGGER_NAME_AMBIGUOUS, USAGE, "ss", N_ ("The trigger “%s” applied to more than one event: %s."))
ROW (613, OTHER_RUNS_SKIPPED, USAGE, "sns",
  NN_ ("“%s” contains more than one run, and only the latest was read. %s file was skipped: %s. To combine "
       "runs, pass their files by name.",
       "“%s” contains more than one run, and only the latest was read. %s files were skipped: %s. To combine "
       "runs, pass their files by name."))
ROW (614, RUNS_MIXED, USAGE, "ss",
  N_ ("“%s” and “%s” appear to be from different runs of one job, so their ranks are not comparable."))

/* Importing any format. An import's message describes one occurrence, and a wrapper adds the count. */
ROW (700, COMPRESSED_TRUNCATED, CORRUPTION, "",
  N_ ("The compressed file is truncated. The data before the truncation was read."))
ROW (701, IMPORT_NAME_LIMIT, DATA_LOSS, "",
  N_ ("A name past the limit of distinct names was replaced by “(too many names)”."))
ROW (702, IMPORT_SPAN_CUT, USAGE, "",
  N_ ("A span was still open when its parent ended, and was truncated there."))
ROW (703, IMPORT_END_UNMATCHED, USAGE, "", N_ ("An end matched no open begin, and was ignored."))
ROW (704, IMPORT_ARGS_TOO_LARGE, DATA_LOSS, "",
  N_ ("An event's args were longer than the limit of 1 MB, and were dropped."))
ROW (705, IMPORT_OPEN_ARGS_TOO_LARGE, DATA_LOSS, "",
  N_ ("A span's args were dropped, because those of the open spans exceed 64 MB."))
ROW (706, IMPORT_SPAN_OVERLAP, USAGE, "",
  N_ ("A span overlaps another on its thread without nesting, and was imported as an async span."))
ROW (707, IMPORT_FLOW_OUTSIDE_SPAN, DATA_LOSS, "",
  N_ ("An end of a flow is outside any span, and was skipped."))
ROW (708, IMPORT_FLOW_UNPAIRED, DATA_LOSS, "", N_ ("A flow has only one end in the file, and has no arrow."))
ROW (709, IMPORT_DURATION_CLAMPED, DATA_LOSS, "",
  N_ ("The events are more than 36 years apart. The earliest times were clamped to that range."))
ROW (710, IMPORT_TIME_CLAMPED, USAGE, "", N_ ("A decreasing timestamp was clamped to the previous one."))

/* Importing Chrome's Trace Event JSON. */
ROW (800, CHROME_TRUNCATED, CORRUPTION, "",
  N_ ("The file ends in the middle of an event, which was dropped."))
ROW (801, CHROME_INVALID_EVENT, DATA_LOSS, "", N_ ("An event that is not valid JSON was skipped."))
ROW (802, CHROME_NOT_AN_OBJECT, DATA_LOSS, "",
  N_ ("A value among the events that is not an object was skipped."))
ROW (803, CHROME_SAMPLES_SKIPPED, DATA_LOSS, "", N_ ("A list of samples or of system events was skipped."))
ROW (804, CHROME_TRAILING_DATA, CORRUPTION, "",
  N_ ("The data after the events is not valid JSON, and was skipped."))
ROW (805, CHROME_NO_TRACE_EVENTS, DATA_LOSS, "", N_ ("An object with no “traceEvents” was skipped."))
ROW (806, CHROME_EMPTY, INFO, "", N_ ("The file has no spans, counters or instants."))
ROW (807, CHROME_INVALID_ARGS, DATA_LOSS, "", N_ ("An event's args were not an object, and were dropped."))
ROW (808, CHROME_INVALID_DURATION, DATA_LOSS, "",
  N_ ("An event whose “dur” is not a valid duration was skipped."))
ROW (809, CHROME_INVALID_TIME, DATA_LOSS, "",
  N_ ("An event whose “ts” is missing, or is not a valid time, was skipped."))
ROW (810, CHROME_NO_PHASE, DATA_LOSS, "", N_ ("An event with no “ph” was skipped."))
ROW (811, CHROME_COUNTER_NOT_FINITE, DATA_LOSS, "",
  N_ ("A counter's value that is not a finite number was skipped."))
ROW (812, CHROME_COUNTER_EMPTY, DATA_LOSS, "", N_ ("A counter event with no value was skipped."))
ROW (813, CHROME_METADATA_SKIPPED, DATA_LOSS, "",
  N_ ("A metadata record that gives no name, label or order was skipped."))
ROW (814, CHROME_SAMPLE_PHASE, DATA_LOSS, "", N_ ("An event of a sampling profiler (phase P) was skipped."))
ROW (815, CHROME_OBJECT_PHASE, DATA_LOSS, "", N_ ("An object lifetime event (phase N, O or D) was skipped."))
ROW (816, CHROME_MEMORY_DUMP_PHASE, DATA_LOSS, "", N_ ("A memory dump (phase v or V) was skipped."))
ROW (817, CHROME_UNKNOWN_PHASE, DATA_LOSS, "", N_ ("An event of an unsupported phase was skipped."))
ROW (818, CHROME_KEY_SKIPPED, DATA_LOSS, "", N_ ("The data of an unsupported top-level key was skipped."))
ROW (819, CHROME_BASE_TIME_IGNORED, USAGE, "",
  N_ ("Concatenated traces have different base times, so they are misaligned. Pass them as separate files."))

/* Importing Perfetto traces. */
ROW (900, PERFETTO_TRUNCATED, CORRUPTION, "", N_ ("The file ends in the middle of a packet."))
ROW (901, PERFETTO_INVALID_FRAMING, CORRUPTION, "",
  N_ ("The data here is not a packet of up to 64 MB, so the rest of the file cannot be read."))
ROW (902, PERFETTO_MALFORMED_PACKET, CORRUPTION, "", N_ ("A packet that is malformed was skipped."))
ROW (903, PERFETTO_DECOMPRESSION_FAILED, CORRUPTION, "",
  N_ ("Compressed packets that are corrupt, or over 32 MB, were skipped."))
ROW (904, PERFETTO_FTRACE_SKIPPED, DATA_LOSS, "", N_ ("A packet of kernel (ftrace) events was skipped."))
ROW (905, PERFETTO_PACKET_SKIPPED, DATA_LOSS, "",
  N_ ("A packet of an unsupported type was skipped. Only track events are imported."))
ROW (906, PERFETTO_PACKETS_LOST, DATA_LOSS, "", N_ ("The recording lost some packets."))
ROW (907, PERFETTO_STATE_LOST, DATA_LOSS, "", N_ ("A track event that depends on lost packets was skipped."))
ROW (908, PERFETTO_MALFORMED_EVENT, CORRUPTION, "", N_ ("A track event that is malformed was skipped."))
ROW (909, PERFETTO_NO_TIMESTAMP, DATA_LOSS, "", N_ ("A track event without a usable timestamp was skipped."))
ROW (910, PERFETTO_UNKNOWN_EVENT_TYPE, DATA_LOSS, "",
  N_ ("A track event of an unsupported type was skipped."))
ROW (911, PERFETTO_UNDEFINED_NAME, DATA_LOSS, "",
  N_ ("An event refers to an interned name that the file does not define."))
ROW (912, PERFETTO_INVALID_ARGS, DATA_LOSS, "",
  N_ ("Some of an event's args could not be read, and were dropped."))
ROW (913, PERFETTO_THREAD_COUNTER_SKIPPED, DATA_LOSS, "",
  N_ ("A sample of a thread's CPU time or instruction count was skipped."))
ROW (914, PERFETTO_COUNTER_WITHOUT_TRACK, DATA_LOSS, "", N_ ("A counter value without a track was skipped."))
ROW (915, PERFETTO_UNDESCRIBED_TRACK, INFO, "", N_ ("A track has no descriptor, so its thread is not known."))
ROW (916, PERFETTO_CHROME_EVENTS_SKIPPED, DATA_LOSS, "",
  N_ ("A packet of Chrome's legacy events was skipped. Convert the file with “traceconv json” to read them."))
ROW (917, PERFETTO_EVENT_FIELD_SKIPPED, DATA_LOSS, "",
  N_ ("An event's typed arguments, call stack or correlation id were dropped."))
ROW (918, PERFETTO_TRACK_REDEFINED, USAGE, "",
  N_ ("A descriptor that assigns an existing track to another process or thread was ignored."))
ROW (919, PERFETTO_BUFFER_OVERFLOW, DATA_LOSS, "",
  N_ ("The recording's buffer was full, so it overwrote or discarded some packets."))

/* Importing speedscope's JSON. */
ROW (1000, SPEEDSCOPE_TRUNCATED, CORRUPTION, "",
  N_ ("The file is truncated. The data before the truncation was read."))
ROW (1001, SPEEDSCOPE_INCOMPLETE_EVENT, DATA_LOSS, "",
  N_ ("An event that lacks its type, its time or its frame was skipped."))
ROW (1002, SPEEDSCOPE_INVALID_WEIGHT, DATA_LOSS, "",
  N_ ("A sample whose weight is negative or not a number was skipped."))
ROW (1003, SPEEDSCOPE_UNKNOWN_UNIT, INFO, "",
  N_ ("A profile's unit is unknown, so its values are treated as counts."))
ROW (1004, SPEEDSCOPE_WEIGHT_COUNT_MISMATCH, DATA_LOSS, "",
  N_ ("A profile has different numbers of samples and weights. The excess was skipped."))
ROW (1005, SPEEDSCOPE_UNDEFINED_FRAME, INFO, "", N_ ("A frame is not in the file's list, so it has no name."))
ROW (1006, SPEEDSCOPE_TIME_OUT_OF_RANGE, DATA_LOSS, "",
  N_ ("An event whose time is out of range was skipped."))
ROW (1007, SPEEDSCOPE_WEIGHTS_OUT_OF_RANGE, DATA_LOSS, "",
  N_ ("A profile whose weights are out of range was skipped."))
ROW (1008, SPEEDSCOPE_SAMPLES_UNTIMED, INFO, "",
  N_ ("A sampled profile has no times. Its stacks are aggregated and placed consecutively, so only its "
      "totals are meaningful."))
ROW (1009, SPEEDSCOPE_UNIT_MISMATCH, DATA_LOSS, "",
  N_ ("A profile that measures a different quantity than the active one was skipped."))

/* Importing folded stacks and data logs. */
ROW (1100, FOLDED_NO_WEIGHT, DATA_LOSS, "", N_ ("A line that does not end in a number was skipped."))
ROW (1101, FOLDED_NEGATIVE_WEIGHT, DATA_LOSS, "", N_ ("A line with a negative weight was skipped."))
ROW (1103, FOLDED_DIFFERENTIAL, INFO, "",
  N_ ("Every line ends in two weights, as in a differential profile. The second weight was used."))
ROW (1200, DATA_LOG_INVALID_LINE, DATA_LOSS, "",
  N_ ("A line that is not a start, stop or DATA record was skipped."))
ROW (1201, DATA_LOG_NO_START, USAGE, "", N_ ("A stop or DATA with no start was skipped."))
ROW (1202, DATA_LOG_OVERLAP, INFO, "",
  N_ ("Spans overlap, and the log has no thread ids. Counts and totals are correct, but the call tree and"
      " single durations may mix threads."))

/* Attributes. These codes equal a CaptureWarningKind. The arguments are the key and its source location. */
ROW (1320, ATTRIBUTE_UNMATCHED, USAGE, "sd",
  N_ ("The attribute “%s” at %s matches no open span, and was ignored."))
ROW (1321, TOO_MANY_ATTRIBUTES, DATA_LOSS, "sd",
  N_ ("The attribute “%s” at %s was dropped, because its span has reached the limit of 256 keys or the size "
      "limit."))

/* Tasks. */
ROW (1360, TASK_NOT_LEFT, USAGE, "",
  N_ ("A task was entered and not left, so its running time is too long. Match each capture_task_enter() with "
      "capture_task_leave() on the same thread."))
ROW (1361, TOO_MANY_TASKS, DATA_LOSS, "",
  N_ ("Too many tasks were live, so the zones of further ones were given to their threads. Call "
      "capture_task_end() when a task finishes."))
ROW (1362, TASK_TOO_DEEP, DATA_LOSS, "",
  N_ ("A zone in a task was dropped, because it was nested too deeply or there were too many call paths."))

/* Importing Python's profiles. */
ROW (1440, CALL_PATHS_ESTIMATED, INFO, "",
  N_ ("The profile has only each function's direct callers, so its call paths are estimates."))

/* Statistics-only recordings */
ROW (1480, STATISTICS_CORRUPT, CORRUPTION, "", N_ ("Some of the stored statistics are corrupt, and were skipped."))
ROW (1481, STATISTICS_UNFINISHED, INFO, "st",
  N_ ("The recording of “%s” had not finished. Its statistics cover the first %s."))
ROW (1482, STATISTICS_MERGED, INFO, "",
  N_ ("Some of the files have only statistics, so the timelines of the others were dropped."))
ROW (1483, STATISTICS_OVERLAP, USAGE, "si",
  N_ ("“%s” has process %s, as another file does. Only the statistics of the first were kept."))
ROW (1484, STATISTICS_OUT_OF_MEMORY, DATA_LOSS, "",
  N_ ("The program could not allocate memory for its statistics, so some records were dropped."))

/* clang-format on */
#endif
