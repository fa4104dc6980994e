load("@rules_cc//cc:defs.bzl", "cc_library")

# The history cache: past records on disk, by symbol.
cc_library(
    name = "cache",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/history:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:wire",
        "//dispatch/lanes",
        "//proto:history_messages",
        "//state",
        "@conda//:absl",
    ],
)
