# What the tests, linters and benchmarks need on top of environment.yml.
channels:
  - conda-forge
dependencies:
  - maven=3.9.16
  - nginx=1.31.1
  - grpcurl=1.9.3
  - python=3.12
  - pip
  - grpcio=1.78.1
  - protobuf=6.33.5
  - python-confluent-kafka=2.14.0
  - kafka-python=2.3.0
  - pandas=3.0.6
  - pyarrow=24.0.0
  - polars=1.44.2
  - pytest=9.1.1
  - matplotlib-base=3.11.2
  - nbclient=0.11.0
  - ipykernel=7.4.0
  - buf=1.66.0
  - buildifier=8.5.1
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - mypy=1.20.0
  - pandas-stubs=3.0.0.260204
  - types-protobuf=7.34.1.20260518
  - ruff=0.16.9
  - shellcheck=0.11.0
