core_sources += files(
  'follow.c',
  'options.c',
)

core_sources += files(
  'assembler.c',
  'filter.c',
  'filter_facts.c',
  'filter_text.c',
  'filter_translate.c',
)

libpcap = dependency('libpcap', required: get_option('follow'))
modules += {'follow': {'sources': files('filter_pcap.c'), 'dependencies': [libpcap]}}
