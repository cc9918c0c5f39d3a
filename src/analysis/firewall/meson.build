core_sources += files(
  'conntrack.c',
  'firewall.c',
  'rule_findings.c',
  'ruleset.c',
  'suspects.c',
)
