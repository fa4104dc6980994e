load("@rules_cc//cc:defs.bzl", "cc_library")

# Who has which partition, and streams from other members.
cc_library(
    name = "group",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/grpc:__pkg__",
        "//gateway/history:__pkg__",
        "//gateway/ingest:__pkg__",
        "//gateway/planning:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:threads",
        "//base:wire",
        "//dispatch/streams",
        "//dispatch/topics",
        "//kafka",
        "//proto:relay_messages",
        "@conda//:absl",
    ],
)
