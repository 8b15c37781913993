# The CUDA back end's own source, built for the host against stand-ins. It is never installed.
emulated = declare_dependency(
  include_directories: 'include',
  compile_args: cpp.get_supported_arguments(
    # A GPU faults on a misaligned access, where this machine would not mind.
    '-fsanitize=alignment',
    '-fsanitize-undefined-trap-on-error',
    # Packs are read through pointers of another type.
    '-fno-strict-aliasing',
    # A fortified longjmp refuses to change stacks.
    '-U_FORTIFY_SOURCE',
  ),
  dependencies: gradsmith,
)

as_host = []
foreach source : cuda_kernel_paths
  as_host += configure_file(
    input: 'as_host.cpp.in',
    output: fs.name(source) + '.cpp',
    configuration: {'source': source},
  )
endforeach
foreach shard : range(shards)
  as_host += configure_file(
    input: 'as_host.cpp.in',
    output: f'cuda_@shard@.cu.cpp',
    configuration: {'source': f'cuda_@shard@.cu'},
  )
endforeach

emulated_code = {'dependencies': emulated, 'override_options': ['optimization=g'], 'build_by_default': false}
emulation_exports = meson.current_source_dir() / 'exports.map'
emulated_back_end = emulated_code + {
  'link_whole': static_library(
    'emulation',
    ['blas.cpp', 'cudnn.cpp', 'library_calls.cpp', 'machine.cpp', 'runtime.cpp', 'threads.cpp', cuda_host_sources, as_host, generated['functors']],
    kwargs: emulated_code,
  ),
  'link_args': ['-Wl,--version-script=' + emulation_exports, '-Wl,--no-undefined'],
  'link_depends': emulation_exports,
}
cpp_tests += shared_module('gradsmith_cuda_emulated', kwargs: emulated_back_end)
