load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "common",
    srcs = [
        "audience.cc",
        "control.cc",
        "feed.cc",
        "ledger.cc",
        "sockets.cc",
    ],
    hdrs = [
        "audience.h",
        "control.h",
        "feed.h",
        "histogram.h",
        "ledger.h",
        "rdkafka.h",
        "sockets.h",
    ],
    visibility = ["//tests/bench:__pkg__"],
    deps = ["@conda//:absl"],
)

cc_binary(
    name = "load",
    srcs = [
        "load.cc",
        "producer.cc",
        "producer.h",
    ],
    deps = [
        ":common",
        "@conda//:rdkafka",
    ],
)

cc_binary(
    name = "bare_consumer",
    srcs = ["bare_consumer.cc"],
    deps = [
        ":common",
        "//kafka",
        "@conda//:rdkafka",
    ],
)

cc_library(
    name = "protocol",
    srcs = [
        "responses.cc",
        "selection.cc",
        "wire.cc",
        "wire.h",
    ],
    hdrs = [
        "responses.h",
        "selection.h",
    ],
    deps = [
        ":common",
        "//proto:messages",
    ],
)

cc_binary(
    name = "grpc_clients",
    srcs = ["grpc_clients.cc"],
    deps = [
        ":common",
        ":protocol",
        "@conda//:grpc",
    ],
)

cc_binary(
    name = "light_clients",
    srcs = ["light_clients.cc"],
    deps = [
        ":common",
        ":protocol",
        "@conda//:nghttp2",
    ],
)
