load("@rules_cc//cc:defs.bzl", "cc_library")

# What any program needs. Nothing here uses another of our folders.
package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "clock",
    hdrs = ["clock.h"],
)

cc_library(
    name = "mutex",
    hdrs = ["mutex.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "threads",
    srcs = ["threads.cc"],
    hdrs = ["threads.h"],
    deps = [
        ":clock",
        ":mutex",
        "@conda//:absl",
    ],
)

cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "http_get",
    srcs = ["http_get.cc"],
    hdrs = ["http_get.h"],
    deps = [
        "@conda//:absl",
        "@conda//:curl",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = [
        "@conda//:absl",
        "@conda//:simdjson",
    ],
)

cc_library(
    name = "values",
    srcs = ["values.cc"],
    hdrs = ["values.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "wire",
    hdrs = ["wire.h"],
)

cc_library(
    name = "yaml",
    srcs = ["yaml.cc"],
    hdrs = ["yaml.h"],
    deps = [
        ":text",
        "@conda//:absl",
        "@conda//:yaml",
    ],
)
