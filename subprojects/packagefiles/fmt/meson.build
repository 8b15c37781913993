# Only the headers are used.
project('fmt', version: '12.1.0')
variables = {'includedir': meson.current_source_dir() / 'include'}
meson.override_dependency('fmt', declare_dependency(include_directories: 'include', variables: variables))
