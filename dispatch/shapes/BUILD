load("@rules_cc//cc:defs.bzl", "cc_library")

# What streams want, and records encoded for them.
cc_library(
    name = "shapes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dispatch/lanes:__pkg__",
        "//dispatch/rows:__pkg__",
        "//dispatch/sources:__pkg__",
        "//dispatch/streams:__pkg__",
        "//gateway/planning:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:wire",
        "//dispatch:resources",
        "//dispatch/batches",
        "//dispatch/topics",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:zlib",
    ],
)
