# The oldest Python that the client supports.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
