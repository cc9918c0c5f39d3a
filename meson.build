project('dpscope', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized',
                    # A missing library is an error, not a feature that is silently left out.
                    'auto_features=enabled'])

cc = meson.get_compiler('c')

# The installed parts find each other by relative paths, so that the whole may be moved.
bin_dir = get_option('prefix') / get_option('bindir')
lib_dir = get_option('prefix') / get_option('libdir')
relative = [find_program('realpath'), '-ms', '--relative-to']
bin_to_modules = run_command(relative, bin_dir, lib_dir / 'dpscope', check: true).stdout().strip()
lib_to_bin = run_command(relative, lib_dir, bin_dir, check: true).stdout().strip()

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDPS_VERSION="@0@"'.format(meson.project_version()),
  '-DDPS_BIN_TO_MODULES="@0@"'.format(bin_to_modules),
  '-DDPS_LIB_TO_BIN="@0@"'.format(lib_to_bin),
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

# Each start reads all relocations, which are over 100 KB unless they are packed.
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'),
  language: 'c')

rpc_dependencies = []
foreach name : ['libnghttp2', 'libprotobuf-c', 'libevent_core']
  rpc_dependencies += dependency(name, required: get_option('grpc'))
endforeach
if rpc_dependencies[1].found()
  subdir('proto')
  rpc_dependencies += protos
endif

subdir('src')
relay = executable('signal-relay', relay_sources,
  dependencies: core,
  install: true,
  install_dir: lib_dir / 'dpscope')
program = executable('dpscope', program_sources,
  link_depends: relay,
  dependencies: [core, dependency('ncursesw')],
  install: true)

built_modules = {}
foreach name, module : modules
  is_possible = true
  foreach needed : module['dependencies']
    is_possible = is_possible and needed.found()
  endforeach
  if is_possible
    built = shared_module('dpscope-' + name, module['sources'],
      name_prefix: '',
      dependencies: [core, module['dependencies']],
      gnu_symbol_visibility: 'hidden',
      # Or a static library, such as libiberty, would be exported.
      link_args: '-Wl,--exclude-libs,ALL',
      install: true,
      install_dir: lib_dir / 'dpscope')
    built_modules += {name: built}
  endif
endforeach

shared_library('dpscope-doca', preload_sources,
  include_directories: 'src',
  c_args: '-flto',
  link_args: preload_link_args + ['-flto', '-O2'],
  gnu_symbol_visibility: 'hidden',
  install: true)
install_symlink('libdoca-counter-spy.so', pointing_to: 'libdpscope-doca.so', install_dir: lib_dir)

subdir('src/api')
subdir('python')
subdir('man')
subdir('systemd')
install_data('completion/dpscope.bash',
  rename: 'dpscope',
  install_dir: get_option('datadir') / 'bash-completion/completions')

doc_dir = get_option('datadir') / 'doc/dpscope'
install_subdir('docs', strip_directory: true, install_dir: doc_dir)
install_data('examples/harness/harness.c', install_dir: doc_dir / 'examples')
install_subdir('examples/prometheus', install_dir: doc_dir / 'examples')

subdir('examples')
subdir('bench')
if get_option('tests')
  subdir('tests')
elif get_option('fuzz')
  subdir('tests/fuzz')
endif
