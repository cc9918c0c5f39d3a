project('dpscope', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDPS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wvla',
    '-Wno-format-nonliteral',
    # It reads a slice whole just after its halves were written, which stalls the parsers.
    '-fno-tree-slp-vectorize',
    # Callbacks share a signature, and tables leave their defaults out.
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers'),
  language: 'c')

subdir('src')
executable('dpscope', program_sources,
  dependencies: [core, dependency('ncursesw')],
  install: true)

subdir('examples')
if get_option('tests')
  subdir('tests')
elif get_option('fuzz')
  subdir('tests/fuzz')
endif
