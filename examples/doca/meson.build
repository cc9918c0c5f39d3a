# One release of each family, 3.0 for its ordered lists, and 2.6, which is of no family.  Only the
# tests need all of them.
standin_releases = get_option('tests') ? [200, 202, 205, 206, 207, 209, 300, 302, 303] : [303]
standin_sources = files('standin/counters.c', 'standin/entries.c', 'standin/library.c')
standin = {}
foreach release : standin_releases
  define = '-DSTANDIN_RELEASE=@0@'.format(release)
  standin += {release.to_string(): declare_dependency(
    link_with: shared_library('standin_flow_@0@'.format(release), standin_sources, c_args: define),
    sources: files('app.c'),
    compile_args: define,
    include_directories: '.')}
endforeach

executable('doca-standin-example', 'example.c', dependencies: standin['303'])
