# With libFuzzer these search; without it they replay the files that they are given.
foreach name : ['dump', 'filter', 'ovsdb']
  executable('fuzz-' + name, name + '.c', 'load.c', get_option('fuzz') ? [] : 'replay.c',
    dependencies: core,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
endforeach
