load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "fakes",
    testonly = True,
    hdrs = ["fakes.h"],
    visibility = ["//tests/gateway:__subpackages__"],
    deps = [
        "//base:mutex",
        "//base:threads",
        "//dispatch/lanes",
        "//gateway/checkpoints",
        "//gateway/group",
        "//gateway/ingest",
        "//kafka",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
