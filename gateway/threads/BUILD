load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "threads",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "@conda//:absl",
    ],
)
