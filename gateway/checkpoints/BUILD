load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "checkpoints",
    srcs = [
        "checkpoints.cc",
        "format.cc",
        "images.cc",
        "state_topic.cc",
    ],
    hdrs = [
        "checkpoints.h",
        "format.h",
        "images.h",
        "state_topic.h",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//dispatch/rows",
        "//gateway/config:options",
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "//market",
        "//state",
        "@conda//:absl",
    ],
)
