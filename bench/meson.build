executable('doca-load', 'doca-load.c', dependencies: standin['303'])
