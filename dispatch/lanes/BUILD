load("@rules_cc//cc:defs.bzl", "cc_library")

# Where batches, rows and subscribers meet. It knows nothing of streams.
cc_library(
    name = "lanes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dispatch/sources:__pkg__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//dispatch/batches",
        "//dispatch/rows",
        "//dispatch/shapes",
        "@conda//:absl",
    ],
)
