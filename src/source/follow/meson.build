core_sources += files(
  'buffers.c',
  'deliveries.c',
  'ends.c',
  'follow.c',
  'journey.c',
  'latency.c',
  'lineage.c',
  'names.c',
  'options.c',
  'packets.c',
  'paths.c',
  'program.c',
  'readers.c',
  'rewrites.c',
  'rows.c',
  'services.c',
)
bpf_programs += files('follow.bpf.c')

core_sources += files(
  'assembler.c',
  'filter.c',
  'filter_facts.c',
  'filter_text.c',
  'filter_translate.c',
)

libpcap = dependency('libpcap', required: get_option('follow'))
modules += {'follow': {'sources': files('filter_pcap.c'), 'dependencies': [libpcap]}}
