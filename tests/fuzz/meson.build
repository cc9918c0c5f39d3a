# With libFuzzer these search; without it they replay the files that they are given.
foreach name : ['config', 'dump', 'filter', 'ovsdb', 'session', 'trace']
  executable('fuzz-' + name, name + '.c', 'load.c', get_option('fuzz') ? [] : 'replay.c',
    dependencies: core,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
endforeach

if 'grpc' in built_modules
  serving = static_library('serving', 'peer.c',
    objects: built_modules['grpc'].extract_objects(serve_sources),
    dependencies: [core, rpc_dependencies])
  foreach name : ['counts', 'requests', 'watch']
    executable('fuzz-' + name, name + '.c', get_option('fuzz') ? [] : 'replay.c',
      link_with: serving,
      dependencies: [core, rpc_dependencies],
      link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
  endforeach
endif

# These take the input as what a peer sends: see replies.h.
foreach name : ['doca', 'dpdk', 'ovs']
  wrapped = name == 'doca' ? ['connect'] : ['dps_peer_connect', 'dps_subprocess_run', 'send', 'recv']
  executable('fuzz-' + name, name == 'doca' ? 'doca.c' : 'replies.c',
    get_option('fuzz') ? [] : 'replay.c',
    c_args: '-DFUZZ_SOURCE="@0@"'.format(name),
    dependencies: core,
    link_args: ['-Wl,--wrap=' + ',--wrap='.join(wrapped),
                get_option('fuzz') ? '-fsanitize=fuzzer' : []])
endforeach

executable('fuzz-recording', 'recording.c', get_option('fuzz') ? [] : 'replay.c',
  objects: program.extract_objects(top_sources),
  dependencies: [core, dependency('ncursesw')],
  link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
