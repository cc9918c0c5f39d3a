core_sources += files('socket.c')

# These need libevent, and are part of the module of serve.
net_module_sources = files(
  'grpc/client.c',
  'grpc/grpc.c',
  'grpc/server.c',
  'link.c',
  'listener.c',
)

openssl = dependency('openssl', version: '>= 3.0', required: get_option('tls'))
modules += {'tls': {'sources': files('tls_errors.c', 'tls_files.c', 'tls_openssl.c'),
                    'dependencies': [openssl]}}
