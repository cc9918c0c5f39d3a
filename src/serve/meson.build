serve_sources = files(
  'grpc/health_service.c',
  'grpc/watch_client.c',
  'grpc/watch_service.c',
  'http/http.c',
  'http/scrape.c',
  'http/scrapers.c',
)
serve_sources += [net_module_sources, counter_spy_sources]

modules += {'grpc': {'sources': [files('remote.c', 'serve.c'), serve_sources],
                     'dependencies': rpc_dependencies}}
