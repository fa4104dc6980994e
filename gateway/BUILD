load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "gateway",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//cli:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//gateway/access:grpc_credentials",
        "//gateway/config:kafka_settings",
        "//gateway/config:options",
        "//gateway/grpc",
        "//gateway/history",
        "//gateway/ingest",
        "//gateway/ops",
        "//gateway/publish",
        "//gateway/registry",
        "//proto:messages",
        "//state",
        "@conda//:absl",
    ],
)
