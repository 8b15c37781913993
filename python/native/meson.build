# The extension module `gradsmith._C`.
native_files = {
  '.': ['module.cpp'],
  'base': ['errors.cpp', 'interpreter.cpp', 'provided.cpp', 'values.cpp'],
  'tensor': [
    'devices.cpp',
    'dropped_gradients.cpp',
    'from_python.cpp',
    'member_docs.cpp',
    'tensor_members.cpp',
    'tensor_object.cpp',
    'tensor_values.cpp',
  ],
  'ops': [
    'arguments.cpp',
    'failed_calls.cpp',
    'modes.cpp',
    'op_table.cpp',
    'operators.cpp',
    'wrapper.cpp',
  ],
  'indexing': ['parsed_index.cpp', 'subscript.cpp'],
  'autograd': ['callbacks.cpp', 'garbage_collection.cpp', 'inspection.cpp'],
  'exchange': ['dlpack.cpp', 'files.cpp', 'numpy.cpp', 'shared_memory.cpp'],
  'programs': [
    'program_bindings.cpp',
    'recorder_bindings.cpp',
    'static_variables.cpp',
    'traced_reads.cpp',
  ],
  'distributed': ['collectives.cpp', 'distributed_tensor.cpp'],
}

python_sources = []
foreach folder, names : native_files
  foreach name : names
    python_sources += files(folder / name)
  endforeach
endforeach

# The docstrings of Tensor's members come from the stub: see tensor/member_docs.h.
python_sources += custom_target(
  input: files('tensor' / 'extract_member_docs.py', '..' / 'gradsmith' / '_C.pyi'),
  output: 'member_docs.inc',
  command: [py, '@INPUT@'],
  capture: true,
)

# DLPack's header comes from the kit, from a Python package, from the system, or from the wrap.
packaged = run_command(py, meson.project_source_root() / 'tools' / 'find_dlpack.py', check: false)
if kit != ''
  dlpack = kit_headers
elif packaged.returncode() == 0
  dlpack = declare_dependency(compile_args: '-isystem' + packaged.stdout().strip())
elif cpp.has_header_symbol('dlpack/dlpack.h', 'kDLFloat8_e4m3fn')
  # That symbol came with version 1.1. DLPack's CMake package says 0.6 whatever its version is.
  dlpack = declare_dependency()
else
  subproject('dlpack')
  dlpack = dependency('dlpack', include_type: 'system')
endif

# A user's ops link to this module and to the libraries. They find each by its soname, already loaded.
python_exports = meson.current_source_dir() / 'exports.map'
py.extension_module(
  '_C',
  [python_sources, generated['python']],
  cpp_args: '-DGS_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [gradsmith, dlpack],
  gnu_symbol_visibility: 'default',
  link_args: ['-Wl,--version-script=' + python_exports, '-Wl,-Bsymbolic', '-Wl,-soname,gradsmith._C'],
  link_depends: python_exports,
  install: true,
  install_rpath: '$ORIGIN/lib',
  subdir: 'gradsmith',
)
