shape_sources = files(
  'shapes/creation.cpp',
  'shapes/index.cpp',
  'shapes/joining.cpp',
  'shapes/reduction.cpp',
  'shapes/lines.cpp',
  'shapes/selection.cpp',
  'shapes/views.cpp',
  'shapes/windows.cpp',
)

# One kernel for all devices, made of the back ends' copies and fills.
portable_sources = files(
  'math/fault.cpp',
  'portable/convolution.cpp',
  'portable/copying.cpp',
  'portable/creation.cpp',
  'portable/fold.cpp',
  'portable/lines.cpp',
  'portable/pooling.cpp',
)

# The composites whose bodies a formula cannot express.
composite_sources = files(
  'composites/attention.cpp',
  'composites/broadcast_matmul.cpp',
  'composites/conv_transpose.cpp',
  'composites/einsum.cpp',
  'composites/roll.cpp',
)

cpu_sources = files(
  'cpu/backend.cpp',
  'cpu/blas.cpp',
  'cpu/blocks.cpp',
  'cpu/checksum.cpp',
  'cpu/columns.cpp',
  'cpu/creation.cpp',
  'cpu/domain.cpp',
  'cpu/indexing.cpp',
  'cpu/lines.cpp',
  'cpu/matmul.cpp',
  'cpu/pooling.cpp',
  'cpu/row_plan.cpp',
  'cpu/rows.cpp',
  'cpu/scan.cpp',
  'cpu/selection.cpp',
  'cpu/transposing.cpp',
  'cpu/walk.cpp',
)

# These are compiled once for each instruction set.
simd_sources = files(
  'cpu/simd/convolution.cpp',
  'cpu/simd/correlation.cpp',
  'cpu/simd/peaks.cpp',
  'cpu/simd/product.cpp',
  'cpu/simd/reduce.cpp',
  'cpu/simd/row_movers.cpp',
  'cpu/simd/spread.cpp',
  'cpu/simd/tile.cpp',
  'cpu/simd/transpose.cpp',
)
mover_sources = files('cpu/simd/movers.cpp')

# nvcc compiles the kernels, and the C++ compiler the rest.
cuda_kernel_sources = files(
  'cuda/checksum.cu',
  'cuda/columns.cu',
  'cuda/copying.cu',
  'cuda/creation.cu',
  'cuda/domain.cu',
  'cuda/indexing.cu',
  'cuda/lines.cu',
  'cuda/matmul.cu',
  'cuda/places.cu',
  'cuda/pooling.cu',
  'cuda/reduce.cu',
  'cuda/scan.cu',
  'cuda/selection.cu',
  'cuda/sorting.cu',
)
cuda_host_sources = files(
  'cuda/allocator.cpp',
  'cuda/backend.cpp',
  'cuda/blas.cpp',
  'cuda/device.cpp',
  'cuda/elementwise_plan.cpp',
  'cuda/layout.cpp',
  'cuda/rowwise_plan.cpp',
  'cuda/status.cpp',
  'cuda/update_gate.cpp',
  'cuda/uploader.cpp',
)

# The files whose functions an entry may name.
native_sources = [
  files('math/scalar.h', 'shapes/infer.h', 'shapes/views.h'),
  portable_sources,
  cpu_sources,
  simd_sources,
  cuda_kernel_sources,
]

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = avx2 + ['-mavx512f', '-mavx512cd', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
    # GCC 12 warns about its own AVX-512 header.
    avx512 += ['-Wno-uninitialized', '-Wno-maybe-uninitialized']
  endif
  foreach isa, flags : {'avx2': avx2, 'avx512': avx512}
    if isa in get_option('isas')
      instruction_sets += {isa: flags}
    endif
  endforeach
endif
