# The CUDA back end: a library that libgradsmith opens on first use.
present_archs = []
nvidia_smi = find_program('nvidia-smi', required: false)
if nvidia_smi.found()
  query = run_command(nvidia_smi, '--query-gpu=compute_cap', '--format=csv,noheader', check: false)
  foreach capability : query.returncode() == 0 ? query.stdout().split() : []
    if capability.replace('.', '') not in present_archs
      present_archs += capability.replace('.', '')
    endif
  endforeach
endif

wanted = get_option('cuda').disable_auto_if(present_archs.length() == 0)
has_cuda = add_languages('cuda', required: wanted, native: false)
if has_cuda
  toolkit = dependency('cuda', version: '>=13', include_type: 'system', required: wanted)
  has_cuda = toolkit.found()
endif
if has_cuda
  nvcc = find_program(meson.get_compiler('cuda').cmd_array()[-1])
  tools = meson.project_source_root() / 'tools'
  toolkit_roots = run_command(py, tools / 'find_toolkit.py', nvcc.full_path(), check: true).stdout().splitlines()
  search = run_command(py, tools / 'find_cublas.py', toolkit_roots, check: false)
  has_cuda = wanted.require(search.returncode() == 0, error_message: search.stderr().strip()).allowed()
endif
if not has_cuda
  summary('CUDA back end', 'not built')
  subdir_done()
endif

archs = get_option('gpu_archs')
if archs.length() == 0
  archs = present_archs.length() > 0 ? present_archs : ['80']
endif
summary('CUDA back end', 'for sm_' + ', sm_'.join(archs))

shared_nvcc_args = [
  # Kernels use std::array and std::bit_cast.
  '--expt-relaxed-constexpr',
  # As on the CPU, nothing fuses a multiply-add on its own.
  '--fmad=false',
  '-Xfatbin=-compress-all',
  # It does not know the tls_model attribute, which is only a hint.
  '--diag-suppress=1835',
  # The public headers list their API with using-declarations, which nvcc calls redundant.
  '--diag-suppress=737',
  '-Xcompiler=-fwrapv,-ffp-contract=off,-Wno-missing-field-initializers',
]
strict_args = get_option('werror') ? ['--Werror=all-warnings', '-Xcompiler=-Werror'] : []
quick_args = [shared_nvcc_args, strict_args, '--Ofast-compile=max']
foreach arch : archs
  # With PTX, which the driver compiles for any later GPU.
  shared_nvcc_args += f'-gencode=arch=compute_@arch@,code=[sm_@arch@,compute_@arch@]'
  quick_args += f'-gencode=arch=compute_@arch@,code=compute_@arch@'
endforeach

with_nvcc = {
  'cuda_args': [shared_nvcc_args, strict_args],
  'include_directories': root_headers,
  'implicit_include_directories': false,
  'override_options': ['cuda_std=c++20'],
  'pic': true,
}

cuda_kernels = static_library('cuda_kernels', cuda_kernel_sources, kwargs: with_nvcc)
# With `quick_cuda`, only `tools/dev test --full` builds the optimized form.
generated_cuda = [generated['cuda'], generated['functors']]
optimized_cuda = static_library('generated_cuda', generated_cuda, kwargs: with_nvcc, build_by_default: false)
linked_cuda = optimized_cuda
if get_option('quick_cuda')
  # nvcc takes seconds over the headers of each file, so four shards are compiled as one.
  # For an optimization of 0, Meson would pass -G, which makes nvcc ignore --Ofast-compile.
  options = ['cuda_std=c++20', 'optimization=plain', 'unity=on', 'unity_size=4']
  quick = {'cuda_args': quick_args, 'override_options': options}
  linked_cuda = static_library('quick_cuda', generated_cuda, kwargs: with_nvcc + quick)
endif

cublas_headers = search.stdout().splitlines()[0]
cublas_libraries = [search.stdout().splitlines()[1], search.stdout().splitlines()[2]]
# After all others, so that a wheel's copies of the toolkit's headers are never used.
cublas = declare_dependency(compile_args: '-idirafter' + cublas_headers, link_args: cublas_libraries)
# Where the system's loader looks for cuBLAS and cuDNN, after LD_LIBRARY_PATH and before its own
# folders: in NVIDIA's wheels beside this package, where the build found cuBLAS, and in the toolkit's
# usual place.
nvidia_folders = ':'.join(
  '$ORIGIN/../../nvidia/cu13/lib',
  '$ORIGIN/../../nvidia/cudnn/lib',
  fs.parent(cublas_libraries[0]),
  '/usr/local/cuda/lib64',
)
cuda_exports = meson.current_source_dir() / 'exports.map'
cuda_module = shared_module(
  'gradsmith_cuda',
  [cuda_host_sources, cudnn_loader_sources],
  dependencies: [gradsmith, toolkit, cublas],
  link_whole: [cuda_kernels, linked_cuda],
  link_language: 'cpp',
  link_args: [
    '-Wl,--version-script=' + cuda_exports,
    '-Wl,--no-undefined',
    '-Wl,-soname,libgradsmith_cuda.so',
  ],
  link_depends: cuda_exports,
  install: true,
  install_dir: package_dir / 'lib',
  # Older releases of meson-python pack the library as it was built.
  build_rpath: nvidia_folders,
  install_rpath: ':'.join('$ORIGIN', nvidia_folders),
  install_tag: 'runtime',
)

# CUDA's runtime is linked statically, and CUB and Thrust are compiled in.
configure_file(
  command: [py, tools / 'cuda_notices.py', toolkit_roots],
  capture: true,
  output: 'CUDA.txt',
  install_dir: package_dir / 'licenses',
  install_tag: 'runtime',
)
