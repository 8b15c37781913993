# Only the headers are used.
project('catch2', version: '2.13.10')
meson.override_dependency('catch2', declare_dependency(include_directories: 'single_include'))
