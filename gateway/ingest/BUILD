load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "ingest",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//dispatch",
        "//gateway/config:options",
        "//gateway/checkpoints",
        "//base:threads",
        "//kafka",
        "@conda//:absl",
    ],
)
