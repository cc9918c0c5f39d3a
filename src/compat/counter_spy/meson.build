# These need gRPC, and are part of the module of serve.
counter_spy_sources = files(
  'client.c',
  'readings.c',
  'reply.c',
  'service.c',
)
