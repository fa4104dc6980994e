load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//examples:__subpackages__",
    "//gateway:__subpackages__",
    "//state:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "record",
    hdrs = ["record.h"],
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//dispatch:__subpackages__",
        "//examples:__subpackages__",
        "//gateway:__subpackages__",
        "//state:__subpackages__",
        "//tests:__subpackages__",
    ],
)

cc_library(
    name = "config",
    srcs = ["client_config.cc"],
    hdrs = ["client_config.h"],
    implementation_deps = [":token_settings"],
    deps = [
        "@conda//:absl",
        "@conda//:rdkafka",
    ],
)

cc_library(
    name = "token_settings",
    hdrs = ["token_settings.h"],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "tokens",
    srcs = [
        "bearer_token.cc",
        "token_command.cc",
        "token_source.cc",
    ],
    hdrs = [
        "bearer_token.h",
        "token_command.h",
        "token_source.h",
    ],
    visibility = ["//tests/kafka:__pkg__"],
    deps = [
        ":config",
        ":token_settings",
        "//base:clock",
        "//base:files",
        "//base:mutex",
        "//base:text",
        "//base:threads",
        "@conda//:absl",
        "@conda//:rdkafka",
        "@conda//:simdjson",
    ],
)

cc_library(
    name = "no_leader_hints",
    srcs = [
        "api_keys.h",
        "no_leader_hints.cc",
    ],
    linkopts = ["-Wl,--wrap=rd_kafka_broker_ApiVersion_supported"],
    visibility = ["//visibility:private"],
    deps = ["@conda//:rdkafka"],
    alwayslink = True,
)

cc_library(
    name = "topic_id",
    srcs = ["topic_id.cc"],
    hdrs = ["topic_id.h"],
    linkopts = ["-Wl,--wrap=rd_kafka_topic_find_by_topic_id"],
    visibility = ["//visibility:private"],
    deps = [
        "//base:mutex",
        "@conda//:absl",
        "@conda//:rdkafka",
    ],
    alwayslink = True,
)

cc_library(
    name = "kafka",
    srcs = [
        "admin.cc",
        "api_keys.h",
        "connect_pacer.cc",
        "connect_pacer.h",
        "embedded_admin.cc",
        "embedded_broker.cc",
        "fetch_sizer.cc",
        "group_member.cc",
        "handle.cc",
        "handle.h",
        "partitioner.cc",
        "producer.cc",
        "reader.cc",
        "refusal.cc",
        "tuning.cc",
    ],
    hdrs = [
        "admin.h",
        "embedded_broker.h",
        "fetch_sizer.h",
        "group_member.h",
        "partitioner.h",
        "producer.h",
        "reader.h",
        "refusal.h",
        "tuning.h",
    ],
    implementation_deps = [
        ":token_settings",
        ":tokens",
    ],
    deps = [
        ":config",
        ":no_leader_hints",
        ":record",
        ":topic_id",
        "//base:clock",
        "//base:mutex",
        "@conda//:absl",
        "@conda//:rdkafka",
    ],
)
