# Installs what the wheel holds beside its binaries.

# Meson takes no pattern for what to leave out, so this names the bytecode cache of every folder.
list_caches = '''
import os, sys
for root in sys.argv[1:]:
    for folder, _, _ in os.walk(root):
        print(os.path.relpath(os.path.join(folder, "__pycache__"), root))
'''
here = meson.current_source_dir()
skipped = run_command(
  py,
  ['-c', list_caches, here / 'gradsmith', here / '..' / 'codegen'],
  check: true,
).stdout().splitlines()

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
