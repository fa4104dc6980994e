load("@rules_cc//cc:defs.bzl", "cc_library")

# The record of who received what.
cc_library(
    name = "audit",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:text",
        "//base:threads",
        "//gateway/access",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)
