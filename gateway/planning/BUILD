load("@rules_cc//cc:defs.bzl", "cc_library")

# From a request to the sources that answer it.
cc_library(
    name = "planning",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/calls:__pkg__",
        "//gateway/grpc:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:threads",
        "//dispatch/lanes",
        "//dispatch/shapes",
        "//dispatch/sources",
        "//dispatch/streams",
        "//gateway/access",
        "//gateway/config:options",
        "//gateway/group",
        "//gateway/history",
        "//gateway/ingest",
        "//proto:relay_messages",
        "@conda//:absl",
    ],
)
