core_sources += files('../tc/bpf_query.c', 'message.c', 'qdisc.c', 'tracker.c')
