python_package += custom_target('python-sitecustomize',
  input: 'sitecustomize.py',
  output: 'sitecustomize.py',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
  install: true,
  install_dir: python_package_dir / '_startup',
)
