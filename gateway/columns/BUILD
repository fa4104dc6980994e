load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "columns",
    srcs = [
        "column_builder.cc",
        "column_builder.h",
        "columns.cc",
        "wire_reader.h",
    ],
    hdrs = ["columns.h"],
    visibility = [
        "//bench:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)
