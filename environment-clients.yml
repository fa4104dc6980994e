# What ./dev conformance needs on top of environment-dev.yml, which has Java, Maven and nginx.
channels:
  - conda-forge
dependencies:
  - go-nocgo=1.26.3
  - nodejs=24.16.0
