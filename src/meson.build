# Everything but the terminal and the command line.  It is private: nothing installs it.
core_sources = []
program_sources = []

# Each NAME.bpf.c becomes <NAME.bpf.skel.h>, a libbpf skeleton that any file can include.
bpf_programs = []

# What is loaded on demand (base/module.h), by name: its 'sources' and its 'dependencies'.  It is
# built if all of those are found.
modules = {}

embed = find_program('../scripts/embed')

foreach layer : ['base', 'render', 'input', 'metric', 'store', 'series', 'analysis', 'net', 'ovs',
                 'source', 'view', 'export', 'compat', 'serve', 'cli', 'preload']
  subdir(layer)
endforeach

libbpf = dependency('libbpf', version: '>= 1.0')

# clang knows no system headers for the target bpf, so it gets those of the machine that we build
# for.  -g makes the BTF that CO-RE needs.
kernel_headers = '@0@/usr/include/@1@-linux-gnu'.format(
  meson.get_external_property('sys_root', ''), host_machine.cpu_family())
compile_bpf = [find_program('clang'), '-target', 'bpf', '-O2', '-g', '-fdebug-compilation-dir=.',
               '-Wall', get_option('werror') ? '-Werror' : '-Wno-error',
               '-D__TARGET_ARCH_' + (host_machine.cpu_family() == 'aarch64' ? 'arm64' : 'x86'),
               '-I' + meson.current_source_dir(),
               '-isystem', libbpf.get_variable('includedir'), '-isystem', kernel_headers]
# The comments keep clang-tidy out of bpftool's code.
make_skeleton = ['sh', '-ec', 'echo // NOLINTBEGIN; "$0" gen skeleton "$1"; echo // NOLINTEND',
                 find_program('bpftool', dirs: '/usr/sbin')]
skeletons = []
foreach source : bpf_programs
  object = custom_target(input: source,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: [compile_bpf, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  skeletons += custom_target(input: object,
    output: '@BASENAME@.skel.h',
    command: [make_skeleton, '@INPUT@'],
    capture: true)
endforeach

core_dependencies = [
  dependency('threads'),
  dependency('dl'),
  cc.find_library('m'),
  dependency('libmd'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('inih'),
  dependency('jansson', version: '>= 2.14'),
  dependency('yajl', version: '>= 2.1'),
  dependency('libpcre2-8'),
  dependency('libmnl'),
  libbpf,
]

core = declare_dependency(
  link_with: static_library('core', core_sources, skeletons,
    dependencies: core_dependencies,
    gnu_symbol_visibility: 'hidden'),
  sources: skeletons,
  include_directories: '.',
  dependencies: core_dependencies)
