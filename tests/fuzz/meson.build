fuzz_targets = ['chrome', 'data-log', 'folded', 'perfetto', 'pstats', 'speedscope', 'raw', 'segment', 'trace']

every_record = executable('every-record', 'every-record.c', dependencies: [capture_dep, threads_dep])

fuzz_support = static_library('fuzz-support', 'fuzz-queries.c', 'fuzz-recording.c', 'fuzz-support.c',
  c_args: '-DFUZZ_EVERY_RECORD="@0@"'.format(every_record.full_path()),
  dependencies: capture_trace_dep,
)

foreach name : fuzz_targets
  program = executable('fuzz-' + name, 'fuzz-main.c', 'fuzz-@0@.c'.format(name),
    c_args: [
      '-DFUZZ_TARGET="@0@"'.format(name),
      '-DFUZZ_REGRESSIONS="@0@"'.format(meson.current_source_dir() / 'regressions' / name),
    ] + (get_option('fuzzers') ? ['-DFUZZ_WITH_LIBFUZZER'] : []),
    dependencies: capture_trace_dep,
    link_args: ['-Wl,--wrap=libdeflate_crc32,--wrap=ZSTD_compress2'] + (get_option('fuzzers') ? ['-fsanitize=fuzzer'] : []),
    link_whole: fuzz_support,
  )

  test('fuzz-' + name, get_option('fuzzers') ? python : program,
    args: get_option('fuzzers') ? ['-B', files('run.py'), meson.project_build_root(), '--tap', name] : [],
    depends: [program, every_record],
    env: test_env,
    protocol: 'tap',
    suite: 'fuzz',
    timeout: 600,
  )
endforeach
