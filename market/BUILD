load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//dispatch:__pkg__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "market",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["simulator.h"],
    ),
    deps = [
        "@conda//:absl",
        "@conda//:simdjson",
    ],
)

cc_library(
    name = "simulator",
    srcs = glob(["simulator/*"]),
    hdrs = ["simulator.h"],
    deps = [
        ":market",
        "@conda//:absl",
    ],
)
