# Everything but the terminal and the command line.  It is private: nothing installs it.
core_sources = []
program_sources = []

# What is loaded on demand (base/module.h), by name: its 'sources' and its 'dependencies'.  It is
# built if all of those are found.
modules = {}

embed = find_program('../scripts/embed')
embed_digests = find_program('../scripts/embed-digests')

foreach layer : ['base', 'render', 'input', 'metric', 'store', 'series', 'analysis', 'net', 'ovs',
                 'source', 'view', 'export', 'compat', 'serve', 'cli', 'preload']
  subdir(layer)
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
  dependency('libpcre2-8'),
  dependency('libmnl'),
  dependency('libbpf', version: '>= 1.0'),
]

core = declare_dependency(
  link_with: static_library('core', core_sources,
    dependencies: core_dependencies,
    gnu_symbol_visibility: 'hidden'),
  include_directories: '.',
  dependencies: core_dependencies)
