# pytest runs all of these: see project/test_checks.py and conftest.py.
cmocka = dependency('cmocka')

foreach layer : ['base', 'export', 'preload', 'render', 'series', 'source', 'store']
  subdir(layer)
endforeach

executable('standin-record', 'tools/standin-record.c', dependencies: core)
executable('count-signals', 'tools/count-signals.c', override_options: 'b_sanitize=none')
executable('mistakes', 'tools/mistakes.c')
executable('prometheus-page', 'tools/prometheus-page.c', dependencies: core)
executable('bpf-holder', 'tools/bpf-holder.c', dependencies: dependency('libbpf'))
shared_module('standin-faults', 'tools/standin-faults.c', override_options: 'b_sanitize=none')
shared_module('standin-leap', 'tools/standin-leap.c', override_options: 'b_sanitize=none')

# Of the machine that builds, whose headers are there even in a cross build.
multiarch = run_command('gcc', '-print-multiarch', check: false).stdout().strip()
foreach name : ['programs', 'droppers']
  custom_target(name + '.bpf.o',
    input: 'tools' / name + '.bpf.c',
    output: name + '.bpf.o',
    command: [find_program('clang'), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
              '-I/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true)
endforeach

if 'follow' in built_modules
  executable('filter-judge', 'tools/filter-judge.c', modules['follow']['sources'],
    dependencies: [core, libpcap])
  custom_target(input: 'tools/filter-judge.bpf.c',
    output: 'filter-judge.bpf.o',
    depfile: 'filter-judge.bpf.d',
    command: [compile_bpf, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true)
endif

subdir('fuzz')

foreach release, library : standin
  executable('doca-driver-' + release, 'tools/doca-driver.c', dependencies: library)
endforeach
shared_module('doca-plugin', 'tools/doca-driver.c', dependencies: standin['303'])
executable('plugin-host', 'tools/plugin-host.c')
executable('doca-future', 'tools/doca-future.c',
  link_with: shared_library('future_flow', 'tools/doca-future.c', c_args: '-DAS_LIBRARY'))

subdir('perf')
subdir('trace')
