executable('doca-load', 'doca-load.c', dependencies: standin['303'])
executable('reporting-load', 'reporting-load.c', dependencies: core)
executable('drop-load', 'drop-load.c')
executable('follow-load', 'follow-load.c')
