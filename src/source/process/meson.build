core_sources += files('finder.c', 'follower.c', 'process.c', 'stat.c')
