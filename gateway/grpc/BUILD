load("@rules_cc//cc:defs.bzl", "cc_library")

# The services, and calls to other members.
cc_library(
    name = "grpc",
    srcs = [
        "grpc_peers.cc",
        "grpc_server.cc",
    ],
    hdrs = [
        "grpc_peers.h",
        "grpc_server.h",
    ],
    visibility = [
        "//gateway:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":engine",
        "//gateway/access",
        "//gateway/access:grpc_credentials",
        "//gateway/calls",
        "//gateway/group",
        "//gateway/planning",
        "//gateway/publish",
        "//proto:health_messages",
        "//proto:relay_services",
        "//proto:services",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:grpc_reflection",
    ],
)

# The sockets and threads under gRPC's server.
cc_library(
    name = "engine",
    srcs = [
        "engine.cc",
        "poller.cc",
        "poller.h",
        "sockets.cc",
    ],
    hdrs = [
        "engine.h",
        "sockets.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base:mutex",
        "//base:threads",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)
