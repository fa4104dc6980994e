load("@rules_cc//cc:defs.bzl", "cc_library")

# The latest record of each symbol or contract.
cc_library(
    name = "rows",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dispatch/lanes:__pkg__",
        "//dispatch/sources:__pkg__",
        "//gateway/checkpoints:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//dispatch:resources",
        "//dispatch/shapes",
        "//dispatch/topics",
        "@conda//:absl",
    ],
)
