"""C++ from the .proto files of the calling package, which is their import root."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def _generated_library(name, src, suffix, flags, **kwargs):
    stem = src.removesuffix(".proto") + suffix

    # The workspace's root is not empty when another workspace builds this one.
    root = "/".join([part for part in (Label("//:BUILD").workspace_root, native.package_name()) if part])
    native.genrule(
        name = name + "_source",
        srcs = native.glob(["**/*.proto"]),
        outs = [stem + ".h", stem + ".cc"],
        cmd = "$(location @conda//:protoc) -I%s %s $(location %s)" % (root, flags, src),
        tools = ["@conda//:grpc_cpp_plugin", "@conda//:protoc"],
    )
    cc_library(
        name = name,
        srcs = [stem + ".cc"],
        hdrs = [stem + ".h"],
        copts = ["-w"],
        includes = ["."],
        **kwargs
    )

def proto_messages(name, src, deps = [], **kwargs):
    """The messages of `src`, with no dependency on gRPC."""
    _generated_library(name, src, ".pb", "--cpp_out=$(RULEDIR)", deps = deps + ["@conda//:protobuf"], **kwargs)

def proto_services(name, src, deps, **kwargs):
    """The stubs and services of `src`. `deps` holds its messages."""
    flags = "--plugin=protoc-gen-grpc=$(location @conda//:grpc_cpp_plugin) --grpc_out=$(RULEDIR)"
    _generated_library(name, src, ".grpc.pb", flags, deps = deps + ["@conda//:grpc"], **kwargs)
