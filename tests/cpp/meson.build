# The Catch2 programs. `ninja cpp_tests` builds them; a plain build does not.
harness_sources = files('harness/calculus.cpp', 'harness/op_checks.cpp')
catch2 = kit == '' ? dependency('catch2', version: '>=2.13', include_type: 'system') : kit_headers
if kit == '' and catch2.version().version_compare('>=3')
  catch2 = dependency('catch2-with-main', include_type: 'system')
else
  harness_sources += files('harness/main.cpp')
endif

# Test code is compiled for a quick build. The code under test is the library's.
unoptimized = ['optimization=0']
harness = declare_dependency(
  link_whole: static_library(
    'harness',
    [harness_sources, generated['declarations']],
    dependencies: [gradsmith, catch2],
    override_options: unoptimized,
    build_by_default: false,
  ),
  dependencies: [gradsmith, catch2],
)

public_headers = include_directories('..' / '..' / 'runtime' / 'include')
cpp_tests = []
full_cpp_tests = []  # What only `tools/dev test --full` needs.
cpp_tests += executable(
  'library_tests',
  [
    generated['tests'],
    generated['header'],
    'autograd/callbacks_test.cpp',
    'autograd/engine_test.cpp',
    'base/allocator_test.cpp',
    'base/segments_test.cpp',
    'base/slabs_test.cpp',
    'base/small_vector_test.cpp',
    'base/thread_pool_test.cpp',
    'dispatch/interceptor_test.cpp',
    'files/tensor_file_test.cpp',
    'interface/optimizer_test.cpp',
    'interface/tensors_test.cpp',
    'kernels/indexer_test.cpp',
    'tensor/shape_test.cpp',
    files('..' / '..' / 'kernels' / 'devices' / 'cuda' / 'indexer.cpp'),
  ],
  include_directories: public_headers,
  dependencies: harness,
  override_options: unoptimized,
  build_by_default: false,
)

# Built here for the linter. The packaging tests run them, against an installed wheel.
foreach example : ['fit_line', 'run_saved', 'train_cnn']
  cpp_tests += executable(
    example,
    ['..' / '..' / 'examples' / 'cpp' / f'@example@.cpp', generated['header']],
    include_directories: public_headers,
    dependencies: gradsmith,
    override_options: unoptimized,
    build_by_default: false,
  )
endforeach
if has_cuda
  full_cpp_tests += optimized_cuda
endif
subdir('emulation')
subdir('scratch')

alias_target('cpp_tests', cpp_tests)
alias_target('full_cpp_tests', full_cpp_tests)
