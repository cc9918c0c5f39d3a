core_sources += files('classes.c', 'message.c', 'qdisc.c', 'settings.c', 'tracker.c')
