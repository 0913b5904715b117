sample_dep = declare_dependency(
  link_with: static_library('sample', 'sample.c', dependencies: [session_dep, support_dep]),
  include_directories: include_directories('.'),
  dependencies: [session_dep, support_dep],
)

viewer_subject = executable('subject', 'subject.c', dependencies: [capture_dep, threads_dep])

signal_logger_dep = dependency('glib-testing-0', required: false)
if not signal_logger_dep.found()
  warning('glib-testing is missing, so the tests of viewer/session are not built')
  subdir_done()
endif

foreach path : [
  'core/test-query.c',
  'core/test-scope.c',
  'core/test-session.c',
  'core/test-viewport.c',
  'source/test-unsaved-recordings.c',
  'source/test-source.c',
  'timeline/test-observed-spans.c',
  'timeline/test-search.c',
  'timeline/test-span-navigator.c',
  'tabs/test-attribute-groups.c',
  'tabs/test-log.c',
  'tabs/test-observed-tabs.c',
  'tabs/test-tree.c',
  'inspector/test-attributes.c',
  'inspector/test-inspector.c',
  'inspector/test-observed-details.c',
]
  program = executable(fs.stem(path), path, dependencies: [sample_dep, paint_dep, signal_logger_dep])
  tests += {'session' / path: {'program': program, 'depends': viewer_subject}}
endforeach
