standin_sources = files('standin.c')
