pages = files('dpscope.1', 'libdpscope.3', 'libdpscope-doca.7')
foreach command : ['compare', 'diagnose', 'export', 'flows', 'follow', 'list', 'profile', 'record',
                   'report', 'serve', 'top']
  pages += files('dpscope-@0@.1'.format(command))
endforeach
install_man(pages)

# Each function that the page declares is another name for it.
foreach line : import('fs').read('libdpscope.3').split('\n')
  if line.startswith('.Fo ')
    install_symlink(line.substring(4) + '.3',
      pointing_to: 'libdpscope.3',
      install_dir: get_option('mandir') / 'man3')
  endif
endforeach
