picture_archive = static_library('picture', 'picture.c', dependencies: [sample_dep, paint_dep])

foreach path : [
  'test-contrast.c',
  'test-graphs.c',
  'test-observed-lanes.c',
  'test-processes.c',
  'test-rows.c',
  'test-timeline.c',
]
  program = executable(fs.stem(path), path, dependencies: [sample_dep, paint_dep], link_with: picture_archive)
  tests += {'paint' / path: {'program': program, 'depends': viewer_subject}}
endforeach
