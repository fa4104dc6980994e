load("@rules_cc//cc:defs.bzl", "cc_library")

# Topics, partitions, positions and symbols.
cc_library(
    name = "topics",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dispatch:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//base:text",
        "//base:wire",
        "//kafka:record",
        "//market",
        "//proto:messages",
        "@conda//:absl",
    ],
)
