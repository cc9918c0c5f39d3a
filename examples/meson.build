executable('deaf-collector', 'deaf-collector.c')
executable('loopback-traffic', 'loopback-traffic.c')
executable('transfer', 'transfer.c', dependencies: dependency('threads'))
subdir('doca')
