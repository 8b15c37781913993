# The regeneration rule. The generator rewrites only the files whose text changes, and an op's code
# lies in one shard, so a new op recompiles one file of each kind.
shards = 20
registry = files('..' / 'ops.yaml')
run_generator = [py, '-m', 'codegen', '--depfile', '@DEPFILE@', '--out', '@OUTDIR@']
# Prepended, because pip provides PyYAML and Jinja2 to an isolated build through this variable.
generator_env = environment({'PYTHONPATH': meson.project_source_root()}, method: 'prepend')

installed = {
  'ops.h': package_dir / 'include' / 'gradsmith',
  '_top.py': package_dir,
  '_functional.py': package_dir,
  '_op_stubs.pyi': package_dir,
  'ops.md': package_dir / 'share',
  'ops.schema.json': package_dir / 'share',
}
kinds = {'ops': '.cpp', 'functors': '.h', 'cpu': '.cpp', 'cuda': '.cu', 'python': '.cpp', 'tests': '.cpp'}

outputs = []
install_dirs = []
foreach kind, extension : kinds
  foreach shard : range(shards)
    outputs += f'@kind@_@shard@@extension@'
    install_dirs += false
  endforeach
endforeach
# Hand-written code includes these to call ops. Each lists the entries that name it in `called_from`.
declarations = ['ops_for_runtime.h', 'ops_for_composites.h', 'ops_for_bindings.h']
foreach name : declarations + ['wrappers.cpp', 'test_ops.py']
  outputs += name
  install_dirs += false
endforeach
foreach name, folder : installed
  outputs += name
  install_dirs += folder
endforeach

generated_files = custom_target(
  'generate',
  input: registry,
  output: outputs,
  command: [run_generator, '@INPUT@', '--shards', shards.to_string(), '--natives', native_sources],
  env: generator_env,
  depfile: 'generate.d',
  install: true,
  install_dir: install_dirs,
  install_tag: 'runtime',
)

by_name = {}
foreach position : range(outputs.length())
  by_name += {outputs[position]: generated_files[position]}
endforeach

generated = {'header': by_name['ops.h'], 'declarations': []}
foreach name : declarations
  generated += {'declarations': generated['declarations'] + by_name[name]}
endforeach
# A target that lists a generated header compiles nothing until that header is written.
companions = {
  'ops': generated['declarations'],
  'python': generated['declarations'] + by_name['wrappers.cpp'],
}
foreach kind, extension : kinds
  members = companions.get(kind, [])
  foreach shard : range(shards)
    members += by_name[f'@kind@_@shard@@extension@']
  endforeach
  generated += {kind: members}
endforeach
