load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "command",
    srcs = [
        "cli11.cc",
        "command.cc",
    ],
    hdrs = ["command.h"],
    deps = [
        "//base:values",
        "//gateway/config:environment",
        "//gateway/config:kafka_settings",
        "//kafka:config",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "terminal",
    srcs = ["terminal.cc"],
    hdrs = ["terminal.h"],
    deps = [
        "//base:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    deps = [
        ":command",
        ":terminal",
        "//gateway/config:options",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    deps = [
        ":command",
        ":terminal",
        "//client",
        "//gateway/access:grpc_credentials",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "selection",
    srcs = [
        "condition.cc",
        "moment.cc",
        "selection.cc",
    ],
    hdrs = [
        "condition.h",
        "moment.h",
        "selection.h",
    ],
    deps = [
        ":command",
        "//base:text",
        "//base:values",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "replay_pacer",
    hdrs = ["replay_pacer.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "output",
    srcs = [
        "json.cc",
        "status_report.cc",
        "update_table.cc",
    ],
    hdrs = [
        "json.h",
        "status_report.h",
        "update_table.h",
    ],
    deps = [
        ":terminal",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "client_commands",
    srcs = [
        "snapshot.cc",
        "status.cc",
        "symbols.cc",
        "tail.cc",
        "token.cc",
    ],
    hdrs = ["commands.h"],
    deps = [
        ":client",
        ":command",
        ":output",
        ":replay_pacer",
        ":selection",
        ":terminal",
        "//client",
        "//gateway/access",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "tickgate",
    srcs = [
        "demo.cc",
        "demo_feed.cc",
        "demo_feed.h",
        "main.cc",
        "serve.cc",
        "serve.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":client",
        ":client_commands",
        ":command",
        ":command_line",
        ":output",
        ":terminal",
        "//cli/feed",
        "//gateway",
        "//gateway/access:grpc_credentials",
        "//gateway/config",
        "//kafka",
        "//market",
        "//market/simulator",
        "@conda//:absl",
    ],
)
