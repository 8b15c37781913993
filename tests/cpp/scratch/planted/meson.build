code = custom_target(
  input: ['ops.yaml', registry],
  command: [scratch_command, '--name', 'planted'],
  kwargs: scratch_rule,
)
cpp_tests += executable('planted_tests', code[0], code[1], code[2], code[3], kwargs: scratch_program)
