# The client library for CMake projects: add_subdirectory this folder, and link tickgate::client.
cmake_minimum_required(VERSION 3.20)
project(tickgate_client LANGUAGES C CXX)

find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
set(proto "${root}/proto/tickgate/v1/market_data.proto")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(stem "${generated}/tickgate/v1/market_data")
set(stubs "${stem}.pb.cc" "${stem}.pb.h" "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h")

file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT ${stubs}
  COMMAND protobuf::protoc "-I${root}/proto" "--cpp_out=${generated}" "--grpc_out=${generated}"
          "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>" "${proto}"
  DEPENDS "${proto}"
  VERBATIM)

add_library(
  tickgate_client
  backoff.cc client.cc cursor.cc errors.cc gateways.cc stream.cc subscription.cc token.cc
  "${root}/base/files.cc" "${root}/base/values.cc" ${stubs})
add_library(tickgate::client ALIAS tickgate_client)
target_compile_features(tickgate_client PUBLIC cxx_std_20)
target_include_directories(tickgate_client PUBLIC "${root}" "${generated}")
target_link_libraries(
  tickgate_client
  PUBLIC protobuf::libprotobuf absl::statusor absl::time
  PRIVATE gRPC::grpc++ absl::absl_log absl::cord absl::random_random absl::strings ZLIB::ZLIB)
