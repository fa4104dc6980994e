load("@rules_cc//cc:defs.bzl", "cc_library")

# Records as they are polled, and the recent ones.
cc_library(
    name = "batches",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dispatch/lanes:__pkg__",
        "//dispatch/shapes:__pkg__",
        "//gateway/ingest:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//dispatch/topics",
        "@conda//:absl",
    ],
)
