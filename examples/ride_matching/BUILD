load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "drivers",
    srcs = [
        "drivers.cc",
        "messages.cc",
    ],
    hdrs = [
        "drivers.h",
        "messages.h",
    ],
    deps = [
        "//kafka:record",
        "//state",
        "@conda//:absl",
        "@conda//:h3",
        "@conda//:simdjson",
    ],
)

cc_binary(
    name = "ride_matching",
    srcs = [
        "main.cc",
        "matcher.cc",
        "matcher.h",
        "requests.cc",
        "requests.h",
    ],
    deps = [
        ":drivers",
        "//base:mutex",
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "//state",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)
