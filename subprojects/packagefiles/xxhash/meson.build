# Only the header is used.
project('xxhash', version: '0.8.1')
variables = {'includedir': meson.current_source_dir()}
meson.override_dependency('libxxhash', declare_dependency(include_directories: '.', variables: variables))
