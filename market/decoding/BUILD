load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "decoding",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//market:__pkg__",
        "//tests/market:__pkg__",
    ],
    deps = [
        "//base:text",
        "//base:wire",
        "//market:topics",
        "@conda//:absl",
        "@conda//:protobuf",
        "@conda//:simdjson",
    ],
)
