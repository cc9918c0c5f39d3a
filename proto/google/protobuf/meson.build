# protobuf-c ships no code for the well-known types.  This directory is the path that includes them.
proto_sources += custom_target('timestamp',
  output: ['timestamp.pb-c.c', 'timestamp.pb-c.h'],
  command: [protoc, '--c_out=@OUTDIR@/../..', '-I' + proto_include,
            'google/protobuf/timestamp.proto'])
