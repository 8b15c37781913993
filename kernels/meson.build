shape_sources = files(
  'shapes/creation.cpp',
  'shapes/index.cpp',
  'shapes/joining.cpp',
  'shapes/reduction.cpp',
  'shapes/selection.cpp',
  'shapes/views.cpp',
)

cpu_sources = files(
  'cpu/backend.cpp',
  'cpu/blas.cpp',
  'cpu/blocks.cpp',
  'cpu/copying.cpp',
  'cpu/creation.cpp',
  'cpu/fold.cpp',
  'cpu/indexing.cpp',
  'cpu/matmul.cpp',
  'cpu/scan.cpp',
  'cpu/selection.cpp',
  'cpu/walk.cpp',
)

# These are compiled once for each instruction set.
simd_sources = files('cpu/simd/reduce.cpp', 'cpu/simd/softmax.cpp')
mover_sources = files('cpu/simd/movers.cpp')

# The files whose functions an entry may name.
native_sources = [files('math/scalar.h', 'shapes/infer.h', 'shapes/views.h'), cpu_sources, simd_sources]

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = avx2 + ['-mavx512f', '-mavx512cd', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
    # GCC 12 warns about its own AVX-512 header.
    avx512 += ['-Wno-uninitialized', '-Wno-maybe-uninitialized']
  endif
  instruction_sets += {'avx2': avx2, 'avx512': avx512}
endif
