load("@rules_cc//cc:defs.bzl", "cc_library")

# From a client's records to Kafka.
cc_library(
    name = "publish",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/grpc:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//base:text",
        "//base:threads",
        "//gateway/access",
        "//gateway/audit",
        "//gateway/config:options",
        "//gateway/ingest",
        "//kafka",
        "//market",
        "//proto:messages",
        "@conda//:absl",
    ],
)
