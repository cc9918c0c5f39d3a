core_sources += files(
  'link_flaps.c',
  'xdp_drops.c',
)
