- id: sidecar-lint
  name: Lint the notes
  entry: sidecar lint
  language: python
  pass_filenames: false
  always_run: true
- id: sidecar-test
  name: Test what the notes deliver
  entry: sidecar test
  language: python
  pass_filenames: false
  always_run: true
- id: sidecar-instructions
  name: Check the agents' instruction files
  entry: sidecar instructions check
  language: python
  pass_filenames: false
  always_run: true
