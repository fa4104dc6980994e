load("@rules_cc//cc:defs.bzl", "cc_library")

# Open streams: admitting them, writing to them and ending them. Free of gRPC.
cc_library(
    name = "calls",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/grpc:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:threads",
        "//dispatch/streams",
        "//gateway/access",
        "//gateway/audit",
        "//gateway/planning",
        "@conda//:absl",
    ],
)
