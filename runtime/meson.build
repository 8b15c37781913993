# The sources of the runtime, from its lowest layer to its highest.
runtime_files = {
  'base': [
    'allocator.cpp',
    'call_site.cpp',
    'embedder.cpp',
    'error.cpp',
    'fork_safe_mutex.cpp',
    'log.cpp',
    'message.cpp',
    'object_pool.cpp',
    'segments.cpp',
    'slabs.cpp',
    'thread_pool.cpp',
  ],
  'tensor': [
    'array.cpp',
    'copy.cpp',
    'device.cpp',
    'dtype.cpp',
    'gpu.cpp',
    'numbers.cpp',
    'place.cpp',
    'random.cpp',
    'scalar.cpp',
    'shape.cpp',
    'storage.cpp',
    'tensor.cpp',
  ],
  'dispatch': [
    'auto_cast.cpp',
    'elementwise.cpp',
    'formula.cpp',
    'interceptor.cpp',
    'launch.cpp',
    'nan_check.cpp',
    'op.cpp',
    'op_log.cpp',
    'profiler.cpp',
    'rowwise.cpp',
    'value.cpp',
  ],
  'autograd/engine': ['backward_pass.cpp', 'backward_scope.cpp', 'engine.cpp', 'graph.cpp'],
  'autograd/hooks': [
    'captures.cpp',
    'custom_function.cpp',
    'hooks.cpp',
    'recompute.cpp',
    'missing_gradients.cpp',
    'taint_tracker.cpp',
  ],
  'autograd/nodes': [
    'attachments.cpp',
    'error_node.cpp',
    'fused_node.cpp',
    'gradients.cpp',
    'history.cpp',
    'leaf.cpp',
    'node.cpp',
    'ownership.cpp',
    'rowwise_node.cpp',
  ],
  'autograd/views': ['view.cpp'],
  'autograd/writes': [
    'foreign_writes.cpp',
    'overwrite.cpp',
    'setters.cpp',
    'transfer.cpp',
    'write.cpp',
  ],
  'composites': ['attention.cpp'],
  'files': [
    'checksum.cpp',
    'header.cpp',
    'ranges.cpp',
    'source.cpp',
    'tensor_file.cpp',
    'writer.cpp',
  ],
  'program': [
    'arithmetic.cpp',
    'assignment.cpp',
    'autograd_snapshot.cpp',
    'builtins.cpp',
    'printing.cpp',
    'program.cpp',
    'runner.cpp',
    'undo_log.cpp',
  ],
  'program/serialization': [
    'bundle.cpp',
    'custom_ops.cpp',
    'envelope.cpp',
    'json_reader.cpp',
    'json_writer.cpp',
    'renamed_ops.cpp',
    'saved_model.cpp',
  ],
  'program/tracing': ['guards.cpp', 'recorder.cpp', 'recorder_calls.cpp', 'stand_ins.cpp'],
}

runtime_sources = []
foreach folder, names : runtime_files
  foreach name : names
    runtime_sources += files(folder / name)
  endforeach
endforeach

checksum_avx2_source = files('files' / 'checksum_avx2.cpp')
