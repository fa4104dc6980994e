load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "row",
    hdrs = ["row.h"],
    deps = [
        "//kafka:record",
        "//market",
    ],
)
