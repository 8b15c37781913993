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

# A user's ops link to this module and to the libraries. They find each by its soname, already loaded.
python_exports = meson.current_source_dir() / 'exports.map'
py.extension_module(
  '_C',
  [python_sources, generated['python']],
  cpp_args: '-DGS_VERSION="@0@"'.format(meson.project_version()),
  dependencies: gradsmith,
  gnu_symbol_visibility: 'default',
  link_args: [
    '-Wl,--version-script=' + python_exports,
    '-Wl,-Bsymbolic',
    '-Wl,-soname,gradsmith._C',
    # A RUNPATH would hide the interpreter's own RPATH. Under conda the system's libstdc++ would
    # then be loaded in place of conda's, which is newer and which other packages need.
    '-Wl,--disable-new-dtags',
  ],
  link_depends: python_exports,
  install: true,
  install_rpath: '$ORIGIN/lib',
  subdir: 'gradsmith',
)

# The bridge from Python to the C interface. Built packages take a copy, so it links to nothing of ours.
py.extension_module(
  '_binding',
  ['export' / 'binding.cpp', 'export' / 'torch_shortcut.cpp'],
  dependencies: common,
  limited_api: '3.10',
  install: true,
  subdir: 'gradsmith' / '_frameworks',
)
# This is compiled with a user's ops, against the headers of their JAX.
install_data('export' / 'xla_handler.cpp', install_dir: package_dir / 'share', install_tag: 'runtime')
