# The registry.  Each NAME is a directory that defines dps_NAME_source, and they are read in this order.
source_names = [
  'cpu',
  'memory',
  'nic',
  'process',
  'qdisc',
  'bpf',
  'perf',
  'drop',
  'netns',
  'socket',
  'route',
  'tc',
  'firewall',
  'cgroup',
  'ovs',
  'doca',
  'dpdk',
  'follow',
]

source_classes = []
foreach name : source_names
  if import('fs').exists(name / 'meson.build')
    subdir(name)
    source_classes += 'dps_' + name + '_source'
  endif
endforeach
source_list = files('list.c.in')
core_sources += configure_file(input: source_list, output: 'list.c',
  configuration: {'CLASSES': ', '.join(source_classes), 'POINTERS': '&' + ', &'.join(source_classes)})

core_sources += files(
  'client.c',
  'instance.c',
  'options.c',
  'registry.c',
  'sampler/cost.c',
  'sampler/sampler.c',
  'tcp_peer.c',
  'thread/thread.c',
)

subdir('common')
subdir('trace')
