# pytest runs all of these: see test_units.py and conftest.py.
cmocka = dependency('cmocka')
math = cc.find_library('m')

foreach name : ['codec', 'sketch', 'stat', 'text', 'when', 'writer']
  executable('unit-' + name, 'unit' / name + '.c', dependencies: [core, cmocka, math])
endforeach
executable('unit-sampler', 'unit/sampler.c',
  dependencies: [core, cmocka],
  link_args: '-Wl,--wrap=clock_gettime')

executable('standin-record', 'tools/standin-record.c', dependencies: core)
executable('bpf-holder', 'tools/bpf-holder.c', dependencies: dependency('libbpf'))

multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
custom_target('programs.bpf.o',
  input: 'tools/programs.bpf.c',
  output: 'programs.bpf.o',
  command: [find_program('clang'), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
            '-I/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
  build_by_default: true)

subdir('fuzz')
