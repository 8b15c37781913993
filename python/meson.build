# Installs what the wheel holds beside its binaries.
skipped = ['__pycache__']
foreach folder : [
  '_command',
  '_extension',
  '_files',
  '_testing',
  'amp',
  'autograd',
  'device',
  'distributed',
  'io',
  'jit',
  'nn',
  'nn/utils',
  'optimizer',
  'optimizer/lr',
  'profiler',
  'static',
  'utils',
  'back',
  'front',
  'ir',
  'middle',
]
  skipped += folder / '__pycache__'
endforeach

install_subdir(
  'gradsmith',
  install_dir: py.get_install_dir(),
  exclude_directories: skipped,
  install_tag: 'runtime',
)
install_subdir(
  '..' / 'codegen',
  install_dir: package_dir / '_codegen',
  strip_directory: true,
  exclude_directories: skipped,
  install_tag: 'runtime',
)
install_data(registry, install_dir: package_dir / 'share', install_tag: 'runtime')
