executable('loopback-traffic', 'loopback-traffic.c')
