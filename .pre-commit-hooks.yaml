- id: series-check
  name: series check
  description: Check that every series applies, and that nothing is stale or unused.
  language: python
  entry: series check
  args: [--quick]
  pass_filenames: false
  # A `files` pattern would miss a commit that only deletes a patch.
  always_run: true
