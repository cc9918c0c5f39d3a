core_sources += files('abd_input.c', 'runs.c')

subdir('abd')
subdir('counter_spy')
subdir('kernmlops')
subdir('rocm')
