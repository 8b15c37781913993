# The promised C++ API, which pkg-config finds.
header_dir = package_dir / 'include' / 'gradsmith'
install_subdir('gradsmith', install_dir: header_dir, strip_directory: true, install_tag: 'runtime')

# What the API and the code that `load_ops` generates include in turn. None of it is promised.
foreach header : fs.read('internal_headers.txt').split()
  install_data(
    meson.project_source_root() / header,
    install_dir: header_dir / 'internal' / fs.parent(header),
    install_tag: 'runtime',
  )
endforeach

# Of the libraries that are compiled in, only DLPack and xsimd are included by those headers.
# Each has its dependency, an entry of its include folder, and its Debian package.
compiled_in = {
  'dlpack': [dlpack, 'dlpack', 'libdlpack-dev'],
  'fmt': [fmt, 'fmt', 'libfmt-dev'],
  'nlohmann_json': [json, 'nlohmann', 'nlohmann-json3-dev'],
  'spdlog': [spdlog, 'spdlog', 'libspdlog-dev'],
  'xsimd': [xsimd, 'xsimd', 'libxsimd-dev'],
  'xxhash': [xxhash, 'xxhash.h', 'libxxhash-dev'],
}
foreach name, library : compiled_in
  headers = library[0].get_variable(
    pkgconfig: 'includedir',
    cmake: 'PACKAGE_INCLUDE_DIRS',
    internal: 'includedir',
    default_value: '',
  )
  if not fs.exists(headers / library[1])
    headers = '/usr/include'
  endif
  if name in ['dlpack', 'xsimd']
    install_subdir(headers / name, install_dir: package_dir / 'third_party', install_tag: 'runtime')
  endif
  prefix = fs.parent(headers)
  # DLPack's header comes alone in its Python package, and only names its licence.
  foreach notice : [
    headers / 'LICENSE',
    prefix / 'LICENSE',
    prefix / 'LICENSE.MIT',
    prefix / 'share' / 'licenses' / name / 'LICENSE',
    prefix / 'share' / 'doc' / library[2] / 'copyright',
  ] + (name == 'dlpack' ? ['/usr/share/common-licenses/Apache-2.0'] : [])
    if fs.is_file(notice)
      install_data(notice, rename: f'@name@.txt', install_dir: package_dir / 'licenses', install_tag: 'runtime')
      break
    endif
  endforeach
endforeach

configure_file(
  input: 'gradsmith.pc.in',
  output: 'gradsmith.pc',
  configuration: {'version': meson.project_version()},
  install_dir: package_dir / 'lib' / 'pkgconfig',
  install_tag: 'runtime',
)

# A user's ops are compiled as the library's were. They export no symbol that could be shared, and
# their compiler may lack the flag for that.
users_args = []
foreach flag : cpp_args
  users_args += flag == '-fno-gnu-unique' ? [] : [flag]
endforeach
sets = []
foreach isa, flags : instruction_sets
  sets += '"@0@": "@1@"'.format(isa, ' '.join(flags))
endforeach
configure_file(
  input: 'build.json.in',
  output: 'build.json',
  configuration: {
    'cpp_args': ' '.join(users_args),
    'instruction_sets': ', '.join(sets),
    'nvcc_args': has_cuda ? ' '.join(shared_nvcc_args) : '',
  },
  install_dir: package_dir / 'share',
  install_tag: 'runtime',
)
