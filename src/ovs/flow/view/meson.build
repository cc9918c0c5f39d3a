core_sources += custom_target('assets.c',
  input: files(
    'assets/filter.txt',
    'assets/page.css',
    'assets/page.js',
    'assets/styles.conf',
    'assets/toolbar.html',
    'assets/trace.css'),
  output: 'assets.c',
  command: [embed, '@INPUT@'],
  capture: true)
