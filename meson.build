project(
  'gradsmith',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.5',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'b_ndebug=true', 'warning_level=2'],
)

fs = import('fs')
py = import('python').find_installation(pure: false)
cpp = meson.get_compiler('cpp')
package_dir = py.get_install_dir() / 'gradsmith'

cpp_args = cpp.get_supported_arguments(
  # Integer overflow wraps, and no instruction set fuses a multiply-add on its own.
  '-fwrapv',
  '-ffp-contract=off',
  '-fno-math-errno',
  '-fno-semantic-interposition',
  '-fvisibility-inlines-hidden',
  '-fno-plt',
  # Built packages have copies of the library, and two versions in a process must share no symbol.
  '-fno-gnu-unique',
  # Designated initializers leave out what has a default.
  '-Wno-missing-field-initializers',
)
add_project_arguments(cpp_args, language: 'cpp')

# Only the headers of these are used: their code is compiled in, and hidden.
kit = get_option('kit')
if kit == ''
  fmt = dependency('fmt', version: '>=9', include_type: 'system')
  spdlog = dependency('spdlog', version: '>=1.10', include_type: 'system')
  xsimd = dependency('xsimd', version: '>=8.1', include_type: 'system')
  json = dependency('nlohmann_json', version: '>=3.11', include_type: 'system')
  xxhash = dependency('libxxhash', version: '>=0.8', include_type: 'system')
else
  kit_headers = declare_dependency(
    compile_args: '-isystem' + kit / 'include',
    variables: {'includedir': kit / 'include'},
  )
  fmt = kit_headers
  spdlog = kit_headers
  xsimd = kit_headers
  json = kit_headers
  xxhash = kit_headers
endif
# DLPack's header comes from the kit, from a Python package, from the system, or from the wrap.
packaged = run_command(py, files('tools' / 'find_dlpack.py'), check: false)
if kit != ''
  dlpack = kit_headers
elif packaged.returncode() == 0
  dlpack = declare_dependency(
    compile_args: '-isystem' + packaged.stdout().strip(),
    variables: {'includedir': packaged.stdout().strip()},
  )
elif cpp.has_header_symbol('dlpack/dlpack.h', 'DLPackExchangeAPI')
  # That symbol came with version 1.2. DLPack's CMake package says 0.6 whatever its version is.
  dlpack = declare_dependency()
else
  subproject('dlpack')
  dlpack = dependency('dlpack', include_type: 'system')
endif
root_headers = include_directories('.')
common = declare_dependency(
  include_directories: root_headers,
  dependencies: [
    fmt.partial_dependency(includes: true, compile_args: true),
    spdlog.partial_dependency(includes: true, compile_args: true),
    json.partial_dependency(includes: true, compile_args: true),
    xxhash.partial_dependency(includes: true, compile_args: true),
    dlpack,
    dependency('threads'),
    dependency('dl'),
  ],
)

subdir('runtime')
subdir('kernels')
subdir('generated')

exports = meson.current_source_dir() / 'runtime' / 'exports.map'
no_exports = meson.current_source_dir() / 'kernels' / 'no_exports.map'

blas_args = []
blas = []
if get_option('blas') == 'bundled'
  blas_args = ['-DGS_BUNDLED_BLAS']
  blas_files = [kit / 'openblas.so', kit / 'OpenBLAS.txt']
  if kit == ''
    blas_files = run_command(py, files('tools' / 'find_openblas.py'), check: true).stdout().splitlines()
  endif
  # Copied into the build folder, because the library looks for it beside itself.
  blas = fs.copyfile(
    blas_files[0],
    'libgradsmith_openblas.so',
    install: true,
    install_dir: package_dir / 'lib',
    install_tag: 'runtime',
  )
  install_data(
    blas_files[1],
    rename: 'OpenBLAS.txt',
    install_dir: package_dir / 'licenses',
    install_tag: 'runtime',
  )
endif

checksum_avx2 = static_library(
  'checksum_avx2',
  checksum_avx2_source,
  cpp_args: host_machine.cpu_family() == 'x86_64' ? ['-mavx2'] : [],
  dependencies: common,
)

libgradsmith = shared_library(
  'gradsmith',
  [runtime_sources, kernel_sources, generated['ops']],
  cpp_args: blas_args,
  link_whole: checksum_avx2,
  dependencies: common,
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  link_depends: exports,
  install: true,
  install_dir: package_dir / 'lib',
  install_tag: 'runtime',
)
gradsmith = declare_dependency(link_with: libgradsmith, dependencies: common)

cpu_modules = []
foreach isa, flags : instruction_sets
  # The compiler vectorises the conversions itself, which takes -O3.
  conversions = static_library(
    'conversions_' + isa,
    conversion_sources,
    cpp_args: flags,
    override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
    dependencies: [common, xsimd],
  )
  cpu_modules += shared_module(
    'gradsmith_cpu_' + isa,
    [simd_sources, generated['cpu'], generated['functors']],
    cpp_args: flags,
    dependencies: [gradsmith, xsimd],
    link_whole: conversions,
    link_args: ['-Wl,--version-script=' + no_exports, '-Wl,--no-undefined'],
    link_depends: no_exports,
    install: true,
    install_dir: package_dir / 'lib',
    install_rpath: '$ORIGIN',
    install_tag: 'runtime',
  )
endforeach

subdir('kernels' / 'devices' / 'cuda')
subdir('python' / 'native')
subdir('runtime' / 'include')
subdir('python')
if get_option('tests')
  subdir('tests' / 'cpp')
endif
