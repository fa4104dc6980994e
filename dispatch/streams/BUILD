load("@rules_cc//cc:defs.bzl", "cc_library")

# From sources to responses. It knows nothing of lanes.
cc_library(
    name = "streams",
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
        "//base:wire",
        "//dispatch/shapes",
        "//proto:messages",
        "@conda//:absl",
    ],
)
