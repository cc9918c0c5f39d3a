subdir('abd')
subdir('counter_spy')
subdir('kernmlops')
subdir('rocm')
