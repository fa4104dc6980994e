load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        "//kafka:config",
        "//market",
        "@conda//:absl",
    ],
)

cc_library(
    name = "values",
    srcs = [
        "text.cc",
        "values.cc",
    ],
    hdrs = [
        "text.h",
        "values.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "kafka_settings",
    srcs = ["kafka_settings.cc"],
    hdrs = ["kafka_settings.h"],
    deps = [
        ":values",
        "//kafka:config",
        "@conda//:absl",
    ],
)
