# Only the headers are used.
project('nlohmann_json', version: '3.11.2')
variables = {'includedir': meson.current_source_dir() / 'include'}
meson.override_dependency('nlohmann_json', declare_dependency(include_directories: 'include', variables: variables))
