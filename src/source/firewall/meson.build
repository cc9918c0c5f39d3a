core_sources += files(
  'expressions.c',
  'fields.c',
  'firewall.c',
  'legacy.c',
  'listing.c',
  'nft_socket.c',
  'nftables.c',
  'rule.c',
  'sets.c',
  'xtables.c',
)
