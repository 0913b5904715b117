trace_sources += files(
  'capture-demangle.c',
  'capture-module.c',
  'capture-signature.c',
)
