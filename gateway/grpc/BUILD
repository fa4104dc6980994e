load("@rules_cc//cc:defs.bzl", "cc_library")

# The services, and calls to other members.
cc_library(
    name = "grpc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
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
