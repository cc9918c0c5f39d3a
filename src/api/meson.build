public_headers = include_directories('../../include')

libdpscope = shared_library('dpscope',
  'api.c',
  'counters.c',
  'in_process.c',
  'marks.c',
  'reader.c',
  'recorder.c',
  'settings.c',
  include_directories: public_headers,
  dependencies: core,
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    # Its threads and its handlers of fork() would outlive dlclose().
    '-Wl,-z,nodelete',
    # See in_process.c.
    '-Wl,--wrap=pthread_create,--wrap=setrlimit,--wrap=setrlimit64',
  ],
  link_depends: 'exports.map',
  version: '0.1.0',
  soversion: '0',
  install: true)

install_headers('../../include/dpscope/dpscope.h', subdir: 'dpscope')

# Naming the library by its flags keeps what it is built from out of its users' way.
import('pkgconfig').generate(
  name: 'dpscope',
  description: 'Record the dataplane of a Linux host from within a benchmark',
  libraries: ['-L${libdir}', '-ldpscope'])

dpscope_dependency = declare_dependency(link_with: libdpscope, include_directories: public_headers)
executable('harness', '../../examples/harness/harness.c', dependencies: dpscope_dependency)
if get_option('tests')
  executable('api-driver', '../../tests/api/driver.c',
    dependencies: [dpscope_dependency, dependency('threads')])
endif
