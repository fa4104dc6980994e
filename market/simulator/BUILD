load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "simulator",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["simulator.h"],
    ),
    hdrs = ["simulator.h"],
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//market:topics",
        "@conda//:absl",
    ],
)
