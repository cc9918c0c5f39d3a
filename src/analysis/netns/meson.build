core_sources += files(
  'namespaces.c',
)
