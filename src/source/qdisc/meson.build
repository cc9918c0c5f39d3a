core_sources += files('message.c', 'qdisc.c', 'tracker.c')
