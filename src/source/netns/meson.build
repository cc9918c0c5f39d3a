core_sources += files('netns.c')
