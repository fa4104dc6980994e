load("@rules_cc//cc:defs.bzl", "cc_library")

# From Kafka into the lanes, and what Kafka says of itself.
cc_library(
    name = "ingest",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/history:__pkg__",
        "//gateway/planning:__pkg__",
        "//gateway/publish:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:threads",
        "//dispatch/batches",
        "//dispatch/lanes",
        "//gateway/checkpoints",
        "//gateway/config:options",
        "//gateway/group",
        "//kafka",
        "@conda//:absl",
    ],
)
