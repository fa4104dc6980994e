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
    name = "environment",
    srcs = ["environment.cc"],
    hdrs = ["environment.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "kafka_settings",
    srcs = ["kafka_settings.cc"],
    hdrs = ["kafka_settings.h"],
    deps = [
        ":environment",
        "//base:files",
        "//base:text",
        "//base:values",
        "//kafka:config",
        "@conda//:absl",
    ],
)

cc_library(
    name = "topic_patterns",
    srcs = ["topic_patterns.cc"],
    hdrs = ["topic_patterns.h"],
    deps = [
        "//kafka",
        "//market",
        "@conda//:absl",
    ],
)

cc_library(
    name = "config",
    srcs = [
        "config_file.cc",
        "logging.cc",
        "settings.cc",
    ],
    hdrs = [
        "config_file.h",
        "logging.h",
        "settings.h",
    ],
    deps = [
        ":kafka_settings",
        ":options",
        ":topic_patterns",
        "//base:files",
        "//base:http_get",
        "//base:mutex",
        "//base:text",
        "//base:values",
        "//base:yaml",
        "//market",
        "@conda//:absl",
        "@conda//:absl_crash",
    ],
)
