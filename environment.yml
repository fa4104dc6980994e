# What it takes to build and run tickgate. Tests and linters add environment-dev.yml.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - binutils=2.46.1
  - gxx=15.2
  - pkg-config=0.29.2
  - patchelf=0.19.2
  - sysroot_linux-64=2.34
  - benchmark=1.9.5
  - cli11=2.7.2
  - cpp-httplib=0.43.2
  - gmock=1.17.0
  - gtest=1.17.0
  - h3=4.4.1
  - jwt-cpp=0.7.2
  - libabseil=20260107.1
  - libcurl=8.23.0
  - libgrpc=1.78.1
  - libnghttp2=1.68.1
  - libprotobuf=6.33.5
  - librdkafka=2.14.1
  - prometheus-cpp=1.3.0
  - rocksdb=11.8.1
  - simdjson=4.6.11
  - yaml-cpp=0.8.0
  - zlib=1.3.2
