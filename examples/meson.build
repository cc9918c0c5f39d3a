executable('loopback-traffic', 'loopback-traffic.c')
subdir('doca')
