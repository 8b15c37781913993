# Only the headers are used.
project('xsimd', version: '14.2.0')
variables = {'includedir': meson.current_source_dir() / 'include'}
meson.override_dependency('xsimd', declare_dependency(include_directories: 'include', variables: variables))
