kernels = files('kernels.cpp')
code = custom_target(
  input: ['ops.yaml', registry],
  command: [scratch_command, kernels, '--name', 'strained'],
  kwargs: scratch_rule,
)
cpp_tests += [
  executable(
    'strained_tests',
    ['calls_test.cpp', kernels, code[0], code[1], code[2], code[3], code[4]],
    kwargs: scratch_program,
  ),
  # The wrappers are only compiled.
  static_library('strained_wrappers', code[5], kwargs: scratch_program),
]
as_host = configure_file(
  input: '..' / '..' / 'emulation' / 'as_host.cpp.in',
  output: 'cuda_0.cu.cpp',
  configuration: {'source': 'cuda_0.cu'},
)
full_cpp_tests += shared_module('strained_emulated', [as_host, code[3]], kwargs: emulated_back_end)
if has_cuda
  full_cpp_tests += static_library('strained_cuda', code[6], code[3], kwargs: with_nvcc, build_by_default: false)
endif
