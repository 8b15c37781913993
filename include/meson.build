# What other code is compiled against: the headers behind <gradsmith/gradsmith.h>, which pkg-config
# finds, and those that `load_ops` needs beside them.
header_dir = package_dir / 'include' / 'gradsmith'
install_data(
  'gradsmith' / 'containers.h',
  'gradsmith' / 'gradsmith.h',
  'gradsmith' / 'kernel.h',
  'gradsmith' / 'kernel.cuh',
  'gradsmith' / 'operators.h',
  'gradsmith' / 'optimizer.h',
  'gradsmith' / 'printing.h',
  install_dir: header_dir,
  install_tag: 'runtime',
)
install_data('..' / 'generated' / 'support.h', install_dir: header_dir / 'generated', install_tag: 'runtime')

header_folders = {
  'runtime/core': core_sources,
  'runtime/autograd': autograd_sources,
  'runtime/files': files_sources + checksum_avx2_source,
  'runtime/program': program_sources,
  'runtime/python': python_sources,
  'kernels/math': portable_sources,
  'kernels/shapes': shape_sources,
  'kernels/portable': portable_sources,
  'kernels/composites': composite_sources,
  'kernels/cpu': cpu_sources,
  'kernels/cpu/simd': simd_sources + mover_sources,
  'kernels/cuda': cuda_kernel_sources + cuda_host_sources,
}
foreach folder, sources : header_folders
  skipped = ['meson.build', 'exports.map', 'message.h']  # The last needs fmt.
  foreach source : sources
    skipped += fs.name(source)
  endforeach
  install_subdir(
    '..' / folder,
    install_dir: header_dir / folder,
    strip_directory: true,
    exclude_files: skipped,
    exclude_directories: 'simd',
    install_tag: 'runtime',
  )
endforeach

# Of the libraries that are compiled in, only xsimd is included by those headers.
# Each has its dependency, an entry of its include folder, and its Debian package.
compiled_in = {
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
  if name == 'xsimd'
    install_subdir(headers / name, install_dir: package_dir / 'third_party', install_tag: 'runtime')
  endif
  prefix = fs.parent(headers)
  foreach notice : [
    headers / 'LICENSE',
    prefix / 'LICENSE',
    prefix / 'LICENSE.MIT',
    prefix / 'share' / 'licenses' / name / 'LICENSE',
    prefix / 'share' / 'doc' / library[2] / 'copyright',
  ]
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

# A user's ops are compiled as the library's were.
sets = []
foreach isa, flags : instruction_sets
  sets += '"@0@": "@1@"'.format(isa, ' '.join(flags))
endforeach
configure_file(
  input: 'build.json.in',
  output: 'build.json',
  configuration: {
    'cpp_args': ' '.join(cpp_args),
    'instruction_sets': ', '.join(sets),
    'nvcc_args': has_cuda ? ' '.join(shared_nvcc_args) : '',
  },
  install_dir: package_dir / 'share',
  install_tag: 'runtime',
)
