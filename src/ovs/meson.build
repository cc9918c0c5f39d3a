subdir('client')
subdir('db')
subdir('flow')
