serve_sources = [files('http.c', 'scrape.c', 'scrapers.c'), listener_sources, rpc_sources]

modules += {'grpc': {'sources': [files('module.c', 'serve.c'), serve_sources],
                     'dependencies': rpc_dependencies}}
