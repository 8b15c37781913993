# The sources of the kernels, by subject. A file's name says how it is compiled: see below.
kernel_files = {
  'math': ['fault.cpp', 'libmvec.cpp'],
  'shapes': ['common.cpp', 'windows.cpp'],
  'view': ['views.cpp'],
  'devices/cpu': [
    'backend.cpp',
    'blas.cpp',
    'checksum.cpp',
    'strided_access.cpp',
    'transpose_simd.cpp',
    'transposing_copy.cpp',
  ],
  'devices/cuda': [
    'allocator.cpp',
    'backend.cpp',
    'blas.cpp',
    'cub.cu',
    'deferred_launches.cpp',
    'device.cpp',
    'indexer.cpp',
    'status.cpp',
    'stream_order.cpp',
    'update_gate.cpp',
    'uploader.cpp',
  ],
  'devices/cuda/cudnn': ['convolution.cpp', 'library.cpp'],
  'loops': ['axis_split.cpp', 'nest_builder.cpp', 'nest_plan.cpp'],
  'loops/cpu': [
    'convert_simd.cpp',
    'elementwise.cpp',
    'narrow_loops.cpp',
    'rowwise.cpp',
    'rowwise_plan.cpp',
    'rowwise_simd.cpp',
  ],
  'loops/cpu/nest': ['access.cpp', 'primitives_simd.cpp', 'run.cpp', 'stage.cpp'],
  'loops/cuda': [
    'elementwise_plan.cpp',
    'nest_box.cpp',
    'nest_copy.cu',
    'nest_run.cpp',
    'nest_tables.cpp',
    'rowwise_plan.cpp',
  ],
  'copy': ['copy.cpp', 'copy.cu', 'shapes.cpp'],
  'creation': ['creation.cpp', 'creation.cu', 'creation_cpu.cpp', 'shapes.cpp'],
  'random': ['random.cpp', 'random.cu', 'random_simd.cpp', 'shapes.cpp'],
  'checks': ['domain.cu', 'domain_cpu.cpp'],
  'index': [
    'basic_index.cpp',
    'gather_add_simd.cpp',
    'index.cu',
    'index_cpu.cpp',
    'labels.cu',
    'labels_cpu.cpp',
    'offsets.cu',
    'offsets_cpu.cpp',
    'selection.cpp',
    'shapes.cpp',
  ],
  'reduce': ['argmax_simd.cpp', 'checksum.cu', 'norms.cu', 'reduce.cu', 'reduce_simd.cpp', 'shapes.cpp'],
  'scan': ['scan.cpp', 'scan.cu', 'scan_cpu.cpp', 'shapes.cpp'],
  'sort': ['shapes.cpp', 'sort.cpp', 'sort.cu', 'sort_cpu.cpp'],
  'matmul': [
    'broadcast_matmul.cpp',
    'einsum.cpp',
    'gemm_simd.cpp',
    'matmul.cu',
    'matmul_cpu.cpp',
    'micro_kernel_simd.cpp',
    'shapes.cpp',
  ],
  'conv': [
    'conv.cpp',
    'conv.cu',
    'conv_transpose.cpp',
    'depthwise_simd.cpp',
    'direct_simd.cpp',
    'im2col_cpu.cpp',
    'padded_input_simd.cpp',
    'shapes.cpp',
    'weight_grad_simd.cpp',
    'winograd_simd.cpp',
    'with_cudnn.cu',
  ],
  'attention': ['attention.cu', 'flash_simd.cpp', 'shapes.cpp'],
  'norm': ['norm.cu', 'norm_simd.cpp', 'shapes.cpp'],
  'pool': ['pool.cpp', 'pool.cu', 'pool_cpu.cpp', 'pool_simd.cpp', 'shapes.cpp'],
}

kernel_sources = []  # In libgradsmith: shape rules, and kernels for every device or for the CPU.
simd_sources = []  # Once for each instruction set, in a module of its own.
conversion_sources = []  # The same, at -O3.
cuda_kernel_sources = []  # By nvcc.
cuda_host_sources = []  # In the CUDA back end, by the C++ compiler.
cudnn_loader_sources = []  # The same, but the emulation has its own.
cuda_kernel_paths = []
foreach folder, names : kernel_files
  foreach name : names
    source = files(folder / name)
    if name.endswith('.cu')
      cuda_kernel_sources += source
      cuda_kernel_paths += 'kernels' / folder / name
    elif folder / name == 'devices/cuda/cudnn/library.cpp'
      cudnn_loader_sources += source
    elif folder.contains('/cuda')
      cuda_host_sources += source
    elif name == 'convert_simd.cpp'
      conversion_sources += source
    elif name.endswith('_simd.cpp')
      simd_sources += source
    else
      kernel_sources += source
    endif
  endforeach
endforeach

# The headers of the primitives, shape functions and views that an entry may name. The generator
# reads no kernel: it declares the one that an entry implies, and the linker finds a mismatch.
native_sources = files('math/scalar.h', 'shapes/common.h', 'view/views.h')
foreach folder, names : kernel_files
  if 'shapes.cpp' in names
    native_sources += files(folder / 'shapes.h')
  endif
endforeach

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
