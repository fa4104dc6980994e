load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "group",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//dispatch",
        "//gateway/access:grpc_credentials",
        "//gateway/config:options",
        "//base:threads",
        "//kafka",
        "//proto:relay_messages",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)
