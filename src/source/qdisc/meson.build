core_sources += files('channel.c', 'classes.c', 'message.c', 'qdisc.c', 'settings.c', 'tracker.c')
