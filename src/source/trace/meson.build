trace_dependencies = [
  dependency('libdw', required: get_option('trace')),
  dependency('libelf', required: get_option('trace')),
  cc.find_library('Zydis', has_headers: 'Zydis/Decoder.h', required: get_option('trace')),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h', required: get_option('trace')),
]

bpf_programs += files('handler.bpf.c')
modules += {'trace': {
  'sources': files(
    'body.c',
    'callees.c',
    'calls.c',
    'decode_arm64.c',
    'decode_x86.c',
    'elf_file.c',
    'feed.c',
    'files.c',
    'frames.c',
    'image.c',
    'kallsyms.c',
    'links.c',
    'patterns.c',
    'plan.c',
    'probes.c',
    'sites.c',
    'stacks.c',
    'tasks.c',
    'tracer.c',
    'unwind.c',
  ),
  'dependencies': trace_dependencies,
}}
