# The headers behind <gradsmith/gradsmith.h>, and the file through which pkg-config finds them.
header_dir = package_dir / 'include' / 'gradsmith'
install_data('gradsmith' / 'gradsmith.h', install_dir: header_dir, install_tag: 'runtime')
foreach folder, sources : {'core': core_sources, 'autograd': autograd_sources}
  skipped = ['message.h']  # It needs fmt.
  foreach source : sources
    skipped += fs.name(source)
  endforeach
  install_subdir(
    '..' / 'runtime' / folder,
    install_dir: header_dir / 'runtime' / folder,
    strip_directory: true,
    exclude_files: skipped,
    install_tag: 'runtime',
  )
endforeach

configure_file(
  input: 'gradsmith.pc.in',
  output: 'gradsmith.pc',
  configuration: {'version': meson.project_version()},
  install_dir: package_dir / 'lib' / 'pkgconfig',
  install_tag: 'runtime',
)
