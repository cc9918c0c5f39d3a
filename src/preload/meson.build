# Where the members that we read are, by our name and the SDK's.  A release lacks some of them.
sdk_members = {
  'config_flags': ['cfg', 'flags'],
  'config_callback': ['cfg', 'cb'],
  'port_id': ['port_cfg', 'port_id'],
  'pipe_name': ['pipe_cfg', 'attr.name'],
  'pipe_type': ['pipe_cfg', 'attr.type'],
  'pipe_root': ['pipe_cfg', 'attr.is_root'],
  'pipe_miss': ['pipe_cfg', 'attr.miss_counter'],
  'pipe_n_lists': ['pipe_cfg', 'attr.nb_ordered_lists'],
  'pipe_port': ['pipe_cfg', 'port'],
  'pipe_monitor': ['pipe_cfg', 'monitor'],
  'pipe_lists': ['pipe_cfg', 'ordered_lists'],
  'monitor_flags': ['monitor', 'flags'],
  'monitor_type': ['monitor', 'counter_type'],
  'monitor_shared_id': ['monitor', 'shared_counter_id'],
  'monitor_aging': ['monitor', 'aging_enabled'],
  'monitor_seconds': ['monitor', 'aging_sec'],
}

sdk = {'version': -2, 'layout': ''}
if get_option('doca_include') != ''
  probe = {
    'prefix': '#include <stddef.h>\n#include <doca_version.h>\n#include <doca_flow.h>',
    'args': ['-I' + get_option('doca_include'), '-DDOCA_ALLOW_EXPERIMENTAL_API'],
  }
  cc.check_header('doca_flow.h', args: probe['args'], required: true)
  macro = cc.get_define('DOCA_VER_MAJOR', kwargs: probe) != '' ? 'DOCA_VER' : 'DOCA_VERSION'
  version = cc.compute_int('@0@_MAJOR * 100 + @0@_MINOR'.format(macro), kwargs: probe)
  layout = '.config_size = @0@, '.format(cc.has_member('struct doca_flow_cfg', 'cb', kwargs: probe)
    ? cc.sizeof('struct doca_flow_cfg', kwargs: probe) : 0)
  foreach ours, theirs : sdk_members
    type = 'struct doca_flow_' + theirs[0]
    if cc.has_member(type, theirs[1], kwargs: probe)
      offset = cc.compute_int('offsetof(@0@, @1@)'.format(type, theirs[1]), kwargs: probe)
      layout += '.@0@ = SPY_AT(@1@), '.format(ours, offset)
    endif
  endforeach
  assert(layout.contains('.monitor_flags') or layout.contains('.monitor_type'),
         'these DOCA headers have no monitor that we know')
  sdk = {'version': version, 'layout': layout}
endif

preload_sources = files(
  'backoff.c',
  'config.c',
  'connections.c',
  'counting.c',
  'entries.c',
  'library.c',
  'lifecycle.c',
  'owner_record.c',
  'owners.c',
  'reader.c',
  'release.c',
  'route.c',
  'server.c',
  'service.c',
  'shared.c',
  'signatures.c',
  'slots.c',
  'snapshot.c',
  'stubs.S',
  'system.c',
) + configure_file(input: 'sdk.h.in', output: 'sdk.h', configuration: sdk)

# Bound at once, so that no call of ours enters the loader later; never unloaded, for its thread.
preload_link_args = ['-Wl,-z,now,-z,nodelete',
                     '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']
