# Only the headers are used.
project('fmt', version: '12.1.0')
meson.override_dependency('fmt', declare_dependency(include_directories: 'include'))
