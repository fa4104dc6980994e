load("@rules_cc//cc:defs.bzl", "cc_library")

# The sources that feed streams from lanes.
cc_library(
    name = "sources",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/history:__pkg__",
        "//gateway/planning:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:threads",
        "//base:wire",
        "//dispatch/lanes",
        "//dispatch/rows",
        "//dispatch/shapes",
        "//dispatch/streams",
        "//proto:messages",
        "@conda//:absl",
    ],
)
